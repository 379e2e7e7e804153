"""`demur status` and `demur events`."""

import json
import time
from typing import Annotated

import typer

from demur.cli.output import AsJson, print_json, show
from demur.cli.quick_status import print_status
from demur.client import Connection
from demur.status import status_line


def status(
    as_json: AsJson = False,
    for_waybar: Annotated[
        bool, typer.Option("--waybar", help="Print JSON for waybar. It never starts the daemon.")
    ] = False,
) -> None:
    """Say what the model is doing, and what the last task cost."""
    print_status(as_json=as_json, for_waybar=for_waybar)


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
