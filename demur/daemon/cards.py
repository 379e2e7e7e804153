"""The cards that the model is on, watched for as long as it is there and no longer."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Any

from demur.engine.protocol import Engine
from demur.forecast.measures import Device
from demur.hardware.meter import Meter
from demur.hardware.monitor import Monitor, Sample, visible
from demur.hardware.nvidia import Card


class Cards:
    def __init__(self) -> None:
        self.problem: str | None = None
        self.meter: Meter | None = None
        self._monitor: Monitor | None = None
        self._latest: list[Card] = []

    def status(self) -> list[dict[str, Any]]:
        shown = "name", "uuid", "vram_used_bytes", "vram_total_bytes", "power_w"
        return [{name: getattr(card, name) for name in shown} for card in self._latest]

    @contextlib.contextmanager
    def metering(self, engine: Engine, device: Device) -> Iterator[Meter]:
        if device.gpu and device.local and not self._monitor:
            loop = asyncio.get_running_loop()
            self._monitor = Monitor(visible, lambda s: loop.call_soon_threadsafe(self._take, s))
        self.meter = Meter(engine.pid, device)
        try:
            yield self.meter
        finally:
            self.meter = None

    def close(self) -> None:
        if self._monitor:
            self._monitor.close()
        self._monitor, self._latest = None, []

    def _take(self, sample: Sample) -> None:
        if self._monitor:
            self._latest, self.problem = sample.cards, sample.problem
            if self.meter:
                self.meter.take(sample.at, sample.cards)
