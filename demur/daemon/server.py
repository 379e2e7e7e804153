"""The daemon's process, from taking the socket to giving it back."""

import asyncio
import contextlib
import fcntl
import gc
import logging
import os
import resource
import signal
import socket
from collections.abc import Iterator

from aiohttp import web

from demur.daemon.capacity import OPEN_QUESTIONS, OPEN_REQUESTS
from demur.daemon.core import Daemon
from demur.daemon.hearing import hear
from demur.daemon.http.app import start_runner
from demur.daemon.http.port import Port
from demur.daemon.http.socket_app import make_socket_app
from demur.daemon.standby import stand_by
from demur.daemon.systemd import activated_socket, notify
from demur.errors import AlreadyRunningError
from demur.paths import Paths, make_private
from demur.status import status_line

_log = logging.getLogger(__name__)


def serve(paths: Paths) -> None:
    os.umask(0o077)
    _allow_connections()
    make_private(paths.state_dir)
    if activated := activated_socket():
        stand_by(paths, activated)
    with paths.lock.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AlreadyRunningError(AlreadyRunningError.MESSAGE) from None
        asyncio.run(_run(paths, activated))


def _allow_connections() -> None:
    """The usual 1,024 open files would run out before the queue does."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = min(2 * (OPEN_REQUESTS + OPEN_QUESTIONS), hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


async def _run(paths: Paths, activated: socket.socket | None) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    daemon = Daemon(paths)
    port = Port(daemon)
    runner = await start_runner(make_socket_app(daemon, port))
    await port.open()
    hear(())  # loads the classifier, so that the first request does not wait for it
    gc.freeze()
    try:
        with contextlib.nullcontext(activated) if activated else _listener(paths) as listener:
            await (site := web.SockSite(runner, listener, backlog=OPEN_REQUESTS)).start()
            _log.info("Listening on %s", listener.getsockname())
            notify(f"READY=1\nSTATUS={status_line(daemon.status())}")
            await stopping.wait()
            notify("STOPPING=1")
            await site.stop()
        await daemon.intake.close()  # first, so that each client is told why its reply ends
    finally:
        await runner.cleanup()
        await port.close()
        await daemon.close()


@contextlib.contextmanager
def _listener(paths: Paths) -> Iterator[socket.socket]:
    make_private(paths.runtime_dir)
    paths.socket.unlink(missing_ok=True)  # with the lock held, one that is there is stale
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(paths.socket))
    paths.socket.chmod(0o600)
    try:
        yield listener
    finally:
        paths.socket.unlink(missing_ok=True)
