"""The `[[tasks]]` of the config, and when each is due. A fault in one leaves the others alone."""

import contextlib
import re
from collections.abc import Iterator
from datetime import datetime, time, timedelta, tzinfo
from pathlib import Path
from typing import Any, NamedTuple

from cronsim import CronSim, CronSimError

from demur.config import TaskSettings
from demur.config_file import read_table
from demur.errors import ConfigError
from demur.paths import expand_home

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_HOURS = re.compile(r"\s*(\d\d?)(?::(\d\d))?\s*[-\u2013]\s*(\d\d?)(?::(\d\d))?\s*")


class Fault(NamedTuple):
    name: str
    message: str


class _BadValueError(ValueError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(f"{key}: {message}")


class Plan:
    """One task whose settings make sense."""

    def __init__(self, settings: TaskSettings, config: Path, lines: dict[str, int]) -> None:
        self.settings, self.name = settings, settings.name
        self._config, self._lines = config, lines
        self.folder = config.parent / _expanded("folder", settings.folder)
        self.watched = [self.folder / _expanded("watch", path) for path in settings.watch]
        self._cron = _NICKNAMES.get((settings.cron or "").strip(), settings.cron)
        self._hours = _hours(settings.active_hours) if settings.active_hours else None
        if bool(self._cron) == bool(settings.every):
            raise _BadValueError("every", 'give either every = "5m" or cron = "0 9 * * *"')
        try:
            if self._cron:
                if len(self._cron.split()) != 5:
                    raise CronSimError("it needs five fields")
                next(CronSim(self._cron, datetime.now()))
        except (CronSimError, StopIteration) as error:
            raise _BadValueError("cron", f"{self._cron!r} is no schedule ({error})") from None

    def fault(self, key: str, message: str) -> str:
        return _located(self._config, self._lines, self.name, f"{key}: {message}")

    def due_after(self, moment: float, zone: tzinfo) -> float:
        if self._cron:
            return next(CronSim(self._cron, datetime.fromtimestamp(moment, zone))).timestamp()
        return moment + (self.settings.every or 0)

    def active_from(self, moment: float, zone: tzinfo) -> float:
        """`moment` itself if it is within the active hours, or else their next start."""
        if self._hours is None:
            return moment
        (start, end), local = self._hours, datetime.fromtimestamp(moment, zone)
        now = local.time()
        if start <= now < end if start < end else not end <= now < start:
            return moment
        return datetime.combine(local.date() + timedelta(now >= start), start, zone).timestamp()


def read_plans(tables: tuple[dict[str, Any], ...], config: Path) -> Iterator[Plan | Fault]:
    names, places = set(), _line_numbers(config) if tables else []
    for index, table in enumerate(tables):
        name = str(table.get("name") or f"#{index + 1}")
        lines = places[index] if index < len(places) else {}
        try:
            if name in names:
                raise _BadValueError("name", "another task has it")
            names.add(name)
            yield Plan(read_table(table, TaskSettings, ""), config, lines)
        except ValueError as error:
            yield Fault(name, _located(config, lines, name, str(error)))


def _located(config: Path, lines: dict[str, int], name: str, message: str) -> str:
    key = re.match(r"(?:unknown setting ')?([\w-]*)", message)
    line = lines.get(key[1] if key else "") or lines.get("")
    return f"{config}{f', line {line}' if line else ''}: task {name!r}: {message}."


def _line_numbers(config: Path) -> list[dict[str, int]]:
    """For each task, the line of each key, and under "" that of its heading."""
    tasks: list[dict[str, int]] = []
    with contextlib.suppress(OSError, ValueError):
        for number, line in enumerate(config.read_text(encoding="utf-8-sig").split("\n"), 1):
            if re.match(r"\s*\[\[\s*tasks\s*\]\]", line):
                tasks.append({"": number})
            elif tasks and (key := re.match(r"\s*([\w-]+)\s*=", line)):
                tasks[-1].setdefault(key[1], number)
    return tasks


def _expanded(key: str, path: str) -> Path:
    try:
        return expand_home(path)
    except ConfigError as error:
        raise _BadValueError(key, str(error).rstrip(".")) from None


def _hours(text: str) -> tuple[time, time]:
    cause = 'has to look like "08:00-20:00"'
    with contextlib.suppress(ValueError):
        if found := _HOURS.fullmatch(text):
            a, b, c, d = (int(number or 0) for number in found.groups())
            if c and (c, d) < (a, b) < (13, 0) and len(found[3]) == 1:
                cause = f"could end at {c:02}:{d:02} or at {c + 12}:{d:02}. Use the 24-hour clock"
            else:
                return time(a, b), time(0 if c == 24 else c, d)
    raise _BadValueError("active_hours", f"{text!r} {cause}")
