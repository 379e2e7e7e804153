"""All that the screen shows, as of one moment."""

import contextlib
import time
from typing import Any, NamedTuple

from demur.cli.glance import Glance
from demur.errors import DemurError
from demur.ledger.report import Stop, recent_stops

_STOPS = 30
_STOPS_WITHIN_S = 7 * 86400


class Snapshot(NamedTuple):
    status: dict[str, Any] | None  # None while the daemon is away
    questions: list[dict[str, Any]]
    stops: list[Stop]
    trouble: str = ""


class Power(NamedTuple):
    watts: float
    source: str


def take_snapshot(daemon: Glance) -> Snapshot:
    stops = []
    with contextlib.suppress(DemurError, OSError):  # questions matter more than a damaged ledger
        stops = recent_stops(daemon.paths.ledger, time.time() - _STOPS_WITHIN_S, _STOPS)
    try:
        if (status := daemon.status()) is None:
            return Snapshot(None, [], stops, "The daemon is not running. Waiting for it.")
        return Snapshot(status, daemon.get("/v1/pending") if status["pending"] else [], stops)
    except (DemurError, OSError) as error:
        return Snapshot(None, [], stops, str(error))


def power_of(status: dict[str, Any] | None) -> Power | None:
    if status is None:
        return None
    if (working := status["working"]) and working["power_w"] is not None:
        return Power(working["power_w"], working["power_source"] or "assumed")
    readings = [gpu["power_w"] for gpu in status["gpus"]]
    return Power(sum(readings), "measured") if readings and None not in readings else None
