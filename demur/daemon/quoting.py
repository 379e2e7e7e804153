"""Puts a price on a request, from its exact tokens and what the ledger has measured."""

import secrets
from typing import NamedTuple

from demur.chat import Request, Size
from demur.daemon.hearing import hear
from demur.engine.protocol import Description, Draft, Engine, Progress
from demur.errors import ContextOverflowError
from demur.forecast.cues import read_cues
from demur.forecast.forecaster import Forecaster, Workload
from demur.forecast.quote import Quote
from demur.guards.cost import ALLOWANCE_TOKENS
from demur.ledger.store import Ledger
from demur.models.library import Model
from demur.scheduler.host import Host


class Offer(NamedTuple):
    draft: Draft
    quote: Quote
    work: Workload
    description: Description
    forecaster: Forecaster

    def size_s(self, size: Size) -> float:
        """The time that a task of this size takes on this model and device."""
        return self.forecaster.writing_s(ALLOWANCE_TOKENS[size], 0)

    async def requote(self, engine: Engine) -> Quote:
        """For what is left of the draft."""
        work = self.work._replace(
            cached_tokens=await engine.cached_tokens(self.draft),
            loaded=engine.placement is not None,
            written_tokens=self.draft.written_tokens,
        )
        return self.forecaster.quote(work)

    def remaining(self, progress: Progress | None = None) -> Quote:
        """For what is left of a draft in progress. `progress` is the engine's latest, if any."""
        draft, work = self.draft, self.work
        if written := draft.written_tokens:
            held = work.prompt_tokens + written
        else:
            held = work.cached_tokens if draft.cached_tokens is None else draft.cached_tokens
            if progress and progress.stage == "reading":
                held += int(progress.fraction * (work.prompt_tokens - held))
        loaded = work.loaded or draft.cached_tokens is not None
        return self.forecaster.quote(
            work._replace(cached_tokens=held, loaded=loaded, written_tokens=written)
        )


class Quoter:
    def __init__(self, host: Host, ledger: Ledger) -> None:
        self._host = host
        self._ledger = ledger
        self._forecasters: dict[str, Forecaster] = {}

    async def count_tokens(self, model: Model, request: Request) -> int:
        async with self._host.engine(model) as engine:
            return (await engine.prepare(request)).prompt.length

    async def offer(
        self, model: Model, request: Request, size: Size, said: str | None = None
    ) -> Offer:
        """`said` is the person's last message, where the caller has already found it."""
        async with self._host.engine(model) as engine:
            description = await engine.start()
            prepared = await engine.prepare(request)
        options, prompt = request.options, prepared.prompt
        seed = secrets.randbits(63) if options.sampling.seed is None else options.sampling.seed
        profile = description.profile
        if (forecaster := self._forecasters.get(profile)) is None:
            forecaster = Forecaster(description.device, description.weight_bytes)
            forecaster.learn(self._ledger.measurements(profile))
            self._forecasters[profile] = forecaster
        if (room := prepared.context - prompt.length) <= 0:
            raise ContextOverflowError.of(prompt.length, prepared.context)
        said = hear(request.messages).text if said is None else said
        work = Workload(
            prompt_tokens=prompt.length,
            cached_tokens=prepared.cached_tokens,
            max_tokens=min(options.max_tokens or room, room),
            cues=read_cues(request, said, size, thinking=prompt.thinking),
            loaded=engine.placement is not None,
        )
        return Offer(
            Draft(prompt, options, seed), forecaster.quote(work), work, description, forecaster
        )
