"""Quotes for one model on one device."""

import math
from collections import deque
from collections.abc import Iterable
from statistics import median
from typing import NamedTuple

from demur.forecast.cues import Cues
from demur.forecast.length import Length, Lengths, Outlook
from demur.forecast.measures import Device, Draw, Source, Span
from demur.forecast.pace import Pace
from demur.forecast.quote import Quote, Range

WATTS_PER_CORE = 10.0
ASSUMED_GPU_W = 250.0
DRAWS = 60  # how many requests the power is averaged over
_LOADS = 5
_DISK_BYTES_PER_S = 1.5e9
_ASSUMED_MARGIN = 1.6
_LEAST_MARGIN, _MOST_MARGIN = 1.25, 2.5
_ERRORS_IN_DOUBT = 2  # four spans in five are within this many of the usual errors


class Workload(NamedTuple):
    prompt_tokens: int
    cached_tokens: int
    max_tokens: int  # the request's own ceiling, or the end of the context
    cues: Cues = Cues()
    loaded: bool = True
    written_tokens: int = 0  # of a reply that is under way or parked


class Forecaster:
    def __init__(self, device: Device, weight_bytes: int) -> None:
        self.device = device
        self._weight_bytes = weight_bytes
        self._read, self._write = self._assumed_paces()
        self._loads_s: deque[float] = deque(maxlen=_LOADS)
        self._draws: deque[Draw] = deque(maxlen=DRAWS)
        self._lengths = Lengths()

    @property
    def measured(self) -> bool:
        return self._read.measured and self._write.measured

    def learn(self, measurements: Iterable[Span | Draw | Length]) -> None:
        for measurement in measurements:
            match measurement:
                case Span(stage="load"):
                    self._loads_s.append(measurement.seconds)
                case Span():
                    (self._read if measurement.stage == "read" else self._write).learn(measurement)
                case Draw():
                    self._draws.append(measurement)
                case Length():
                    self._lengths.learn(measurement)

    def writing_s(self, tokens: float, depth: int) -> float:
        return self._write.seconds(tokens, depth)

    def seconds(self, work: Workload, tokens: float) -> float:
        """The time of `work`, if its reply has `tokens` still to come."""
        depth = work.prompt_tokens + work.written_tokens
        loading_s = 0.0 if work.loaded else self._load_s()
        reading_s = self._read.seconds(depth - work.cached_tokens, work.cached_tokens)
        # Reading ends with the first token ready, so that one takes no writing.
        writing_s = self.writing_s(tokens - 1 if reading_s else max(tokens, 1), depth)
        return loading_s + reading_s + writing_s

    def upper_s(self, work: Workload, tokens: float) -> float:
        """A time that the same work will hardly ever pass, on a machine as steady as this one."""
        margin = math.exp(2 * self._doubt(work, tokens)) if self.measured else _ASSUMED_MARGIN
        return self.seconds(work, tokens) * min(max(margin, _LEAST_MARGIN), _MOST_MARGIN)

    def quote(self, work: Workload) -> Quote:
        outlook = self._lengths.outlook(
            work.cues, written=work.written_tokens, ceiling=work.max_tokens
        )
        seconds = self._seconds_range(work, outlook)
        watts, power_source = self._power()
        return Quote(
            seconds=seconds,
            prompt_tokens=work.prompt_tokens,
            cached_tokens=min(work.cached_tokens, work.prompt_tokens),
            reply_tokens=outlook.tokens,
            watts=watts,
            watt_hours=watts * seconds.typical / 3600,
            power_source=power_source,
            time_source="measured" if self.measured else "assumed",
            device=self.device.name,
        )

    def _seconds_range(self, work: Workload, outlook: Outlook) -> Range:
        tokens = outlook.tokens
        low, typical, high = (
            self.seconds(work, count) for count in (tokens.low, tokens.typical, tokens.high)
        )
        # Errors of length and of pace are independent, so they seldom add up.
        doubt = self._doubt(work, tokens.typical)
        low = typical / math.exp(math.hypot(math.log(typical / low), doubt))
        high = typical * math.exp(math.hypot(math.log(high / typical), doubt))
        # A yes grants the upper figure, and a reply that runs to its ceiling should not ask again.
        known = work.max_tokens - work.written_tokens if outlook.may_fill else tokens.typical
        return Range(low, typical, max(high, self.upper_s(work, known)))

    def _doubt(self, work: Workload, tokens: float) -> float:
        """How far out the time of a known amount of work is once in five, as a logarithm."""
        if not self.measured:
            return math.log(_ASSUMED_MARGIN)
        depth = work.prompt_tokens + work.written_tokens
        writing = min(self.writing_s(tokens - 1, depth) / self.seconds(work, tokens), 1)
        return _ERRORS_IN_DOUBT * (writing * self._write.noise + (1 - writing) * self._read.noise)

    def _assumed_paces(self) -> tuple[Pace, Pace]:
        """Each token written moves all the weights through memory once; reading is batched."""
        if self.device.gpu:
            bytes_per_s, read_speedup, doubling_depth = 400e9, 30.0, 100_000.0
        else:
            bytes_per_s, read_speedup = 10e9 * min(self.device.threads, 4), 5.0
            doubling_depth = 2000 * (self._weight_bytes / 150e6) ** 0.5
        write_s = self._weight_bytes / bytes_per_s
        read_s = write_s / read_speedup
        return (
            Pace(write_s, read_s, read_s / doubling_depth),
            Pace(write_s / 10, write_s, write_s / doubling_depth),
        )

    def _load_s(self) -> float:
        return median(self._loads_s or [1 + self._weight_bytes / _DISK_BYTES_PER_S])

    def _power(self) -> tuple[float, Source]:
        if not self._draws:
            cpu_w = WATTS_PER_CORE * self.device.threads
            return (ASSUMED_GPU_W if self.device.gpu else cpu_w), "assumed"
        source = self._draws[-1].source
        alike = [draw for draw in self._draws if draw.source == source]
        return sum(d.energy_j for d in alike) / sum(d.seconds for d in alike), source
