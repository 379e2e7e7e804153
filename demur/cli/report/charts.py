"""A report for a person: tables with bars, in plain text."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size

from demur.cli.report.export import energy_cost
from demur.ledger.period import Period
from demur.ledger.report import Quotes, Report, Usage
from demur.status import one_line
from demur.units import format_duration, format_energy

_EIGHTHS = " ▏▎▍▌▋▊▉"
_NAME_CELLS = 20
_BAR_CELLS = 40
_LEAST_MONEY = 0.005  # less would be printed as none

Row = Sequence[str]


def charts(report: Report, tariff: float | None, width: int) -> Iterator[str]:
    total = report.total()
    if not total.requests and not report.stops:
        yield f"{_title(report.period)}: nothing was recorded."
        return
    requests = _count(total.requests, "request")
    yield f"{_title(report.period)}: {requests}, {format_duration(total.seconds)}"
    yield from _summary(total, tariff)
    for key in ("day", "client", "model"):
        if groups := report.by(key):
            heading = [key.title(), "Requests", "Time", "Measured", "Assumed"]
            rows = [(_row(name, usage, tariff), usage.seconds) for name, usage in groups.items()]
            yield from _table(heading + ["Cost"] * (tariff is not None), rows, width)
    if report.stops:
        stops = [([reason, f"{runs:,}"], runs) for reason, runs in report.stops.items()]
        yield from _table(["Stopped for", "Runs"], stops, width)
    for quotes in report.quotes:
        yield from _quotes(quotes, width)


def _title(period: Period) -> str:
    first, last = period
    if first and last:
        return str(first) if first == last else f"{first} to {last}"
    return f"Since {first}" if first else f"Up to {last}" if last else "All time"


def _summary(total: Usage, tariff: float | None) -> Iterator[str]:
    for source, watt_hours in (("Measured", total.measured_wh), ("Assumed", total.assumed_wh)):
        if watt_hours:
            cost = energy_cost(watt_hours, tariff)
            priced = "" if cost is None else f", costing {_money(cost)} at {tariff:g} a kWh"
            yield f"{source} energy: {_energy(watt_hours)}{priced}"
    if total.unmetered_requests:
        yield f"Energy unknown: {_count(total.unmetered_requests, 'request')}"
    if total.token_cost is not None:
        yield f"Tokens, at your [prices]: {_money(total.token_cost)}"
    if tariff is None:
        yield "For the cost of the energy, set `tariff` in the config."
    elif total.assumed_wh:
        yield "A cost marked ~ includes assumed energy."


def _row(name: str, usage: Usage, tariff: float | None) -> Row:
    name = one_line(name) or "unnamed"
    if cell_len(name) > _NAME_CELLS:  # a model may be a path, which its end tells apart
        name = "…" + set_cell_size(name[::-1], _NAME_CELLS - 1)[::-1]
    row = [name, f"{usage.requests:,}", format_duration(usage.seconds)]
    row += _energy(usage.measured_wh), _energy(usage.assumed_wh)
    if (cost := energy_cost(usage.measured_wh + usage.assumed_wh, tariff)) is not None:
        mark = "~" if usage.assumed_wh and cost >= _LEAST_MONEY else ""
        row.append(mark + _money(cost) if usage.measured_wh or usage.assumed_wh else "-")
    return row


def _quotes(quotes: Quotes, width: int) -> Iterator[str]:
    sides = {
        "Quicker than the range": quotes.under,
        "Within the range": quotes.within,
        "Slower than the range": quotes.over,
    }
    rows = [([side, f"{n:,}", f"{n / quotes.replies:.0%}"], n) for side, n in sides.items()]
    yield from _table([f"Quotes, speed {quotes.time_source}", "Replies", "Share"], rows, width)
    yield f"The median reply took {quotes.median_ratio:.2f} times its typical figure."


def _table(heading: Row, rows: Sequence[tuple[Row, float]], width: int) -> Iterator[str]:
    """Each row has a bar for its amount, in the room that the columns leave."""
    columns = zip(heading, *(row for row, _ in rows), strict=True)
    sizes = [max(map(cell_len, column)) for column in columns]
    room = max(min(width - sum(sizes) - 2 * len(sizes), _BAR_CELLS), 0)
    largest = max(amount for _, amount in rows) or 1
    yield ""
    for (name, *figures), amount in ((heading, 0), *rows):
        cells = [figure.rjust(size) for figure, size in zip(figures, sizes[1:], strict=True)]
        whole, part = divmod(round(8 * room * amount / largest), 8)
        bar = "█" * whole + _EIGHTHS[part]
        yield "  ".join([set_cell_size(name, sizes[0]), *cells, bar]).rstrip()


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _energy(watt_hours: float) -> str:
    if watt_hours >= 1000:
        return f"{watt_hours / 1000:,.1f} kWh"
    return format_energy(watt_hours) if watt_hours else "-"


def _money(amount: float) -> str:
    return "<0.01" if 0 < amount < _LEAST_MONEY else f"{amount:,.2f}"
