"""Writing to the ledger, and reading back what the forecaster learns from."""

import logging
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, get_args

import msgspec
from sqlite_utils import Database

from demur.errors import DemurError
from demur.forecast.cues import Cues
from demur.forecast.forecaster import DRAWS
from demur.forecast.length import Length
from demur.forecast.measures import Draw, Span, Stage, condensed
from demur.forecast.quote import Cost
from demur.guards.spend import Spend
from demur.ledger.migrations import migrations

_log = logging.getLogger(__name__)
Row = Mapping[str, object]
# How much is learned again after a restart, which the first quote waits for.
_SPANS = 150  # of each stage
_LENGTHS = 400
_TASKS = 60


class Lesson(NamedTuple):
    """What one request teaches about the model and device that it was quoted for."""

    spans: Sequence[Span]
    length: Length | None


class Ledger:
    """A write that fails is logged and skipped: a full disk must not cost anyone their reply."""

    def __init__(self, path: Path) -> None:
        try:
            path.touch(mode=0o600)
            self._db = Database(path, execute_plugins=False)
            self._db.enable_wal()
            self._db.execute("pragma synchronous = normal")  # with WAL, safe against corruption
            self._db.execute("pragma busy_timeout = 250")  # writes are made on the event loop
            migrations.apply(self._db)
        except (OSError, sqlite3.Error) as error:
            raise DemurError(
                f"The ledger {path} cannot be opened ({error}). "
                "If it is damaged, move it aside and demur will start a new one."
            ) from None
        with self._writing():
            self._db.execute("update requests set outcome = 'interrupted' where outcome is null")

    def open_request(self, run: Row, request: Row) -> int | None:
        with self._writing():
            self._put("runs", run)
            return self._put("requests", request)
        return None

    def close_request(
        self,
        request: int | None,
        run: Row,
        outcome: str,
        cost: Cost,
        lesson: Lesson | None = None,
        profile: str | None = None,
    ) -> None:
        """`profile` is where it really ran, which may not be where it was quoted for."""
        with self._writing():
            self._put("runs", run)
            self._db.execute(
                "update requests set ended_at = :now, outcome = :outcome, engine_s = :seconds, "
                "prompt_tokens = :prompt_tokens, cached_tokens = :cached_tokens, "
                "reply_tokens = :reply_tokens, money = :money, profile = :profile, "
                "watt_hours = :watt_hours, power_source = :power_source where id = :id",
                {"id": request, "now": time.time(), "outcome": outcome, "profile": profile}
                | msgspec.structs.asdict(cost),
            )
            if lesson:
                self._keep(request, lesson)

    def put(self, table: str, row: Row) -> None:
        with self._writing():
            self._put(table, row)

    def rows(self, table: str) -> list[dict[str, Any]]:
        return list(self._db.table(table).rows)

    def task_seconds(self, profile: str, client: str, size: str) -> list[float]:
        """The engine time of a client's latest runs of one size that ended well."""
        query = f"""
            select spent_s from runs where client = ? and size = ? and ending is not null
            and spent_s > 0 and exists (select 1 from requests where run = runs.id and +profile = ?)
            order by started_at desc limit {_TASKS}
        """
        return [seconds for (seconds,) in self._db.execute(query, [client, size, profile])]

    def spent_since(self, since: float) -> Spend:
        return self._spent("started_at >= ?", since)

    def run(self, run_id: str) -> tuple[dict[str, Any], Spend] | None:
        row = next(self._db.query("select * from runs where id = ?", [run_id]), None)
        return (row, self._spent("run = ?", run_id)) if row else None

    def kept_questions(self, since: float) -> list[dict[str, Any]]:
        """Those that were to outlast the daemon, and are still unanswered."""
        query = """
            select questions.*, runs.task from questions join runs on runs.id = questions.run
            where subject is not null and answer is null and asked_at >= ?
        """
        return list(self._db.query(query, [since]))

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
        return list(self._db.query(query, {"session": session, "limit": limit}))

    def measurements(self, profile: str) -> Iterator[Span | Draw | Length]:
        """The latest measurements of one model on one device, oldest first within each kind."""

        def latest(count: int, columns: str, table: str, where: str = "true") -> list[sqlite3.Row]:
            query = f"select {columns} from {table} where profile = ? and {where} order by id desc"
            return self._db.execute(f"{query} limit {count}", [profile]).fetchall()[::-1]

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
        self._db.close()

    def _keep(self, request: int | None, lesson: Lesson) -> None:
        found = self._db.execute("select profile from requests where id = ?", [request]).fetchone()
        if found is None:  # its row could not be written
            return
        source = {"request": request, "profile": found[0]}
        for span in condensed(lesson.spans):
            self._put("timings", source | msgspec.structs.asdict(span))
        if length := lesson.length:
            cues = msgspec.json.encode(length.cues).decode()
            self._put(
                "lengths", source | {"cues": cues, "tokens": length.tokens, "cut": length.cut}
            )

    def _spent(self, where: str, value: object) -> Spend:
        query = (
            "select total(prompt_tokens - cached_tokens + reply_tokens), total(engine_s), "
            f"total(watt_hours), total(money) from requests where {where}"
        )
        return Spend(*self._db.execute(query, [value]).fetchone())

    def _put(self, table: str, row: Row) -> int | None:
        # `Table.insert` looks the schema up on every call, which would delay each first token.
        columns, values = ", ".join(row), ", ".join(f":{column}" for column in row)
        query = f"insert or replace into {table} ({columns}) values ({values})"
        return self._db.execute(query, dict(row)).lastrowid

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._db.atomic():
                yield
        except sqlite3.OperationalError as error:
            _log.error("The ledger was not written: %s", error)
