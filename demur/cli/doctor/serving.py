"""Checks of the running daemon and its port."""

import contextlib
import shlex
import socket

import psutil

from demur import __version__
from demur.cli.doctor.files import NEEDS_CONFIG, settings_of
from demur.cli.doctor.finding import Finding, explained, fault, ok, warning
from demur.cli.glance import Glance, NoAnswerError
from demur.errors import DemurError
from demur.paths import Paths

_RESTART = "Run `demur service stop`. The next command starts it again."


def daemon(paths: Paths) -> Finding:
    address = paths.socket  # fails where DEMUR_HOME is too deep for one
    try:
        status = Glance(paths).status()
    except NoAnswerError as error:
        return fault(str(error), f"End it with: fuser -k {shlex.quote(str(paths.lock))}")
    if status is None:
        return ok("It is not running. Any command starts it.")
    if status["version"] != __version__:
        return warning(f"It is version {status['version']}, and this is {__version__}.", _RESTART)
    if problem := status["gpu_problem"]:
        return explained(problem, _RESTART)._replace(state="warning")
    return ok(f"It answers at {address}.")


def port(paths: Paths) -> Finding:
    if (settings := settings_of(paths)) is None:
        return NEEDS_CONFIG
    if settings.port is False:
        return ok("It is switched off.")
    status = None
    with contextlib.suppress(DemurError):  # the daemon's own check reports this
        status = Glance(paths).status()
    if status and status["port"] and settings.port in (0, status["port"]):
        return ok(f"The daemon serves 127.0.0.1:{status['port']}.")
    try:
        with socket.socket() as probe:  # bound as the daemon would, but never listening
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(("127.0.0.1", settings.port))
    except OSError as error:
        return fault(
            f"Port {settings.port} cannot be served: {_holder(settings.port) or error.strerror}.",
            f"Set another `port` in {paths.config}, or free it and run `demur service stop`.",
        )
    if status:
        return fault(f"Port {settings.port} is free now, but was not at the start.", _RESTART)
    return ok(f"Port {settings.port} is free." if settings.port else "A free one will be picked.")


def _holder(port: int) -> str | None:
    with contextlib.suppress(psutil.Error):
        for found in psutil.net_connections("tcp"):
            if found.status == psutil.CONN_LISTEN and found.laddr[1:] == (port,) and found.pid:
                return f"{psutil.Process(found.pid).name()} (pid {found.pid}) has it"
    return None
