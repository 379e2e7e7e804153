"""The processor and main memory."""

import os

import psutil


def usable_cores() -> int:
    """Physical cores that this process may use. A second thread on a core only slows llama.cpp."""
    allowed = len(os.sched_getaffinity(0))
    return min(psutil.cpu_count(logical=False) or allowed, allowed)


def total_ram_bytes() -> int:
    return psutil.virtual_memory().total


def free_ram_bytes() -> int:
    return psutil.virtual_memory().available


def cpu_seconds(pid: int) -> float | None:
    try:
        times = psutil.Process(pid).cpu_times()
    except (psutil.Error, ValueError):
        return None
    return times.user + times.system


def on_battery() -> bool:
    battery = psutil.sensors_battery()
    return battery is not None and battery.power_plugged is False
