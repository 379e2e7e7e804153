"""NVIDIA cards, through NVML. Any reading may be missing, and is then `None`."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

from demur.hardware import pci

_NO_DRIVER = "Install NVIDIA's driver from your distribution, and restart."
# By NVML's error code, so that pynvml need not be imported to know them.
_FAULTS = {
    4: "This user may not open the NVIDIA driver. Check the permissions of /dev/nvidia*.",
    9: f"The NVIDIA driver is not loaded. {_NO_DRIVER} Secure Boot refuses one that is unsigned.",
    12: f"The NVIDIA driver's library (libnvidia-ml.so.1) is missing. {_NO_DRIVER}",
    15: "The GPU has fallen off the bus. Restart, and check its power and cooling if it recurs.",
    18: "The NVIDIA driver and its library differ in version, as after an update. Restart.",
}
_LOST = 15


class Card(NamedTuple):
    name: str
    uuid: str | None = None
    address: str | None = None  # on the PCI bus
    vram_total_bytes: int | None = None
    vram_used_bytes: int | None = None
    vram_free_bytes: int | None = None
    power_w: float | None = None
    energy_j: float | None = None  # since the driver loaded
    load: float | None = None  # the share of the last moment that it spent working
    processes: dict[int, int | None] | None = None  # the VRAM that each pid holds


def short_name(name: str) -> str:
    return name.removeprefix("NVIDIA ").removeprefix("GeForce ")


class Nvml:
    """For one thread. Every call may block, and while it is open a laptop's GPU stays awake."""

    def __init__(self) -> None:
        self.fault: str | None = None
        self._devices: list[tuple[Any, Card]] | None = None  # None: NVML is not open

    def __enter__(self) -> Self:
        import pynvml

        self._api = pynvml
        try:
            pynvml.nvmlInit()
        except pynvml.NVMLError as error:
            self.fault = _FAULTS.get(error.value) or (
                f"The NVIDIA driver does not answer (NVML error {error.value}). Restart."
            )
            return self
        indices = range(self._ask(pynvml.nvmlDeviceGetCount) or 0)
        handles = (self._ask(pynvml.nvmlDeviceGetHandleByIndex, index) for index in indices)
        self._devices = [(h, self._identify(h)) for h in handles if h is not None]
        return self

    def __exit__(self, *_: object) -> None:
        if self._devices is not None:
            self._devices = None
            self._ask(self._api.nvmlShutdown)

    def read(self, wanted: Callable[[Card], bool] = lambda _: True) -> list[Card]:
        """`wanted` is shown each card's identity. One that it refuses is not queried."""
        return [self._read(handle, card) for handle, card in self._devices or () if wanted(card)]

    def problem(self, cards: Sequence[Card]) -> str | None:
        """With no card on the bus a missing driver is no fault. WSL's cards are not on it."""
        if not cards and self.fault != _FAULTS[_LOST] and not self._on_the_bus:
            return None
        return self.fault or missing_sensor(cards)

    @cached_property
    def _on_the_bus(self) -> bool:
        return bool(pci.own_slots())

    def _identify(self, handle: Any) -> Card:
        bus = self._ask(self._api.nvmlDeviceGetPciInfo, handle)
        return Card(
            short_name(self._ask(self._api.nvmlDeviceGetName, handle) or "GPU"),
            self._ask(self._api.nvmlDeviceGetUUID, handle),
            bus and pci.address(bus.busId),
        )

    def _read(self, handle: Any, card: Card) -> Card:
        api = self._api
        # The first version counts the driver's own reserve as used, and nvidia-smi does not.
        memory = self._ask(api.nvmlDeviceGetMemoryInfo, handle, api.nvmlMemory_v2)
        memory = memory or self._ask(api.nvmlDeviceGetMemoryInfo, handle)
        energy_mj = self._ask(api.nvmlDeviceGetTotalEnergyConsumption, handle)
        rates = self._ask(api.nvmlDeviceGetUtilizationRates, handle)
        return card._replace(
            vram_total_bytes=memory and memory.total,
            vram_used_bytes=memory and memory.used,
            vram_free_bytes=memory and memory.free,
            power_w=self._power_w(handle),
            energy_j=None if energy_mj is None else energy_mj / 1000,
            load=rates and rates.gpu / 100,
            processes=self._processes(handle),
        )

    def _power_w(self, handle: Any) -> float | None:
        """The plain query is an average over a second since Ampere, too slow for a short turn."""
        api = self._api
        fields = self._ask(api.nvmlDeviceGetFieldValues, handle, [api.NVML_FI_DEV_POWER_INSTANT])
        instant_mw = fields and fields[0].nvmlReturn == api.NVML_SUCCESS and fields[0].value.uiVal
        power_mw = instant_mw or self._ask(api.nvmlDeviceGetPowerUsage, handle)
        return power_mw / 1000 if power_mw else None

    def _processes(self, handle: Any) -> dict[int, int | None] | None:
        computing = self._ask(self._api.nvmlDeviceGetComputeRunningProcesses, handle)
        drawing = self._ask(self._api.nvmlDeviceGetGraphicsRunningProcesses, handle)
        if computing is None and drawing is None:
            return None
        return {each.pid: each.usedGpuMemory for each in (*(computing or ()), *(drawing or ()))}

    def _ask(self, query: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return query(*arguments)
        except self._api.NVMLError as error:
            if error.value == _LOST:
                self.fault = _FAULTS[_LOST]
            return None


def glance() -> list[Card] | None:
    """One reading of every card, or None if that would wake one."""
    if pci.any_asleep():
        return None
    with Nvml() as nvml:
        return nvml.read()


def missing_sensor(cards: Sequence[Card]) -> str | None:
    for card in cards:
        if card.power_w is None and card.energy_j is None:
            return (
                f"Your {card.name} reports neither power nor energy, so its energy is assumed. "
                "A newer driver may add the sensor; nothing else is affected."
            )
    return None


def diagnose() -> str | None:
    """What is wrong with the NVIDIA set-up, and the cure. A sleeping card is left asleep."""
    slots = pci.own_slots()
    if slots and all(slot.driver == "nouveau" for slot in slots):
        return f"The NVIDIA card runs on the nouveau driver, which has no CUDA. {_NO_DRIVER}"
    if slots and not any(slot.driver for slot in slots):
        return _FAULTS[9]
    if any(slot.asleep for slot in slots):
        return None
    with Nvml() as nvml:
        return nvml.problem(nvml.read())
