"""The daemon's status in one line, for the terminal and for systemd."""

from typing import Any

from demur.display import printable
from demur.units import format_duration, format_energy


def status_line(status: dict[str, Any]) -> str:
    model, last = status["model"], status["last_task"]
    parts = [f"{model['name'] or 'model'} {model['state']}"]
    if status["unload_in_s"] is not None:
        parts.append(f"unloads in {format_duration(round(status['unload_in_s']))}")
    if status["queue"]:
        parts.append(f"{status['queue']} queued")
    if status["pending"]:
        parts.append(f"{status['pending']} waiting for an answer")
    if last:
        parts.append(
            f"last task {format_duration(last['seconds'])} and "
            f"{format_energy(last['watt_hours'])} ({last['power_source']})"
        )
    return printable(" ".join(", ".join(parts).split()))
