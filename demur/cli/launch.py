"""`demur launch`: another agent, on the local model and under every guard."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from demur.cli import HANDED_BACK
from demur.cli.obtain import obtain_model
from demur.cli.options import Allow, ModelName
from demur.cli.output import note
from demur.cli.recipes import RECIPES, Endpoint, any_command
from demur.cli.runs import run_line
from demur.client import Connection
from demur.errors import DemurError
from demur.units import parse_duration

_ASSUMED_CONTEXT = 32_768
_RETRY_S = 0.1


def launch(
    command: Annotated[
        list[str],
        typer.Argument(
            metavar="AGENT",
            help=f"{', '.join(RECIPES)}, or any command. Then its own arguments.",
        ),
    ],
    model: ModelName = None,
    allow: Allow = 0,
) -> None:
    """Start an agent on the local model with every guard on. None of your files is edited."""
    if sys.argv[-len(command) - 1 :][:1] != ["--"]:  # or else all of it is the command's
        command, given = _without_own_options(command)
        model = given.get("--model", model)
        try:
            allow = parse_duration(given.get("--allow", allow))
        except ValueError as error:
            raise typer.BadParameter(f"{error}.", param_hint="--allow") from None
    if shutil.which(command[0]) is None:
        raise DemurError(f"{command[0]!r} is not installed, or not on your PATH.")
    name, daemon = Path(command[0]).name, Connection()
    recipe = RECIPES.get(name, any_command)
    wanted = {
        "client": name,
        "folder": str(Path.cwd()),
        "model": obtain_model(model, daemon.paths, agreed=False),
        "allow_s": allow,
        "needs_call": name == "mini",
    }
    # The key is good for as long as this connection is open, which is until this process ends.
    session = next(held := daemon.events("/v1/sessions", wanted))
    again = wanted | {"id": session["id"], "key": session["key"]}
    threading.Thread(target=_keep_key, args=(held, again), daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch:
        context = session["context"] or _ASSUMED_CONTEXT
        setup = recipe(Endpoint(session["url"], session["key"], context, Path(scratch)))
        if setup.caveat:
            note(setup.caveat)
        code = _run([command[0], *setup.arguments, *command[1:]], setup.environment)
    runs = daemon.get(f"/v1/runs?limit=1000&session={session['id']}")
    note("\n".join(map(run_line, runs)) or f"{name} sent demur no request.")
    raise typer.Exit(HANDED_BACK if runs and runs[-1]["stop_reason"] else code)


def _keep_key(held: Iterator[object], session: object) -> None:
    """A daemon that is restarted is given the key again. One that was stopped is left so."""
    while True:
        with suppress(DemurError):
            for _ in held:
                pass
        time.sleep(_RETRY_S)
        held = Connection(start=False).events("/v1/sessions", session)


def _without_own_options(command: list[str]) -> tuple[list[str], dict[str, str]]:
    """demur's long options may follow the agent's name as well, up to `--` or any other word."""
    program, *rest = command
    given = {}
    while rest and rest[0].partition("=")[0] in ("--model", "--allow"):
        option, joined, value = rest.pop(0).partition("=")
        if not (joined or rest):
            raise typer.BadParameter("It needs a value.", param_hint=option)
        given[option] = value if joined else rest.pop(0)
    return [program, *(rest[1:] if rest[:1] == ["--"] else rest)], given


def _run(command: list[str], environment: dict[str, str]) -> int:
    # Ctrl-C reaches the agent too, which decides what it means. A handler, unlike SIG_IGN, is not
    # inherited.
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, lambda *_: None)
    with subprocess.Popen(command, env=os.environ | environment) as agent:
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda received, _: agent.send_signal(received))
        code = agent.wait()
    return code if code >= 0 else 128 - code
