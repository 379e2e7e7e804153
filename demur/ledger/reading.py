"""A read-only view of the ledger, which needs no daemon and changes no file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from demur.errors import DemurError


@contextmanager
def read_only(path: Path) -> Iterator[sqlite3.Connection | None]:
    """One snapshot for all of its queries. None where nothing has been recorded yet."""
    if not path.exists():
        yield None
        return
    # With no write-ahead log nobody is writing, and a plain reader would leave a new log behind.
    in_use = Path(f"{path.resolve()}-wal").exists()
    address = f"{path.absolute().as_uri()}?{'mode=ro' if in_use else 'immutable=1'}"
    try:
        with closing(sqlite3.connect(address, uri=True, isolation_level=None)) as db:
            db.execute("begin")
            made = db.execute("select 1 from sqlite_master where name = 'requests'").fetchone()
            yield db if made else None
    except sqlite3.Error as error:
        raise DemurError(
            f"The ledger {path} cannot be read ({error}). "
            "If it is damaged, move it aside after `demur service stop`. demur starts a new one."
        ) from None
