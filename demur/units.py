"""Durations, sizes and energy, as people write and read them."""

import re

_SECONDS = {
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
}
_BYTES = {
    "b": 1.0,
    **{f"{prefix}b": 1000.0**power for power, prefix in enumerate("kmgt", 1)},
    **{f"{prefix}ib": 1024.0**power for power, prefix in enumerate("kmgt", 1)},
}
_NUMBER = r"\d{1,15}(?:\.\d*)?|\.\d+"
_LONGEST_S = 100 * 365 * 86400.0  # timers overflow on dates much further off


def _amount(value: object, units: dict[str, float]) -> float | None:
    text = (f"{value:f}" if isinstance(value, float) else str(value)).strip().lower()
    if re.fullmatch(_NUMBER, text):
        return float(text)
    term = rf"({_NUMBER})\s*([a-z]+)\s*"
    terms = re.findall(term, text) if re.fullmatch(f"(?:{term})+", text) else []
    if terms and all(unit in units for _, unit in terms):
        return sum(float(number) * units[unit] for number, unit in terms)
    return None


def parse_duration(value: object) -> float:
    """Seconds, from `90`, `"90s"`, `"5 min"` or `"1h30m"`."""
    if (seconds := _amount(value, _SECONDS)) is None:
        raise ValueError(f'{value!r} is not a duration. Write it like "90s", "5m" or "1h30m"')
    return min(seconds, _LONGEST_S)


def parse_size(value: object) -> int:
    if (size := _amount(value, _BYTES)) is None:
        raise ValueError(f'{value!r} is not a size. Write it like "500 MB" or "8 GiB"')
    return int(size)


def _figure(value: float) -> str:
    return f"{value:.0f}" if value >= 10 else f"{float(f'{value:.2g}'):g}"


def _in_time_unit(seconds: float) -> tuple[str, str]:
    if seconds < 90:
        return _figure(round(seconds, 3)), "s"
    if seconds < 5400:
        return _figure(seconds / 60 if seconds < 180 else round(seconds / 60)), "min"
    return _figure(seconds / 3600), "h"


def format_duration(seconds: float) -> str:
    return " ".join(_in_time_unit(seconds))


def format_duration_range(low_s: float, high_s: float) -> str:
    low, unit = _in_time_unit(low_s)
    high = format_duration(high_s)
    return f"{low}-{high}" if high.endswith(f" {unit}") else f"{low} {unit}-{high}"


def format_energy(watt_hours: float) -> str:
    if watt_hours < 0.1:
        return f"{_figure(round(watt_hours * 1000, 2))} mWh"
    return f"{_figure(watt_hours)} Wh"


def format_size(size_bytes: float) -> str:
    return f"{size_bytes / 1e9:.1f} GB" if size_bytes >= 1e9 else f"{size_bytes / 1e6:.0f} MB"
