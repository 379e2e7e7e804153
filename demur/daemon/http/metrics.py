"""`GET /metrics`, for Prometheus. Counters are the ledger's totals, so a restart keeps them."""

import asyncio
import functools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from aiohttp import web

from demur.daemon.http.context import DAEMON
from demur.ledger.tally import Tally, Totals

if TYPE_CHECKING:
    from prometheus_client import Metric

PATH = "/metrics"
routes = web.RouteTableDef()

_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_STATES = ("unloaded", "loading", "ready", "busy")
_COUNTERS = {
    "requests": ("Requests that have ended", "model", "outcome"),
    "engine_seconds": ("Time spent on the model", "model"),
    "energy_joules": ("Energy used, measured or assumed", "model", "source"),
    "tokens": ("Tokens; the cached ones are among the prompt's", "model", "kind"),
    "verdicts": ("Nudges, asks and stops of the guards", "kind", "reason"),
}
_GPU_READINGS = {
    "vram_used_bytes": ("gpu_memory_used_bytes", "VRAM in use, by any program"),
    "vram_total_bytes": ("gpu_memory_total_bytes", "VRAM in all"),
    "power_w": ("gpu_power_watts", "The card's draw"),
}

_tally_of = functools.cache(Tally)  # one for the socket and the port


@routes.get(PATH)
async def metrics(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    tally, status = _tally_of(daemon.settings.paths.ledger), daemon.status()
    # The first scrape reads the whole ledger, which must not hold up a reply.
    body = await asyncio.to_thread(lambda: exposition(status, tally.update()))
    return web.Response(body=body, headers={"Content-Type": _CONTENT_TYPE})


def exposition(status: dict[str, Any], totals: Totals) -> bytes:
    from prometheus_client import generate_latest  # a daemon that nobody scrapes does without it

    return generate_latest(_Scrape(status, totals))


class _Scrape(NamedTuple):
    status: dict[str, Any]
    totals: Totals

    def collect(self) -> Iterator["Metric"]:
        for name, (meaning, *labels) in _COUNTERS.items():
            yield _family("counter", name, meaning, labels, self.totals.get(name, {}))
        status, model = self.status, self.status["model"]
        yield _family("gauge", "build_info", "The version", ["version"], {(status["version"],): 1})
        states = {(model["name"] or "", state): state == model["state"] for state in _STATES}
        yield _family("gauge", "model_state", "1 for its state", ["model", "state"], states)
        for name, meaning, value in (
            ("queued_requests", "Requests that wait for the model", status["queue"]),
            ("open_questions", "Questions that wait for a person", status["pending"]),
            ("paused", "1 while work is paused", bool(status["paused"])),
            ("config_error", "1 while an edit is not in force", bool(status["config_error"])),
        ):
            yield _family("gauge", name, meaning, [], {(): value})
        for field, (name, meaning) in _GPU_READINGS.items():
            readings = {(gpu["name"], gpu["uuid"] or ""): gpu[field] for gpu in status["gpus"]}
            yield _family("gauge", name, meaning, ["name", "uuid"], readings)


def _family(
    kind: str, name: str, meaning: str, labels: list[str], values: Mapping[Any, float | None]
) -> "Metric":
    """An unknown reading has no sample."""
    from prometheus_client import Metric

    family = Metric(f"demur_{name}", f"{meaning}.", kind)
    sample = family.name + ("_total" if kind == "counter" else "")
    for key, value in values.items():
        if value is not None:
            family.add_sample(sample, dict(zip(labels, key, strict=True)), float(value))
    return family
