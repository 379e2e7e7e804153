"""The energy that a worker uses during one turn on the engine."""

import threading
import time
from statistics import fmean

from demur.forecast.forecaster import ASSUMED_GPU_W, WATTS_PER_CORE
from demur.forecast.measures import Device, Draw
from demur.hardware.cpu import cpu_seconds
from demur.hardware.nvidia import Nvml, Reading

_SAMPLE_S = 0.2
_COUNTER_MIN_S = 1.0  # the energy counter moves only about ten times a second
_COUNTER_AGREEMENT = 2.0


class Meter:
    """Samples on a thread of its own, since NVML can block for longer than a token takes."""

    def __init__(self, pid: int | None, device: Device, nvml: Nvml) -> None:
        self._pid = pid or -1
        self._device = device
        # What the card draws during a job on the CPU, or on another machine, is not that job's.
        self._nvml = nvml if device.gpu and device.local else None
        self._started = time.monotonic()
        self._cpu_s: list[float] = []
        self._readings: list[tuple[float, Reading]] = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._sample, name="meter", daemon=True)
        self._thread.start()

    def stop(self) -> Draw:
        seconds = time.monotonic() - self._started
        self._stopping.set()
        self._thread.join()
        if (watts := self._measured_w()) is not None:
            return Draw(seconds, watts * seconds, "measured")
        if self._device.gpu:
            return Draw(seconds, ASSUMED_GPU_W * seconds, "assumed")
        cpu_j = WATTS_PER_CORE * (self._cpu_s[-1] - self._cpu_s[0]) if self._cpu_s else 0.0
        return Draw(seconds, cpu_j, "assumed")

    def _sample(self) -> None:
        self._take_sample()
        while not self._stopping.wait(_SAMPLE_S):
            self._take_sample()
        self._take_sample()

    def _take_sample(self) -> None:
        if (used_s := cpu_seconds(self._pid)) is not None:
            self._cpu_s[1:] = [used_s]
        if self._nvml:
            self._readings.append((time.monotonic(), self._nvml.read(self._pid)))

    def _measured_w(self) -> float | None:
        powers = [r.power_w for _, r in self._readings if r.power_w is not None]
        sampled_w = fmean(powers) if powers else None
        counts = [(at, r.energy_j) for at, r in self._readings if r.energy_j is not None]
        if len(counts) < 2 or (elapsed_s := counts[-1][0] - counts[0][0]) < _COUNTER_MIN_S:
            return sampled_w
        counted_w = (counts[-1][1] - counts[0][1]) / elapsed_s
        # The counter jumps when the driver reloads, or when the set of cards in use changes.
        if sampled_w and not 1 / _COUNTER_AGREEMENT < counted_w / sampled_w < _COUNTER_AGREEMENT:
            return sampled_w
        return counted_w if counted_w > 0 else None
