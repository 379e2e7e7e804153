"""What the ledger adds up to over a period, with measured and assumed energy kept apart."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from demur.ledger.period import Period
from demur.ledger.reading import read_only

Bounds = tuple[float, float]
_WITHIN = "started_at >= ? and started_at < ?"


class Usage(NamedTuple):
    requests: int = 0
    seconds: float = 0.0
    prompt_tokens: int = 0
    reply_tokens: int = 0
    measured_wh: float = 0.0
    assumed_wh: float = 0.0
    unmetered_requests: int = 0  # their energy is unknown, which is not the same as none
    token_cost: float | None = None  # at `[prices]`; None where no model had a price


class Line(NamedTuple):
    day: str
    client: str
    model: str
    usage: Usage


class Quotes(NamedTuple):
    """How the replies that ran to their end compare with their first quote."""

    time_source: str
    replies: int
    under: int
    within: int
    over: int
    median_ratio: float  # of the time taken to the typical figure


class Report(NamedTuple):
    period: Period
    lines: list[Line]
    stops: dict[str, int]  # runs, by reason, the commonest first
    quotes: list[Quotes]

    def total(self) -> Usage:
        return _sum(line.usage for line in self.lines)

    def by(self, key: Literal["day", "client", "model"]) -> dict[str, Usage]:
        """Days in their order, and the rest with the longest time first."""
        groups = defaultdict(list)
        for line in self.lines:
            groups[getattr(line, key)].append(line.usage)
        sums = [(name, _sum(usages)) for name, usages in groups.items()]
        return dict(sums if key == "day" else sorted(sums, key=lambda pair: -pair[1].seconds))


class Stop(NamedTuple):
    run: str
    started_at: float
    client: str
    reason: str
    task: str


def read_report(ledger: Path, period: Period) -> Report:
    with read_only(ledger) as db:
        if db is None:
            return Report(period, [], {}, [])
        bounds = period.bounds()
        return Report(period, _lines(db, bounds), _stops(db, bounds), _quotes(db, bounds))


def recent_stops(ledger: Path, since: float, limit: int) -> list[Stop]:
    """The newest run first."""
    query = """
        select id, started_at, client, stop_reason, task from runs
        where started_at >= ? and stop_reason is not null order by started_at desc limit ?
    """
    with read_only(ledger) as db:
        return [Stop(*row) for row in db.execute(query, [since, limit])] if db else []


def _folds(db: sqlite3.Connection) -> bool:
    """False for a ledger that no daemon has opened since before its days could be folded."""
    return bool(db.execute("select 1 from sqlite_master where name = 'folded_stops'").fetchone())


def _lines(db: sqlite3.Connection, bounds: Bounds) -> list[Line]:
    count = "sum(ifnull(folded, 1))" if _folds(db) else "count(*)"
    query = f"""
        select date(started_at, 'unixepoch', 'localtime'), ifnull(client, ''), ifnull(model, ''),
            {count}, total(engine_s), ifnull(sum(prompt_tokens), 0), ifnull(sum(reply_tokens), 0),
            total(watt_hours) filter (where power_source = 'measured'),
            total(watt_hours) filter (where power_source is not 'measured'),
            ifnull({count} filter (
                where watt_hours is null and (engine_s > 0 or outcome = 'interrupted')
            ), 0),
            sum(money)
        from requests where {_WITHIN} group by 1, 2, 3 order by 1, 2, 3
    """
    rows = db.execute(query, bounds)
    return [Line(day, client, model, Usage(*usage)) for day, client, model, *usage in rows]


def _stops(db: sqlite3.Connection, bounds: Bounds) -> dict[str, int]:
    folded = "union all select started_at, stop_reason, runs from folded_stops" * _folds(db)
    query = f"""
        select stop_reason, sum(runs) from (
            select started_at, stop_reason, 1 as runs from runs {folded}
        ) where {_WITHIN} and stop_reason is not null group by 1 order by 2 desc, 1
    """
    return dict(db.execute(query, bounds).fetchall())


def _quotes(db: sqlite3.Connection, bounds: Bounds) -> list[Quotes]:
    # A reply that was stopped or cancelled says nothing about its quote.
    query = f"""
        select engine_s / quote_typical_s, (engine_s > quote_high_s) - (engine_s < quote_low_s)
        from requests where {_WITHIN} and quote_time_source = ? and quote_typical_s > 0
        and engine_s > 0 and outcome in ('stop', 'tool_calls', 'length')
    """
    found = []
    for source in ("measured", "assumed"):
        if rows := db.execute(query, [*bounds, source]).fetchall():
            ratios, sides = sorted(row[0] for row in rows), [row[1] for row in rows]
            median = (ratios[(len(rows) - 1) // 2] + ratios[len(rows) // 2]) / 2
            under, within, over = (sides.count(side) for side in (-1, 0, 1))
            found.append(Quotes(source, len(rows), under, within, over, median))
    return found


def _sum(usages: Iterable[Usage]) -> Usage:
    known = ([v for v in column if v is not None] for column in zip(*usages, strict=True))
    return Usage._make(sums) if (sums := [sum(v) if v else None for v in known]) else Usage()
