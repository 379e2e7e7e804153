"""Who sent a request, and what its headers ask for."""

import os
import socket
import struct

from aiohttp import web

from demur.daemon.runs import Caller
from demur.display import preview
from demur.errors import BadRequestError, ForbiddenError
from demur.units import parse_duration

_CREDENTIALS = struct.Struct("iII")
_MAX_RUN_CHARS = 200
_SESSION_HEADERS = (
    "X-Demur-Session",
    "X-Claude-Code-Session-Id",
    "Session-Id",
    "X-Session-Id",
    "Agent-Session-Id",
)


def peer_pid(request: web.Request) -> int:
    """The process at the other end, which must be this user's."""
    connection = request.get_extra_info("socket")
    if connection is None:
        raise ConnectionResetError
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    pid, uid, _ = _CREDENTIALS.unpack(credentials)
    if uid != os.getuid():
        raise ForbiddenError("This daemon serves only the user who runs it. Start your own.")
    return int(pid)


def caller_of(request: web.Request) -> Caller:
    headers, pid = request.headers, peer_pid(request)
    try:
        group = os.getpgid(pid)  # a script's commands share it, and a person's commands do not
    except ProcessLookupError:
        group = pid
    try:
        allow_s = parse_duration(headers.get("X-Demur-Allow", 0))
    except ValueError as error:
        raise BadRequestError(f"X-Demur-Allow: {error}.") from None
    run = headers.get("X-Demur-Run", "")
    if len(run) > _MAX_RUN_CHARS or not run.isprintable():
        raise BadRequestError(f"X-Demur-Run takes up to {_MAX_RUN_CHARS} printable characters.")
    return Caller(
        client=preview(headers.get("User-Agent", "").partition("/")[0], 40) or "unknown",
        group=str(group),
        run=run or None,
        session=next((headers[name] for name in _SESSION_HEADERS if name in headers), None),
        allow_s=allow_s,
        wait=headers.get("X-Demur-Wait") != "no",
    )
