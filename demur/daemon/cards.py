"""The cards that the model is on, watched for as long as it is there and no longer."""

import asyncio
import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from demur.daemon.log import log_once
from demur.engine.protocol import Engine
from demur.forecast.measures import Device
from demur.hardware.meter import Meter
from demur.hardware.monitor import Monitor, Sample, visible
from demur.hardware.nvidia import Card
from demur.hardware.rivals import Rivals, identify

_SHOWN = "name", "uuid", "vram_used_bytes", "vram_total_bytes", "power_w"


class Cards:
    def __init__(self, on_rival: Callable[[str], None]) -> None:
        self.problem: str | None = None  # outlasts the model, since a lost card ends it
        self.meter: Meter | None = None
        self._on_rival = on_rival
        self._stay: _Stay | None = None

    def status(self) -> list[dict[str, Any]]:
        cards = self._stay.cards if self._stay else []
        return [{name: getattr(card, name) for name in _SHOWN} for card in cards]

    @contextlib.contextmanager
    def metering(self, engine: Engine, device: Device, chosen: Sequence[str]) -> Iterator[Meter]:
        if self._stay and self._stay.engine is not engine:
            self.close()
        # What a card draws during a job on the CPU, or on another machine, is not that job's.
        if device.gpu and device.local and not self._stay:
            self._stay = _Stay(engine, chosen, self._take)
        self.meter = Meter(engine.pid, device)
        self._set_pace()
        try:
            yield self.meter
        finally:
            self.meter = None
            self._set_pace()

    def close(self) -> None:
        if self._stay:
            self._stay.monitor.close()
        self._stay = None

    def _set_pace(self) -> None:
        if self._stay:
            self._stay.set_pace(working=self.meter is not None)

    def _take(self, stay: "_Stay", sample: Sample) -> None:
        if stay is not self._stay:
            return
        if problem := sample.problem:
            log_once(problem)
        self.problem, rival = problem, stay.see(sample.cards, idle=self.meter is None)
        if self.meter:
            self.meter.take(sample.at, stay.cards)
        if rival and stay.engine.pid:  # a server that demur did not start cannot be made to leave
            self._on_rival(rival)


class _Stay:
    """One engine's time on the cards."""

    def __init__(
        self, engine: Engine, chosen: Sequence[str], take: Callable[["_Stay", Sample], None]
    ) -> None:
        self.engine = engine
        self.cards: list[Card] = []
        self._chosen = chosen
        self._program = functools.lru_cache(256)(identify)
        self._rivals: dict[str | None, Rivals] = defaultdict(
            lambda: Rivals(lambda pid: self._program(pid, engine.pid))
        )
        loop = asyncio.get_running_loop()

        def deliver(sample: Sample) -> None:
            with contextlib.suppress(RuntimeError):  # the daemon is on its way out
                loop.call_soon_threadsafe(take, self, sample)

        self.monitor = Monitor(self._may_hold_it, deliver)

    def set_pace(self, *, working: bool) -> None:
        self.monitor.set_pace(working=working)
        for rivals in self._rivals.values():
            rivals.restart()

    def see(self, cards: list[Card], *, idle: bool) -> str | None:
        """Gives the name of a program that wants one of the model's cards."""
        self.cards = [card for card in cards if self._may_hold_it(card)]
        if not (self.engine.placement and self.engine.placement.cards):
            self.cards = [card for card in self.cards if self._runs_it(card)] or self.cards
        rivals = [self._rivals[card.uuid].see(card, idle=idle) for card in self.cards]
        return next(filter(None, rivals), None)

    def _may_hold_it(self, card: Card) -> bool:
        if (placement := self.engine.placement) and placement.cards and card.address:
            return card.address in placement.cards
        return visible(card, self._chosen)

    def _runs_it(self, card: Card) -> bool:
        programs = (self._program(pid, self.engine.pid) for pid in card.processes or ())
        return any(program.kind == "ours" for program in programs)
