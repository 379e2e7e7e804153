"""Writing to the ledger, and reading back what outlasts the daemon."""

import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from sqlite3 import Row as Found
from typing import Any, Literal, NamedTuple, get_args

import msgspec
from sqlite_utils import Database

from demur.forecast.cues import Cues
from demur.forecast.forecaster import DRAWS
from demur.forecast.length import Length
from demur.forecast.measures import Draw, Span, Stage, condensed
from demur.forecast.quote import Cost
from demur.guards.spend import Spend
from demur.ledger import folding
from demur.ledger.file import LedgerFile
from demur.ledger.period import Period

Row = Mapping[str, object]
RunKey = Literal["id", "session", "last_call"]
# How much is learned again after a restart, which the first quote waits for.
_SPANS = 150  # of each stage
_LENGTHS = 400
_TASKS = 60


class Lesson(NamedTuple):
    """What one request teaches about the model and device that it ran on."""

    profile: str
    spans: Sequence[Span]
    length: Length | None


class Ledger:
    def __init__(self, path: Path) -> None:
        self._file = LedgerFile(path)
        self._file.write(_close_what_was_open)
        # Given out here, since a row may have to wait for the disk.
        [(last,)] = self._file.read("select ifnull(max(id), 0) from requests")
        self._request_ids = itertools.count(int(last) + 1)

    def open_request(self, run: Row, request: Row) -> int:
        number = next(self._request_ids)
        self._file.write(lambda db: _put(db, runs=[run], requests=[{"id": number, **request}]))
        return number

    def save_progress(self, request: int, run: Row, cost: Cost) -> None:
        """What an open request has spent so far, which stands if the daemon is killed."""
        if not self._file.behind:
            self._file.write(lambda db: _charge(db, request, run, cost))

    def close_request(
        self, request: int, run: Row, outcome: str, cost: Cost, lesson: Lesson | None = None
    ) -> None:
        ending = {"id": request, "now": time.time(), "outcome": outcome}

        def close(db: Database) -> None:
            _charge(db, request, run, cost)
            db.execute(
                "update requests set ended_at = :now, outcome = :outcome, profile = :profile "
                "where id = :id",
                ending | {"profile": lesson and lesson.profile},
            )
            if lesson:
                _keep(db, request, lesson)

        self._file.write(close)

    def put(self, table: str, row: Row) -> None:
        self._file.write(lambda db: _put(db, **{table: [row]}))

    def catch_up(self) -> None:
        """Write what has had to wait, if it can be written now."""
        self._file.catch_up()

    def tidy(self, max_bytes: int) -> bool:
        """Write what is waiting, and fold one day if the ledger is too large. True if it did."""
        self._file.catch_up()
        if self._file.behind or self._file.read(folding.USED_BYTES)[0][0] <= max_bytes:
            return False
        [(oldest,)] = self._file.read(folding.OLDEST)
        if oldest is None or (before := folding.end_of_foldable_day(oldest)) is None:
            return False
        self._file.write(lambda db: folding.fold(db, before))
        return bool(self._file.read(folding.OLDEST)[0][0] != oldest)

    def rows(self, table: str) -> list[dict[str, Any]]:
        return list(map(dict, self._file.read(f"select * from {table}")))

    def task_seconds(self, profile: str, client: str, size: str) -> list[float]:
        """The engine time of a client's latest runs of one size that ended well."""
        query = f"""
            select spent_s from runs where client = ? and size = ? and ending is not null
            and spent_s > 0 and exists (select 1 from requests where run = runs.id and +profile = ?)
            order by started_at desc limit {_TASKS}
        """
        return [seconds for (seconds,) in self._file.read(query, [client, size, profile])]

    def spent_on(self, day: date) -> Spend:
        return self._spent("started_at >= ? and started_at < ?", *Period(day, day).bounds())

    def run(self, key: RunKey, value: str) -> tuple[dict[str, Any], Spend] | None:
        """The latest run with this id, session or last tool call, and what it has spent.

        Its `called_at` is when its last request ended, if that was with tool calls.
        """
        query = f"""
            select *, (
                select iif(outcome = 'tool_calls', ended_at, null) from requests
                where run = runs.id order by id desc limit 1
            ) as called_at
            from runs where {key} = ? order by started_at desc limit 1
        """
        for row in self._file.read(query, [value]):
            return dict(row), self._spent("run = ?", row["id"])
        return None

    def kept_questions(self, since: float) -> list[dict[str, Any]]:
        """Those that were to outlast the daemon, and are still unanswered."""
        query = """
            select questions.*, runs.task from questions join runs on runs.id = questions.run
            where subject is not null and answer is null and asked_at >= ?
        """
        return list(map(dict, self._file.read(query, [since])))

    def runs(self, limit: int, session: str | None = None) -> list[dict[str, Any]]:
        """The latest runs, oldest first, each with what it cost. `session` is a prefix."""
        query = """
            select runs.*, count(requests.id) as requests, total(engine_s) as engine_s,
                sum(watt_hours) as watt_hours, min(power_source) as power_source,
                cast(total(reply_tokens) as integer) as reply_tokens, sum(money) as money
            from (
                select * from runs where :session is null or instr(session, :session) = 1
                order by started_at desc limit :limit
            ) as runs left join requests on requests.run = runs.id
            group by runs.id order by runs.started_at
        """
        return list(map(dict, self._file.read(query, {"session": session, "limit": limit})))

    def measurements(self, profile: str) -> Iterator[Span | Draw | Length]:
        """The latest measurements of one model on one device, oldest first within each kind."""

        def latest(count: int, columns: str, table: str, where: str = "true") -> list[Found]:
            query = f"select {columns} from {table} where profile = ? and {where} order by id desc"
            return self._file.read(f"{query} limit {count}", [profile])[::-1]

        for stage in get_args(Stage):
            where = f"stage = '{stage}'"
            for row in latest(_SPANS, "stage, seconds, tokens, depth", "timings", where):
                yield Span(*row)
        draws = "engine_s, watt_hours * 3600, power_source"
        for row in latest(DRAWS, draws, "requests", "engine_s > 0"):
            yield Draw(*row)
        for cues, tokens, cut in latest(_LENGTHS, "cues, tokens, cut", "lengths"):
            with suppress(msgspec.DecodeError):  # another version's
                yield Length(msgspec.json.decode(cues, type=Cues), tokens, bool(cut))

    def close(self) -> None:
        self._file.close()

    def _spent(self, where: str, *values: object) -> Spend:
        # A request of the gateway's that never reached the model has not read its prompt.
        query = f"""
            select total(prompt_tokens - cached_tokens + reply_tokens)
                filter (where engine_s > 0 or profile is null),
                total(engine_s), total(watt_hours), total(money)
            from requests where {where}
        """
        return Spend(*self._file.read(query, values)[0])


def _close_what_was_open(db: Database) -> None:
    """The daemon before this one left these. Only an unattended run's question is put again."""
    # A run of the guard API, whose requests have no profile, may end well with a call unreported.
    db.execute("""
        update runs set stop_reason = 'interrupted', ending = null
        where stop_reason is null and id in (
            select run from requests where outcome is null
            union select run from questions where answer is null and subject is null
        ) and (ending is null or id in (
            select run from requests where outcome is null and +profile is not null
        ))
    """)
    db.execute("update requests set outcome = 'interrupted' where outcome is null")
    db.execute("update questions set answer = 'withdrawn' where answer is null and subject is null")


def _charge(db: Database, request: int, run: Row, cost: Cost) -> None:
    _put(db, runs=[run])
    db.execute(
        "update requests set engine_s = :seconds, prompt_tokens = :prompt_tokens, "
        "cached_tokens = :cached_tokens, reply_tokens = :reply_tokens, money = :money, "
        "watt_hours = :watt_hours, power_source = :power_source where id = :id",
        {"id": request} | msgspec.structs.asdict(cost),
    )


def _keep(db: Database, request: int, lesson: Lesson) -> None:
    source = {"request": request, "profile": lesson.profile}
    _put(db, timings=[source | msgspec.structs.asdict(span) for span in condensed(lesson.spans)])
    if length := lesson.length:
        cues = msgspec.json.encode(length.cues).decode()
        _put(db, lengths=[source | {"cues": cues, "tokens": length.tokens, "cut": length.cut}])


def _put(db: Database, **tables: Sequence[Row]) -> None:
    # `Table.insert` looks the schema up on every call, which would delay each first token.
    for table, rows in tables.items():
        for row in rows:
            columns, values = ", ".join(row), ", ".join(f":{column}" for column in row)
            db.execute(f"insert or replace into {table} ({columns}) values ({values})", dict(row))
