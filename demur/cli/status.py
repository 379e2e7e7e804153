"""`demur status` and `demur events`."""

import json
import time
from typing import Annotated

import typer

from demur.cli import waybar
from demur.cli.glance import Glance
from demur.cli.output import AsJson, note, print_json, show
from demur.client import Connection
from demur.errors import DemurError
from demur.paths import Paths
from demur.status import status_line, status_lines


def status(
    as_json: AsJson = False,
    for_waybar: Annotated[
        bool, typer.Option("--waybar", help="Print JSON for waybar. It never starts the daemon.")
    ] = False,
) -> None:
    """Say what the model is doing, and what the last task cost."""
    if for_waybar:
        try:
            module = waybar.module(Glance(Paths.from_environment()).status())
        except (DemurError, OSError) as error:
            module = waybar.failed(error)
        print_json(module)
        return
    state = Connection().get("/v1/status")
    if as_json:
        print_json(state)
        return
    show("\n".join(status_lines(state)))
    if state["config_error"]:
        note(f"The config's last edit is not in force. {state['config_error']}")


def events(as_json: AsJson = False) -> None:
    """Follow heartbeats, requests, questions and loads as they happen."""
    for event in Connection().events("/v1/events"):
        if as_json:
            print_json(event)
            continue
        kind, at = event.pop("type"), time.strftime("%X", time.localtime(event.pop("time")))
        plain = {name: value for name, value in event.items() if not isinstance(value, dict)}
        details = " ".join(f"{name}={json.dumps(value)}" for name, value in plain.items())
        show(f"{at} {kind:<9} {status_line(event) if kind == 'heartbeat' else details}")
