"""A service that starts on a wrong config waits for it to be mended.

If it exited, each connection would start it again, until systemd closed the socket for good.
"""

import contextlib
import logging
import select
import socket

import msgspec

from demur.daemon.live_settings import LiveSettings
from demur.daemon.systemd import notify, watchdog_interval_s
from demur.daemon.wire import error_body
from demur.errors import ConfigError
from demur.paths import Paths

_log = logging.getLogger(__name__)
_LOOK_EVERY_S = 20.0
_PATIENCE_S = 1.0


def stand_by(paths: Paths, listener: socket.socket) -> None:
    """Returns once the config is right. Until then, each client is told what is wrong."""
    if fault := _fault(paths):
        _log.error("%s demur starts once that is mended.", fault)
    while fault:
        notify(f"READY=1\nWATCHDOG=1\nSTATUS={' '.join(str(fault).split())}")
        waiting, _, _ = select.select([listener], [], [], watchdog_interval_s() or _LOOK_EVERY_S)
        if (fault := _fault(paths)) and waiting:
            _refuse(listener, fault)


def _fault(paths: Paths) -> ConfigError | None:
    try:
        LiveSettings(paths)
    except ConfigError as error:
        return error
    return None


def _refuse(listener: socket.socket, fault: ConfigError) -> None:
    head = f"HTTP/1.0 {fault.status} Bad Config\r\nContent-Type: application/json\r\n\r\n"
    with contextlib.suppress(OSError), listener.accept()[0] as client:
        client.settimeout(_PATIENCE_S)
        client.sendall(head.encode() + msgspec.json.encode(error_body(fault)))
        client.shutdown(socket.SHUT_WR)
        while client.recv(65_536):  # closing on an unread request would lose the answer
            pass
