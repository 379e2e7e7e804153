"""The ledger's running totals. Each update reads only what is new, however long the ledger is."""

import sqlite3
import threading
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from demur.ledger.reading import read_only

Totals = dict[str, dict[tuple[str, ...], float]]  # by measure, then by its labels


class _Mark(NamedTuple):
    """How far the counting has got."""

    request: int = 0
    still_open: str = "[]"  # the ids up to `request` that had no outcome yet, as JSON
    verdict: int = 0


_UNCOUNTED = """
    select * from requests where id > :request
    union all select * from requests where id in (select value from json_each(:still_open))
"""


class Tally:
    def __init__(self, ledger: Path) -> None:
        self._ledger = ledger
        self._lock = threading.Lock()
        self._mark = _Mark()
        self._totals: defaultdict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)

    def update(self) -> Totals:
        with self._lock, read_only(self._ledger) as db:
            if db is not None:
                # All is read before anything is added, so a failure counts nothing twice.
                requests, verdicts, self._mark = self._read(db)
                self._add(requests, verdicts)
            return {measure: dict(counts) for measure, counts in self._totals.items()}

    def _read(self, db: sqlite3.Connection) -> tuple[list[Any], list[Any], _Mark]:
        requests = f"""
            select ifnull(model, ''), outcome, power_source, sum(ifnull(folded, 1)),
                total(engine_s), total(watt_hours),
                total(prompt_tokens), total(cached_tokens), total(reply_tokens)
            from ({_UNCOUNTED}) where outcome is not null group by 1, 2, 3
        """
        verdicts = """
            select kind, reason, sum(ifnull(folded, 1)) from verdicts
            where id > :verdict and enforced group by 1, 2
        """
        reached = """
            select (select ifnull(max(id), 0) from requests),
                (select json_group_array(id) from requests where outcome is null),
                (select ifnull(max(id), 0) from verdicts)
        """
        mark = self._mark._asdict()
        return (
            db.execute(requests, mark).fetchall(),
            db.execute(verdicts, mark).fetchall(),
            _Mark(*db.execute(reached).fetchone()),
        )

    def _add(self, requests: list[Any], verdicts: list[Any]) -> None:
        totals = self._totals
        for model, outcome, source, count, seconds, watt_hours, *tokens in requests:
            totals["requests"][model, outcome] += count
            totals["engine_seconds"][(model,)] += seconds
            if source:
                totals["energy_joules"][model, source] += watt_hours * 3600
            for kind, number in zip(("prompt", "cached", "reply"), tokens, strict=True):
                totals["tokens"][model, kind] += number
        for kind, reason, count in verdicts:
            totals["verdicts"][kind, reason] += count
