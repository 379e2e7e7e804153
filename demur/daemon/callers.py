"""Who sent a request, and what its headers ask for."""

import os
import socket
import struct
from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from aiohttp import web

from demur.config import Limits
from demur.config_file import quantity
from demur.display import preview
from demur.errors import BadRequestError, ForbiddenError
from demur.units import parse_duration

_CREDENTIALS = struct.Struct("iII")
MAX_NAME_CHARS = 200
_SESSION_HEADERS = (
    "X-Demur-Session",
    "X-Claude-Code-Session-Id",
    "Session-Id",
    "X-Session-Id",
    "Agent-Session-Id",
)


class Caller(NamedTuple):
    client: str  # a name for people
    group: str  # the same for all the requests of one program or script
    run: str | None = None
    session: str | None = None
    folder: str | None = None
    limits: Limits = Limits()
    allow_s: float = 0.0
    wait: bool = True
    notes: bool = True  # it shows demur's lines in a reply's text to a person
    needs_call: bool = False  # it cannot take a reply without a tool call
    model: str | None = None  # the one that it gets, whatever it asks for
    any_file: bool = True  # it may name a model by its path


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


def process_group(pid: int) -> str:
    """A script's commands share one, and a person's commands do not."""
    try:
        return str(os.getpgid(pid))
    except ProcessLookupError:
        return str(pid)


def caller_from(headers: Mapping[str, str], group: str) -> Caller:
    try:
        allow_s = parse_duration(headers.get("X-Demur-Allow", 0))
    except ValueError as error:
        raise BadRequestError(f"X-Demur-Allow: {error}.") from None
    return Caller(
        client=preview(headers.get("User-Agent", "").partition("/")[0], 40) or "unknown",
        group=group,
        run=_name(headers, "X-Demur-Run"),
        session=next(filter(None, (_name(headers, name) for name in _SESSION_HEADERS)), None),
        limits=_limits(headers["X-Demur-Limit"]) if "X-Demur-Limit" in headers else Limits(),
        allow_s=allow_s,
        wait=headers.get("X-Demur-Wait") != "no",
        notes=headers.get("X-Demur-Notes") != "no",
    )


def _name(headers: Mapping[str, str], header: str) -> str | None:
    name = headers.get(header, "")
    if len(name) > MAX_NAME_CHARS or not name.isprintable():
        raise BadRequestError(f"{header} takes up to {MAX_NAME_CHARS} printable characters.")
    return name or None


def _limits(text: str) -> Limits:
    pairs = (item.partition("=") for item in text.split(","))
    fields = {name.strip(): value.strip() for name, _, value in pairs}
    try:
        return msgspec.convert(fields, Limits, strict=False, dec_hook=quantity)
    except msgspec.ValidationError as error:
        raise BadRequestError(
            f"X-Demur-Limit: {error}. Write it like tokens=9000,time=5m"
        ) from None
