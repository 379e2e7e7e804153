"""NVIDIA cards, through NVML. Any reading may be missing, and is then `None`."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple


class Card(NamedTuple):
    name: str
    vram_bytes: int | None


class Reading(NamedTuple):
    energy_j: float | None  # since the driver loaded
    power_w: float | None


def short_name(name: str) -> str:
    return name.removeprefix("NVIDIA ").removeprefix("GeForce ")


class Nvml:
    """Opens on first use. Close it when done: an open handle keeps a laptop's GPU awake."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._handles: list[Any] | None = None
        self._api: Any = None

    def cards(self) -> list[Card]:
        with self._lock:
            cards = []
            for handle in self._open():
                memory = self._ask(self._api.nvmlDeviceGetMemoryInfo, handle)
                name = self._ask(self._api.nvmlDeviceGetName, handle) or "GPU"
                cards.append(Card(short_name(name), memory and memory.total))
            return cards

    def read(self, pid: int) -> Reading:
        """The sum over the cards that `pid` computes on, or over all where NVML does not say."""
        with self._lock:
            handles = self._open()
            if len(handles) > 1:
                handles = [handle for handle in handles if self._runs(pid, handle)] or handles
            return Reading(
                self._milli_sum(self._api.nvmlDeviceGetTotalEnergyConsumption, handles),
                self._milli_sum(self._api.nvmlDeviceGetPowerUsage, handles),
            )

    def load(self) -> float | None:
        """The share of the last moment that the busiest card spent working."""
        with self._lock:
            rates = [self._ask(self._api.nvmlDeviceGetUtilizationRates, h) for h in self._open()]
            return max((rate.gpu / 100 for rate in rates if rate), default=None)

    def close(self) -> None:
        with self._lock:
            if self._handles is not None:
                self._handles = None
                self._ask(self._api.nvmlShutdown)

    def _open(self) -> list[Any]:
        import pynvml

        self._api = pynvml
        if self._handles is None:
            try:
                pynvml.nvmlInit()
            except pynvml.NVMLError:
                return []
            indices = range(self._ask(pynvml.nvmlDeviceGetCount) or 0)
            handles = (self._ask(pynvml.nvmlDeviceGetHandleByIndex, index) for index in indices)
            self._handles = [handle for handle in handles if handle is not None]
        return self._handles

    def _runs(self, pid: int, handle: Any) -> bool:
        processes = self._ask(self._api.nvmlDeviceGetComputeRunningProcesses, handle)
        return any(process.pid == pid for process in processes or ())

    def _milli_sum(self, query: Callable[..., Any], handles: list[Any]) -> float | None:
        values = [self._ask(query, handle) for handle in handles]
        return sum(values) / 1000 if values and None not in values else None

    def _ask(self, query: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return query(*arguments)
        except self._api.NVMLError:
            return None
