"""NVIDIA cards as the kernel lists them. Reading these files needs no driver and wakes nothing."""

from pathlib import Path
from typing import NamedTuple

DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"


class Slot(NamedTuple):
    address: str
    asleep: bool
    driver: str | None


def nvidia_slots() -> list[Slot]:
    return [
        Slot(
            device.name,
            _read(device / "power/runtime_status") in ("suspended", "suspending"),
            driver.readlink().name if (driver := device / "driver").is_symlink() else None,
        )
        for device in sorted(DEVICES.glob("*"))
        if _read(device / "vendor") == _NVIDIA
        and _read(device / "class").startswith(_DISPLAY_CLASS)
    ]


def own_slots() -> list[Slot]:
    """A card that is bound to vfio-pci belongs to a virtual machine."""
    return [slot for slot in nvidia_slots() if slot.driver != "vfio-pci"]


def any_asleep() -> bool:
    """Opening NVML may wake every card, so one that sleeps is reason enough to leave it shut."""
    return any(slot.asleep for slot in nvidia_slots())


def address(bus_id: str) -> str:
    """As the kernel writes it. NVML has capitals, and eight digits for the domain."""
    domain, _, rest = bus_id.lower().partition(":")
    return f"{domain.lstrip('0').zfill(4)}:{rest}"


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
