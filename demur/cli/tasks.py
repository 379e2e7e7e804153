"""`demur tasks`."""

import textwrap
import time
from typing import Annotated, Any
from urllib.parse import quote

import typer

from demur.cli.output import AsJson, note, print_json, show
from demur.client import Connection


def tasks(
    start: Annotated[
        str | None,
        typer.Option("--run", metavar="NAME", help="Start this one now, whatever its probe says."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the scheduled tasks, their last results, and any fault in their settings."""
    daemon = Connection()
    rows = (
        daemon.post(f"/v1/tasks/{quote(start, safe='')}/run", {})
        if start
        else daemon.get("/v1/tasks")
    )
    if as_json:
        print_json(rows)
        return
    for row in rows:
        show(f"{row['name']}: {_state(row)}")
        if row.get("outcome"):
            show(textwrap.indent(f"Last run: {row['outcome']}\n{row['summary']}".strip(), "    "))
    if not rows:
        note(f"No tasks. Add them as [[tasks]] in {daemon.paths.config}.")


def _state(row: dict[str, Any]) -> str:
    if row["state"] != "scheduled":
        return f"{row['state']}. {row['fault']}" if row["fault"] else str(row["state"])
    return time.strftime("next at %a %d %b %H:%M", time.localtime(row["due_at"]))
