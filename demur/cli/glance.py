"""A look at the daemon that never starts it, and does not wait for one that hangs."""

import fcntl
import socket
from typing import Any

from demur.client import Connection, DaemonNotRunningError
from demur.errors import DemurError
from demur.paths import Paths

_PATIENCE_S = 5.0


class NoAnswerError(DemurError):
    pass


class Glance(Connection):
    def __init__(self, paths: Paths) -> None:
        super().__init__(paths, start=False)

    def status(self) -> dict[str, Any] | None:
        """None if no daemon is running."""
        try:
            status: dict[str, Any] = self.get("/v1/status")
        except DaemonNotRunningError:
            return None
        except TimeoutError:
            raise NoAnswerError(f"The daemon has not answered in {_PATIENCE_S:.0f} s.") from None
        return status

    def _connect(self) -> socket.socket:
        # Under systemd, merely connecting to the socket would start the service.
        if not _lock_is_held(self.paths):
            raise DaemonNotRunningError("The daemon is not running.")
        connection = super()._connect()
        connection.settimeout(_PATIENCE_S)
        return connection


def _lock_is_held(paths: Paths) -> bool:
    try:
        with paths.lock.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
