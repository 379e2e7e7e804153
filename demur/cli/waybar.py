"""The status as a waybar module takes it. Its text and tooltip are Pango markup."""

from typing import Any

from demur.display import printable
from demur.status import config_line, status_lines
from demur.units import format_duration

_PANGO = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#39;"})


def module(status: dict[str, Any] | None) -> dict[str, object]:
    if status is None:
        return _module("off", "off", "The daemon is not running.")
    state, working = status["model"]["state"], status["working"]
    text, percentage = state, 0
    if working and working["allowance_s"]:
        percentage = min(round(100 * working["spent_s"] / working["allowance_s"]), 100)
    if working and working["seconds_left"] is not None:
        text = f"~{format_duration(round(working['seconds_left']))} left"
    if status["paused"]:
        state = text = "paused"
    if count := status["pending"]:
        state, text = "asking", f"{count} question{'s' * (count != 1)}"
    lines = status_lines(status)
    if status["config_error"]:
        lines.append(config_line(status))
    return _module(state, text, "\n".join(lines), percentage)


def failed(error: Exception) -> dict[str, object]:
    """A module whose command fails is hidden, and this is when it should be seen."""
    return _module("error", "error", str(error))


def _module(state: str, text: str, tooltip: str, percentage: int = 0) -> dict[str, object]:
    return {
        "text": text,
        "alt": state,
        "class": state,
        "tooltip": printable(tooltip).translate(_PANGO),
        "percentage": percentage,
    }
