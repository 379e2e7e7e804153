"""`demur pause` and `demur resume`."""

from typing import Annotated, Any

import typer

from demur.cli.output import AsJson, print_json, show
from demur.client import Connection
from demur.status import status_line
from demur.units import parse_duration


def pause(
    duration: Annotated[
        str | None, typer.Argument(help="Such as 90m. Unset: until `demur resume`.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Free the GPU now, even in mid-reply. Requests wait, and lose nothing."""
    try:
        seconds = None if duration is None else parse_duration(duration)
    except ValueError as error:
        raise typer.BadParameter(f"{error}.", param_hint="DURATION") from None
    _report(Connection().post("/v1/pause", {"seconds": seconds}), as_json)


def resume(as_json: AsJson = False) -> None:
    """End a pause. Replies carry on where they stopped."""
    _report(Connection().post("/v1/resume", {}), as_json)


def _report(state: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(state)
    else:
        show(status_line(state))
