"""Durations, sizes and energy, as people write and read them."""

import re

_SECONDS = {
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86400.0),
}
_BYTES = {
    "b": 1.0,
    **{f"{prefix}b": 1000.0**power for power, prefix in enumerate("kmgt", 1)},
    **{f"{prefix}ib": 1024.0**power for power, prefix in enumerate("kmgt", 1)},
}
_NUMBER = r"\d{1,15}(?:\.\d*)?|\.\d+"
_TERM = rf"({_NUMBER})\s*([a-z]+)"
_LONGEST_S = 100 * 365 * 86400.0  # timers overflow on dates much further off
_LEAST_BARE_BYTES = 10**5  # whoever writes `max_size = 8` or `8000` does not mean bytes


def parse_duration(value: object) -> float:
    """Seconds, from `90`, `"90s"`, `"5 min"` or `"1h30m"`."""
    text = _as_text(value)
    if re.match(rf"({_NUMBER})\s*M(?![A-Za-z])", text):
        cause = "M could be minutes or months"
    elif ":" in text:
        cause = "a colon could follow hours or minutes"
    elif (seconds := _amount(text, _SECONDS)) is not None:
        return min(seconds, _LONGEST_S)
    else:
        cause = _cause(text, _SECONDS)
    raise ValueError(f'{_shown(value)} is not a duration: {cause}. Write it like "90s" or "1h30m"')


def parse_size(value: object) -> int:
    text = _as_text(value)
    if (size := _amount(text, _BYTES)) is None:
        cause = _cause(text, _BYTES)
    elif 0 < size < _LEAST_BARE_BYTES and re.fullmatch(_NUMBER, text):
        cause = "it needs a unit"
    else:
        return int(size)
    raise ValueError(f'{_shown(value)} is not a size: {cause}. Write it like "500 MB" or "8 GiB"')


def is_time_unit(word: str) -> bool:
    return word.lower() in _SECONDS


def _as_text(value: object) -> str:
    return (f"{value:f}" if isinstance(value, float) else str(value)).strip()


def _shown(value: object) -> str:
    return repr(value) if isinstance(value, str) else str(value).lower()


def _amount(text: str, units: dict[str, float]) -> float | None:
    text = text.lower()
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if not re.fullmatch(rf"{_TERM}(?:,?(?:\s+and)?\s*{_TERM})*", text):
        return None
    terms = [(float(number), units.get(unit, 0.0)) for number, unit in re.findall(_TERM, text)]
    scales = {scale for _, scale in terms}
    if 0.0 in scales or len(scales) < len(terms):
        return None
    return sum(number * scale for number, scale in terms)


def _cause(text: str, units: dict[str, float]) -> str:
    """Why `text` is no amount."""
    names = [unit for _, unit in re.findall(_TERM, text, re.IGNORECASE)]
    if re.search(r"\d,\d", text):
        return "a comma could mark decimals or thousands"
    if re.match(r"-\s*[\d.]", text):
        return "it is negative"
    if not re.match(_NUMBER, text):
        return "it does not start with a number"
    if unknown := [name for name in names if name.lower() not in units]:
        return f"{unknown[0]!r} is not a unit that demur knows"
    if names and text[-1].isdigit():
        return "its last number has no unit"
    return "each number needs a unit of its own, and no unit may come twice"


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
