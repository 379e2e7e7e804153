"""`demur status` and `demur events`."""

import json
import time

from demur.cli.output import AsJson, note, print_json, show
from demur.client import Connection
from demur.status import status_line


def status(as_json: AsJson = False) -> None:
    """Say what the model is doing, and what the last task cost."""
    state = Connection().get("/v1/status")
    if as_json:
        print_json(state)
        return
    show(status_line(state))
    if (model := state["model"]).get("context"):
        layers = f"{model['gpu_layers']} of {model['layers']} layers on the GPU"
        show(f"{layers}, context of {model['context']:,} tokens")
    if working := state["working"]:
        show(f"{working['reply_tokens']:,} tokens so far for: {working['task']}")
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
