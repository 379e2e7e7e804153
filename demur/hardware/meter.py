"""The energy that a worker uses during one turn on the engine."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from demur.forecast.forecaster import ASSUMED_GPU_W, WATTS_PER_CORE
from demur.forecast.measures import Device, Draw
from demur.hardware.cpu import cpu_seconds
from demur.hardware.nvidia import Card

_COUNTER_MIN_S = 1.0  # the energy counter moves only about ten times a second
_COUNTER_AGREEMENT = 2.0
_SILENCE_S = 2.0


@dataclass
class _Tally:
    """One card's energy by each of its sensors, and the time that each has covered."""

    at: float
    last: Card
    heard_at: float = 0.0
    counted_j: float = 0.0
    counted_s: float = 0.0
    sensed_j: float = 0.0
    sensed_s: float = 0.0

    def add(self, at: float, card: Card) -> None:
        seconds, last = at - self.at, self.last
        # The counter starts again when the driver reloads.
        if last.energy_j is not None and (card.energy_j or -1) >= last.energy_j:
            self.counted_j += (card.energy_j or 0) - last.energy_j
            self.counted_s += seconds
        if last.power_w is not None and card.power_w is not None:
            self.sensed_j += (last.power_w + card.power_w) / 2 * seconds
            self.sensed_s += seconds
        if card.power_w is not None or card.energy_j is not None:
            self.heard_at = at
        self.at, self.last = at, card

    def mean_w(self) -> float | None:
        sensed_w = self.sensed_j / self.sensed_s if self.sensed_s else self.last.power_w
        if not self.counted_j or (sensed_w and self.counted_s < _COUNTER_MIN_S):
            return sensed_w
        counted_w = self.counted_j / self.counted_s
        if sensed_w and not 1 / _COUNTER_AGREEMENT < counted_w / sensed_w < _COUNTER_AGREEMENT:
            return sensed_w
        return counted_w


class Meter:
    """From each card's counter, else its power integrated, else an assumption. It never blocks."""

    def __init__(self, pid: int | None, device: Device) -> None:
        self.device = device  # known for sure only once the weights are placed
        self._pid = pid or -1
        self._started = time.monotonic()
        self._cpu_s = self._first_cpu_s = cpu_seconds(self._pid) or 0.0
        self._tallies: dict[str | None, _Tally] = {}

    def take(self, at: float, cards: Sequence[Card]) -> None:
        """A card that is left out has turned out not to be the job's, and is forgotten."""
        tallies, self._tallies = self._tallies, {}
        for card in cards:
            key = card.uuid or card.address
            self._tallies[key] = tallies.get(key) or _Tally(at, card)
            self._tallies[key].add(at, card)

    def so_far(self) -> Draw:
        seconds = time.monotonic() - self._started
        if not self.device.gpu:
            self._cpu_s = cpu_seconds(self._pid) or self._cpu_s
            return Draw(seconds, WATTS_PER_CORE * (self._cpu_s - self._first_cpu_s), "assumed")
        watts = [tally.mean_w() for tally in self._tallies.values()] or [None]
        # A card that stopped answering is taken to have gone on as before, which is no measurement.
        silent = any(
            time.monotonic() - tally.heard_at > _SILENCE_S for tally in self._tallies.values()
        )
        total_w = sum(ASSUMED_GPU_W if each is None else each for each in watts)
        return Draw(
            seconds, total_w * seconds, "assumed" if silent or None in watts else "measured"
        )

    def power_w(self) -> float | None:
        """Now where the cards say, and else the mean so far."""
        sensed = [tally.last.power_w for tally in self._tallies.values()]
        if self.device.gpu and sensed and None not in sensed:
            return sum(filter(None, sensed))
        draw = self.so_far()
        return draw.energy_j / draw.seconds if draw.energy_j else None
