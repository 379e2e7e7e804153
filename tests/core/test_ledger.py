"""The ledger over the years: those of released versions open, and a large one is folded."""

import json
import shutil
import time
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.ledgers import fill
from demur.ledger.folding import USED_BYTES
from demur.ledger.period import Period
from demur.ledger.reading import read_only
from demur.ledger.report import read_report
from demur.ledger.store import Ledger
from demur.ledger.tally import Tally
from tests.harness import text_of, until

RELEASED = sorted(Path(__file__).parents[1].glob("ledgers/*.db"))
TABLES = ("runs", "requests", "timings", "lengths", "questions", "verdicts", "tasks")
ALWAYS = Period(None, None)


@pytest.mark.parametrize("released", RELEASED, ids=lambda path: path.stem)
def test_a_released_ledger_opens_whole(upstreamed, released):
    home = upstreamed
    shutil.copy(released, home.paths.ledger)
    before = {table: home.rows(table) for table in TABLES}
    assert all(before.values())
    report = home.run("report", "--period", "all", "--json").stdout  # before any daemon has it
    assert json.loads(report)["total"]["requests"] == len(before["requests"])

    home.start()
    for table, rows in before.items():
        after = [{column: row[column] for column in rows[0]} for row in home.rows(table)]
        assert after == rows
    assert home.run("report", "--period", "all", "--json").stdout == report
    assert len(home.api.get("/v1/runs")) == len(before["runs"])
    stopped = next(run for run in before["runs"] if run["stop_reason"] == "declined")
    assert "said no" in text_of(home.chat("Go on.", {"X-Demur-Run": stopped["id"]}))
    assert text_of(home.chat("Hi")) == "Done."


def used_bytes(path):
    with read_only(path) as db:
        return db.execute(USED_BYTES).fetchone()[0]


def test_a_ledger_over_its_size_folds_its_oldest_days_and_keeps_their_totals(upstreamed):
    path = upstreamed.paths.ledger
    fill(path, 6000, days=12)
    with closing(Ledger(path)) as ledger:
        for days in (11.9, 11.9, 0):
            verdict = {"kind": "stop", "reason": "no_progress", "enforced": True}
            ledger.put("verdicts", verdict | {"at": time.time() - days * 86400})
    scraped = Tally(path)
    report, totals, limit = read_report(path, ALWAYS), scraped.update(), used_bytes(path) * 2 // 3

    upstreamed.configure(f"[ledger]\nmax_size = {limit}")
    upstreamed.start()
    until(lambda: used_bytes(path) <= limit)
    assert used_bytes(path) > limit * 0.8
    folded = read_report(path, ALWAYS)
    assert folded.stops == report.stops
    for line, was in zip(folded.lines, report.lines, strict=True):
        assert line == (*was[:3], pytest.approx(was.usage))
    for tally in (scraped, Tally(path)):
        assert tally.update() == {name: pytest.approx(counts) for name, counts in totals.items()}


def test_the_last_days_are_never_folded(tmp_path):
    fill(path := tmp_path / "demur.db", 100, days=2)
    with closing(Ledger(path)) as ledger:
        assert not ledger.tidy(max_bytes=0)
        assert len(ledger.rows("requests")) == 100
