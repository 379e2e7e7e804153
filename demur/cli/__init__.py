"""The `demur` command. A command's module is imported only when it is called."""

import io
import os
import signal
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING

from demur import __version__
from demur.errors import DemurError

if TYPE_CHECKING:
    import typer

HANDED_BACK = 3
COMPLETE = "__complete"  # what the completion scripts call
# Each command and its module, in the order of the help.
COMMANDS = {
    "ask": "ask",
    "estimate": "ask",
    "draft": "draft",
    "run": "run",
    "undo": "run",
    "tasks": "tasks",
    "launch": "launch",
    "pending": "questions",
    "approve": "questions",
    "deny": "questions",
    "runs": "runs",
    "stop": "runs",
    "status": "status",
    "top": "top",
    "events": "status",
    "report": "report",
    "models": "models",
    "pull": "models",
    "unload": "models",
    "pause": "pause",
    "resume": "pause",
    "classify": "classify",
    "replay": "replay",
    "hook": "hook",
    "serve": "serve",
    "service": "service",
    "doctor": "doctor",
    "token": "token",
    "completion": "completion",
}


def make_app(names: Iterable[str]) -> "typer.Typer":
    import typer

    app = typer.Typer(
        name="demur",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they would print local variables, prompts among them
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(help="Run a local model for AI agents, and make them stop.")(lambda: None)
    for name in names:
        command = getattr(import_module(f"demur.cli.{COMMANDS[name]}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            # What follows the agent's name belongs to the agent, options included.
            settings = {"allow_interspersed_args": name != "launch"}
            app.command(name, context_settings=settings)(command)
    return app


def main() -> None:
    called = sys.argv[1] if len(sys.argv) > 1 else ""
    if called == "--version":
        print(f"demur {__version__}")
        return
    if called == COMPLETE:
        from demur.cli.completion import complete

        complete(sys.argv[2:])
        return
    if called == "hook" and len(sys.argv) == 3 and not sys.argv[2].startswith("-"):
        from demur.client.hook import HOSTS, run_hook

        if sys.argv[2] in HOSTS:  # this runs before each of an agent's calls, so it skips Typer
            run_hook(sys.argv[2])
            return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # the locale may lack a character of the reply
    try:
        # Importing Typer would take several times as long as all the rest of `demur status`.
        if called == "status" and (flags := set(sys.argv[2:])) <= {"--json", "--waybar"}:
            from demur.cli.quick_status import print_status

            print_status(as_json="--json" in flags, for_waybar="--waybar" in flags)
        else:
            make_app([called] if called in COMMANDS else COMMANDS)(prog_name="demur")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)  # at once: flushing would only fail again
    except (DemurError, OSError) as error:
        from demur.display import printable

        said = str(error)
        if isinstance(error, OSError) and error.filename:
            said = f"{error.filename}: {error.strerror}."
        sys.exit(f"demur: {printable(said)}")
