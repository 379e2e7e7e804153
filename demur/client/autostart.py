"""Starts the daemon for a command that found none."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable

from demur.errors import AlreadyRunningError, DemurError
from demur.paths import Paths, make_private

_START_S = 60.0
_POLL_S = 0.01
_MAX_LOG_BYTES = 2**20


def start_daemon(paths: Paths, connect: Callable[[], socket.socket | None]) -> socket.socket:
    make_private(paths.state_dir)
    if paths.log.exists() and paths.log.stat().st_size > _MAX_LOG_BYTES:
        paths.log.replace(paths.log.with_suffix(".log.1"))
    paths.log.touch(mode=0o600)
    deadline = time.monotonic() + _START_S
    with paths.log.open("a+", errors="replace") as log:
        said_from, daemon = log.tell(), _spawn(paths, log.fileno())
        while time.monotonic() < deadline:
            if connection := connect():
                return connection
            if daemon.poll() is not None:
                log.seek(said_from)
                said = log.read().strip().removeprefix("demur: ")
                if AlreadyRunningError.MESSAGE not in said:
                    mute = f"It wrote nothing to {paths.log}. Check that the disk has room."
                    raise DemurError(f"The daemon did not start. {said or mute}")
                # Another is just starting, and will answer; or just leaving, and will make way.
                if connection := connect():
                    return connection
                said_from, daemon = log.tell(), _spawn(paths, log.fileno())
            time.sleep(_POLL_S)
    raise DemurError(f"The daemon does not answer at {paths.socket}. Its log is {paths.log}.")


def _spawn(paths: Paths, log: int) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "demur", "serve"],
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        cwd="/",
        env=paths.environment(),
        start_new_session=True,
    )
