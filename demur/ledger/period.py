"""A span of whole days in local time, as a person writes it."""

import calendar
import math
import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple


class Period(NamedTuple):
    first: date | None  # None: no bound
    last: date | None  # included

    def bounds(self) -> tuple[float, float]:
        """In Unix seconds, the end left out. A day on which the clocks change is still one day."""
        return (
            _midnight(self.first) if self.first else -math.inf,
            _midnight(self.last + timedelta(days=1)) if self.last else math.inf,
        )


def parse_period(text: str, today: date) -> Period:
    try:
        start, end = (period := _period(text.strip().lower(), today)).bounds()
    except (ValueError, OverflowError):
        raise ValueError(
            f"{text!r} is not a period. Write today, yesterday, 7d, month, all, 2026-03, "
            "2026-03-14 or 2026-03-01..2026-03-14"
        ) from None
    if start >= end:
        raise ValueError(f"{text!r} is not a period: it ends before it starts")
    return period


def _period(text: str, today: date) -> Period:
    if text == "all":
        return Period(None, None)
    if text == "month":
        return Period(today.replace(day=1), today)
    if days := re.fullmatch(r"(\d+) ?d(?:ays?)?", text):
        return Period(today - timedelta(days=int(days[1]) - 1), today)
    first, dots, last = text.partition("..")
    if not dots:
        return _calendar_span(text, today)
    return Period(
        _calendar_span(first, today).first if first else None,
        _calendar_span(last, today).last if last else None,
    )


def _calendar_span(text: str, today: date) -> Period:
    if re.fullmatch(r"\d{4}-\d\d", text):
        first = date.fromisoformat(f"{text}-01")
        return Period(first, first.replace(day=calendar.monthrange(first.year, first.month)[1]))
    named = {"today": today, "yesterday": today - timedelta(days=1)}
    day = named.get(text) or date.fromisoformat(text)
    return Period(day, day)


def _midnight(day: date) -> float:
    return datetime.combine(day, time.min).timestamp()
