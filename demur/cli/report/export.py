"""A report for other programs: JSON and CSV."""

import csv
from typing import IO, Any

from demur.ledger.report import Report, Usage
from demur.status import one_line

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def energy_cost(watt_hours: float, tariff: float | None) -> float | None:
    return None if tariff is None else watt_hours / 1000 * tariff


def as_object(report: Report, tariff: float | None) -> dict[str, Any]:
    first, last = (day and day.isoformat() for day in report.period)
    return {
        "period": {"first": first, "last": last},
        "tariff": tariff,
        "total": _fields(report.total(), tariff),
        **{
            f"{key}s": [
                {key: name} | _fields(usage, tariff) for name, usage in report.by(key).items()
            ]
            for key in ("day", "client", "model")
        },
        "stops": report.stops,
        "quotes": [quotes._asdict() for quotes in report.quotes],
    }


def write_csv(report: Report, tariff: float | None, out: IO[str]) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(["day", "client", "model", *_fields(Usage(), tariff)])
    for line in report.lines:
        figures = (value and round(value, 9) for value in _fields(line.usage, tariff).values())
        writer.writerow([line.day, _inert(line.client), _inert(line.model), *figures])


def _fields(usage: Usage, tariff: float | None) -> dict[str, Any]:
    return usage._asdict() | {
        "measured_cost": energy_cost(usage.measured_wh, tariff),
        "assumed_cost": energy_cost(usage.assumed_wh, tariff),
    }


def _inert(name: str) -> str:
    """A client names itself, and a spreadsheet runs a cell that starts like a formula."""
    name = one_line(name)
    return f"'{name}" if name.startswith(_FORMULA_STARTS) else name
