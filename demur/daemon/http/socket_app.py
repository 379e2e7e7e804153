"""The Unix socket: everything, for the user who runs the daemon."""

from aiohttp import web

from demur.daemon.callers import Caller, caller_from, peer_pid, process_group
from demur.daemon.core import Daemon
from demur.daemon.http import control, guard, inference, metrics, own
from demur.daemon.http.app import make_app
from demur.daemon.http.port import Port


def make_socket_app(daemon: Daemon, port: Port) -> web.Application:
    tables = [
        inference.routes,
        control.routes,
        guard.routes,
        own.routes,
        metrics.routes,
        port.launches.routes,
    ]
    return make_app(daemon, tables, _admit)


async def _admit(request: web.Request) -> Caller:
    return caller_from(request.headers, process_group(peer_pid(request)))
