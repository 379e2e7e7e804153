import csv
import json
import sqlite3
import time
from contextlib import closing
from datetime import date, datetime

import pytest
from rich.cells import cell_len
from typer.testing import CliRunner

from demur.cli import make_app
from demur.errors import DemurError
from demur.ledger.period import Period, parse_period
from demur.ledger.store import Ledger
from demur.paths import Paths

TODAY = date(2026, 3, 14)
REQUEST = {
    "client": "codex",
    "model": "qwen",
    "outcome": "stop",
    "engine_s": 60,
    "watt_hours": 500,
    "power_source": "measured",
    "quote_low_s": 30,
    "quote_typical_s": 60,
    "quote_high_s": 120,
    "quote_time_source": "measured",
}


@pytest.fixture
def paths(tmp_path, monkeypatch):
    """In a zone whose clocks went forward on 2026-03-29, and a folder with a URI's marks in it."""
    (folder := tmp_path / "a?b#c%41").mkdir()
    with monkeypatch.context() as patch:
        patch.setenv("DEMUR_HOME", str(folder))
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        patch.setenv("COLUMNS", "80")
        time.tzset()
        yield Paths.under(folder)
    time.tzset()


def record(paths, *rows, table="requests"):
    with closing(Ledger(paths.ledger)) as ledger:
        for row in rows:
            row = (REQUEST if table == "requests" else {}) | row
            at = datetime.fromisoformat(row.pop("at", "2026-03-14 12:00")).timestamp()
            ledger.put(table, row | {"started_at": at})


def report(*options, period="all"):
    arguments = ["report", "--period", period, *options]
    return CliRunner().invoke(make_app(["report"]), arguments, catch_exceptions=False)


def as_json(period="all"):
    return json.loads(report("--json", period=period).stdout)


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("today", "2026-03-14", "2026-03-14"),
        ("yesterday", "2026-03-13", "2026-03-13"),
        ("7d", "2026-03-08", "2026-03-14"),
        ("month", "2026-03-01", "2026-03-14"),
        ("2024-02", "2024-02-01", "2024-02-29"),
        ("2026-01..2026-02-03", "2026-01-01", "2026-02-03"),
        ("2026-01-05..", "2026-01-05", None),
        ("all", None, None),
    ],
)
def test_a_period_is_whole_days(text, first, last):
    assert parse_period(text, TODAY) == Period(
        *(d and date.fromisoformat(d) for d in (first, last))
    )


@pytest.mark.parametrize(
    "text", ["", "0d", "soon", "2026-13", "today..yesterday", "9" * 30 + "d", "9999-12-31"]
)
def test_what_is_no_period_is_a_usage_error(paths, text):
    assert report(period=text).exit_code == 2


def test_measured_assumed_and_unknown_energy_are_kept_apart(paths):
    paths.config.write_text("tariff = 0.4")
    remote = {"model": "paid", "watt_hours": None, "power_source": None, "money": 1.5}
    record(paths, {}, {"power_source": "assumed", "watt_hours": 250}, remote)
    total = as_json()["total"]
    assert (total["measured_wh"], total["assumed_wh"], total["unmetered_requests"]) == (500, 250, 1)
    assert (total["measured_cost"], total["assumed_cost"], total["token_cost"]) == (0.2, 0.1, 1.5)
    text = report().stdout
    assert "Measured energy: 500 Wh, costing 0.20" in text
    assert "~0.30" in text


def test_without_a_tariff_the_cost_is_unknown_and_not_zero(paths):
    record(paths, {})
    total = as_json()["total"]
    assert total["measured_cost"] is total["token_cost"] is None
    assert "set `tariff`" in report().stdout


def test_days_are_local_even_when_the_clocks_change(paths):
    times = "28 23:59", "29 00:01", "29 23:59", "30 00:01"
    record(paths, *({"at": f"2026-03-{at}"} for at in times))
    assert [(d["day"][-2:], d["requests"]) for d in as_json()["days"]] == [
        ("28", 1),
        ("29", 2),
        ("30", 1),
    ]
    assert as_json("2026-03-29")["total"]["requests"] == 2


def test_clients_and_models_are_listed_by_time_and_stops_by_count(paths):
    record(paths, {}, {}, {"client": "aider", "model": "big", "engine_s": 500})
    reasons = enumerate(("declined", "no_progress", None, "no_progress"))
    record(paths, *({"id": n, "stop_reason": reason} for n, reason in reasons), table="runs")
    found = as_json()
    assert [(c["client"], c["seconds"]) for c in found["clients"]] == [
        ("aider", 500),
        ("codex", 120),
    ]
    assert [m["model"] for m in found["models"]] == ["big", "qwen"]
    assert list(found["stops"].items()) == [("no_progress", 2), ("declined", 1)]


def test_quotes_are_held_only_against_replies_that_ran_to_their_end(paths):
    record(paths, *({"engine_s": s} for s in (15, 60, 120, 240)), {"outcome": "cancelled"})
    sides = {"under": 1, "within": 2, "over": 1}
    assert as_json()["quotes"] == [
        {"time_source": "measured", "replies": 4, "median_ratio": 1.5} | sides
    ]


def test_names_stay_text_in_a_spreadsheet_and_on_the_terminal(paths):
    names = "=1+1", "\t@SUM(A1)", 'a,"b"\nc', "[red]\x1b[2J", "模型" * 30
    record(paths, *({"client": name} for name in names))
    rows = csv.DictReader(report("--csv").stdout.splitlines())
    written = {"'=1+1", "'@SUM(A1)", 'a,"b" c', r"[red]\x1b[2J", names[-1]}
    assert {row["client"] for row in rows} == written
    assert r"[red]\x1b[2J" in (text := report().stdout)
    assert max(map(cell_len, text.splitlines())) <= 80
    assert {client["client"] for client in as_json()["clients"]} == set(names)


def test_it_creates_and_changes_no_file(paths):
    assert "nothing was recorded" in report().stdout
    assert not list(paths.state_dir.iterdir())
    record(paths, {"outcome": None})
    before = {path: path.read_bytes() for path in paths.state_dir.iterdir()}
    assert as_json()["total"]["requests"] == 1
    assert {path: path.read_bytes() for path in paths.state_dir.iterdir()} == before


def test_it_reads_while_the_ledger_is_being_written(paths):
    record(paths, {})
    with closing(sqlite3.connect(paths.ledger, isolation_level=None)) as writer:
        writer.execute("insert into requests (started_at) values (0)")
        writer.execute("begin immediate")
        writer.execute("delete from requests")
        assert as_json()["total"]["requests"] == 2


def test_a_damaged_ledger_is_named_with_its_cure(paths):
    paths.ledger.write_bytes(b"not a database" * 100)
    with pytest.raises(DemurError, match="move it aside"):
        report()
