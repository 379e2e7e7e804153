"""Quotes for one model on one device."""

from collections import deque
from collections.abc import Iterable
from statistics import median
from typing import NamedTuple

from demur.chat import Size
from demur.forecast.length import Length, Range, reply_tokens
from demur.forecast.measures import Device, Draw, Source, Span, Stage
from demur.forecast.pace import Pace
from demur.forecast.quote import Quote

HISTORY = 60  # how many measurements of each kind are learned from
WATTS_PER_CORE = 10.0
ASSUMED_GPU_W = 250.0
_DISK_BYTES_PER_S = 1.5e9
_TIMING_ERROR: dict[Source, float] = {"measured": 1.25, "assumed": 1.6}


class Workload(NamedTuple):
    prompt_tokens: int
    cached_tokens: int
    max_tokens: int  # the request's own ceiling, or the end of the context
    size: Size
    thinking: bool = False
    loaded: bool = True
    written_tokens: int = 0  # of a reply that was parked


class Forecaster:
    def __init__(self, device: Device, weight_bytes: int) -> None:
        self.device = device
        self._weight_bytes = weight_bytes
        self._spans: dict[Stage, deque[Span]] = {
            stage: deque(maxlen=HISTORY) for stage in ("load", "read", "write")
        }
        self._draws: deque[Draw] = deque(maxlen=HISTORY)
        self._lengths: deque[Length] = deque(maxlen=HISTORY)
        self._read, self._write = self._assumed_paces()

    @property
    def measured(self) -> bool:
        return bool(self._spans["read"] and self._spans["write"])

    def learn(self, measurements: Iterable[Span | Draw | Length]) -> None:
        for measurement in measurements:
            match measurement:
                case Span():
                    self._spans[measurement.stage].append(measurement)
                case Draw():
                    self._draws.append(measurement)
                case Length():
                    self._lengths.append(measurement)
        read, write = self._assumed_paces()
        self._read, self._write = read.learn(self._spans["read"]), write.learn(self._spans["write"])

    def writing_s(self, tokens: float, depth: int) -> float:
        return self._write.seconds(tokens, depth)

    def quote(self, work: Workload) -> Quote:
        tokens = reply_tokens(
            self._lengths,
            work.size,
            thinking=work.thinking,
            written=work.written_tokens,
            ceiling=work.max_tokens,
        )
        depth = work.prompt_tokens + work.written_tokens
        ahead_s = self._read.seconds(depth - work.cached_tokens, work.cached_tokens)
        ahead_s += 0.0 if work.loaded else self._load_s()
        time_source: Source = "measured" if self.measured else "assumed"
        error = _TIMING_ERROR[time_source]
        seconds = Range(
            (ahead_s + self.writing_s(tokens.low, depth)) / error,
            ahead_s + self.writing_s(tokens.typical, depth),
            (ahead_s + self.writing_s(tokens.high, depth)) * error,
        )
        watts, power_source = self._power()
        return Quote(
            seconds=seconds,
            prompt_tokens=work.prompt_tokens,
            cached_tokens=min(work.cached_tokens, work.prompt_tokens),
            reply_tokens=Range(round(tokens.low), round(tokens.typical), round(tokens.high)),
            watts=watts,
            watt_hours=watts * seconds.typical / 3600,
            power_source=power_source,
            time_source=time_source,
            device=self.device.name,
        )

    def _assumed_paces(self) -> tuple[Pace, Pace]:
        """Each token written moves all the weights through memory once; reading is batched."""
        if self.device.gpu:
            bytes_per_s, read_speedup, doubling_depth = 400e9, 30.0, 100_000.0
        else:
            bytes_per_s, read_speedup = 10e9 * min(self.device.threads, 4), 5.0
            doubling_depth = 2000 * (self._weight_bytes / 150e6) ** 0.5
        write_s = self._weight_bytes / bytes_per_s
        read_s = write_s / read_speedup
        return Pace(read_s, read_s / doubling_depth), Pace(write_s, write_s / doubling_depth)

    def _load_s(self) -> float:
        recent = [span.seconds for span in self._spans["load"]][-5:]
        return median(recent) if recent else 1 + self._weight_bytes / _DISK_BYTES_PER_S

    def _power(self) -> tuple[float, Source]:
        if not self._draws:
            cpu_w = WATTS_PER_CORE * self.device.threads
            return (ASSUMED_GPU_W if self.device.gpu else cpu_w), "assumed"
        source = self._draws[-1].source
        alike = [draw for draw in self._draws if draw.source == source]
        return sum(d.energy_j for d in alike) / sum(d.seconds for d in alike), source
