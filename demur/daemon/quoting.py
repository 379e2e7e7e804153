"""Puts a price on a request, from its exact tokens and what the ledger has measured."""

import secrets
from pathlib import Path
from typing import NamedTuple

from demur.chat import Request, Size
from demur.daemon.job import Job
from demur.engine.protocol import Description, Draft, Engine
from demur.forecast.forecaster import Forecaster, Workload
from demur.forecast.quote import Quote
from demur.ledger.store import Ledger
from demur.models.library import Model
from demur.scheduler.host import Host


class Offer(NamedTuple):
    draft: Draft
    context: int
    quote: Quote
    profile: str
    forecaster: Forecaster


class Quoter:
    def __init__(self, host: Host, ledger: Ledger) -> None:
        self._host = host
        self._ledger = ledger
        self._forecasters: dict[str, Forecaster] = {}

    async def offer(self, model: Model, request: Request, size: Size) -> Offer:
        async with self._host.engine(model) as engine:
            description = await engine.start()
            prepared = await engine.prepare(request)
        seed = request.options.sampling.seed
        draft = Draft(
            prepared.prompt, request.options, secrets.randbits(63) if seed is None else seed
        )
        profile = _profile(model, description)
        if (forecaster := self._forecasters.get(profile)) is None:
            forecaster = Forecaster(description.device, description.weight_bytes)
            forecaster.learn(self._ledger.measurements(profile))
            self._forecasters[profile] = forecaster
        work = _workload(engine, draft, prepared.cached_tokens, prepared.context, size)
        return Offer(draft, prepared.context, forecaster.quote(work), profile, forecaster)

    @staticmethod
    async def requote(job: Job, engine: Engine) -> Quote:
        """For what is left of a job."""
        cached = await engine.cached_tokens(job.draft)
        work = _workload(engine, job.draft, cached, job.context, job.heard.scores.size)
        return job.forecaster.quote(work)


def _profile(model: Model, description: Description) -> str:
    device, file = description.device, model.file
    layers = "" if file.gpu_layers is None else f", {file.gpu_layers} layers"
    return (
        f"{Path(file.path).name} ({description.weight_bytes} bytes) "
        f"on {device.name} ({device.threads} threads{layers})"
    )


def _workload(engine: Engine, draft: Draft, cached: int, context: int, size: Size) -> Workload:
    room = context - draft.prompt.length
    return Workload(
        prompt_tokens=draft.prompt.length,
        cached_tokens=cached,
        max_tokens=min(draft.options.max_tokens or room, room),
        size=size,
        thinking=draft.prompt.thinking,
        loaded=engine.placement is not None,
        written_tokens=len(draft.tokens),
    )
