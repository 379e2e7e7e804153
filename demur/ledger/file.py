"""The ledger's file, kept usable through a full disk and through damage.

A write that cannot be made now waits in memory, in order, so that it costs nobody their reply. A
file that turns out to be damaged is set aside, and what can be read of it goes into a new one.
"""

import logging
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

from sqlite_utils import Database

from demur.errors import DemurError
from demur.ledger.migrations import migrations

_log = logging.getLogger(__name__)
Change = Callable[[Database], object]
Values = Sequence[object] | Mapping[str, object]

_MAX_WAITING = 20_000
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
_PASSING = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_READONLY")


class LedgerFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._waiting: deque[Change] = deque(maxlen=_MAX_WAITING)
        try:
            try:
                self._open()
            except sqlite3.Error as error:
                # A plain error here is a header or a schema that is not as demur left it.
                if not _is(error, (*_DAMAGE, "SQLITE_ERROR")):
                    raise
                self._replace(error)
        except (OSError, sqlite3.Error) as error:
            raise DemurError(
                f"The ledger {path} cannot be opened ({error}). "
                "Check that its disk has room, and that the file is yours to write."
            ) from None

    @property
    def behind(self) -> bool:
        return bool(self._waiting)

    def read(self, query: str, values: Values = ()) -> list[sqlite3.Row]:
        try:
            return self._rows(query, values)
        except sqlite3.Error as error:
            if not _is(error, _DAMAGE):
                raise
            self._replace(error)
            return self._rows(query, values)

    def write(self, change: Change) -> None:
        """`change` is one transaction. It may be made later, so it must not look at live state."""
        self._waiting.append(change)
        self.catch_up()

    def catch_up(self) -> None:
        while self._waiting:
            try:
                self._make(self._waiting[0])
            except Exception as error:  # any that stayed at the head would block all the rest
                if isinstance(error, OSError) or _is(error, _PASSING):
                    self._complain(error)
                    return
                _log.error("A change to the ledger was refused: %s", error)
            self._waiting.popleft()
            self._complained = False

    def close(self) -> None:
        self.catch_up()
        if self._waiting:
            _log.error("%d changes never reached the ledger.", len(self._waiting))
        self._db.close()

    def _make(self, change: Change) -> None:
        try:
            with self._db.atomic():
                change(self._db)
        except sqlite3.Error as error:
            if not _is(error, _DAMAGE):
                raise
            self._replace(error)
            with self._db.atomic():
                change(self._db)

    def _rows(self, query: str, values: Values) -> list[sqlite3.Row]:
        cursor = self._db.conn.cursor()
        cursor.row_factory = sqlite3.Row
        rows: list[sqlite3.Row] = cursor.execute(query, values).fetchall()
        return rows

    def _complain(self, error: Exception) -> None:
        if not self._complained:
            _log.error("The ledger cannot be written (%s). Its changes wait in memory.", error)
        self._complained = True

    def _open(self) -> None:
        self._complained = False
        self._path.touch(mode=0o600)
        self._db = Database(self._path, execute_plugins=False)
        self._db.enable_wal()
        self._db.execute("pragma synchronous = normal")  # with WAL, safe against corruption
        migrations.apply(self._db)
        self._db.execute("pragma busy_timeout = 20")  # from here on, the event loop would wait

    def _replace(self, error: sqlite3.Error) -> None:
        aside = Path(f"{self._path}.damaged-{time.time_ns()}")
        # Before the connection is closed, which would fold the log into the damaged file.
        for suffix in ("-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                Path(f"{self._path}{suffix}").rename(f"{aside}{suffix}")
        self._db.close()
        self._open()
        saved = _salvage(aside, self._db)
        _log.error(
            "The ledger was damaged (%s), and is now %s. %d rows were saved.", error, aside, saved
        )


def set_aside(ledger: Path) -> list[Path]:
    """The damaged files that this ledger has replaced."""
    return sorted(ledger.parent.glob(f"{ledger.name}.damaged-*[0-9]"))


def _salvage(damaged: Path, db: Database) -> int:
    """Each table is read from both ends, up to the damage."""
    before = db.conn.total_changes
    address = f"{damaged.absolute().as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, uri=True)) as old, db.atomic():
        old.text_factory = lambda data: data.decode(errors="replace")
        old.execute("pragma writable_schema = on")  # or a file that was cut short is refused whole
        for table in db.table_names():
            for order in ("asc", "desc") if not table.startswith("_") else ():
                with suppress(sqlite3.Error, UnicodeDecodeError):
                    rows = old.execute(f"select * from {table} order by rowid {order}")
                    columns = ", ".join(column[0] for column in rows.description)
                    places = ", ".join("?" * len(rows.description))
                    insert = f"insert or ignore into {table} ({columns}) values ({places})"
                    db.conn.executemany(insert, rows)
                    break
    return int(db.conn.total_changes - before)


def _is(error: Exception, kinds: tuple[str, ...]) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(kinds)
