"""`demur hook`."""

import json
import os
import shlex
import sys
from typing import Annotated, Literal

import typer

from demur.cli.options import duration_option
from demur.cli.output import note
from demur.client.hook import HOSTS, WAIT_S, run_hook
from demur.paths import Paths

_MARGIN_S = 10


def hook(
    agent: Annotated[
        Literal["claude", "codex", "gemini"], typer.Argument(help="claude, codex or gemini.")
    ],
    settings: Annotated[
        bool, typer.Option("--settings", help="Print the settings to paste, and do nothing else.")
    ] = False,
    wait_s: Annotated[
        float, duration_option("--wait", "How long a question waits before the call is denied.")
    ] = WAIT_S,
) -> None:
    """Guard an agent whose model runs elsewhere. It calls this with each event."""
    if settings:
        note(f"Merge this into {HOSTS[agent].settings_file}:")
        print(json.dumps(_settings(agent, wait_s), indent=2))
    else:
        run_hook(agent, wait_s)


def _settings(agent: str, wait_s: float) -> dict[str, object]:
    host = HOSTS[agent]
    words = [sys.executable, "-P", "-m", "demur", "hook", agent]
    if wait_s != WAIT_S:
        words += ["--wait", f"{wait_s:.15g}"]
    if os.environ.get("DEMUR_HOME"):
        words = ["env", f"DEMUR_HOME={Paths.from_environment().state_dir}", *words]
    timeout = round((wait_s + _MARGIN_S) / host.timeout_unit_s)
    handler = {"type": "command", "command": shlex.join(words), "timeout": timeout}
    hooks = {event: [{"hooks": [handler]}] for event in (host.prompt, host.before, *host.after)}
    if agent == "claude":
        hooks[host.before] = [{"hooks": [handler | {"onFailure": "block"}]}]
    return {"hooks": hooks}
