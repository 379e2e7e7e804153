"""JSON and server-sent events, in and out."""

import json
from typing import Any, TypeVar

import msgspec
from aiohttp import web

from demur.config_file import quantity
from demur.daemon.capacity import check_nesting
from demur.errors import BadRequestError, DemurError

_Body = TypeVar("_Body")


async def read_json(request: web.Request, kind: type[_Body]) -> _Body:
    check_nesting(data := await request.read())
    try:
        try:
            return msgspec.json.decode(data, type=kind, dec_hook=quantity)
        except msgspec.DecodeError:
            # Agents cut a tool's output in the middle of a surrogate pair, and then send it with
            # every request. The standard library's parser takes that; the half becomes a "?".
            whole = json.dumps(json.loads(data), ensure_ascii=False).encode(errors="replace")
            return msgspec.json.decode(whole, type=kind, dec_hook=quantity)
    except msgspec.ValidationError as error:
        raise BadRequestError(f"The request is not valid: {error}. Correct that field.") from None
    except (msgspec.DecodeError, ValueError) as error:
        raise BadRequestError(
            f"The body is not valid JSON ({error}). Send one JSON object, in UTF-8."
        ) from None


def json_response(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, content_type="application/json")


def error_body(error: DemurError) -> dict[str, Any]:
    kind = "invalid_request_error" if error.status < 500 else "server_error"
    return {"error": {"message": str(error), "type": kind, "param": None, "code": error.code}}


def sse(value: object, name: str | None = None) -> bytes:
    lead = f"event: {name}\ndata: " if name else "data: "
    return lead.encode() + msgspec.json.encode(value) + b"\n\n"


async def open_stream(request: web.Request, content_type: str) -> web.StreamResponse:
    headers = {"Content-Type": content_type, "Cache-Control": "no-cache"}
    await (response := web.StreamResponse(headers=headers)).prepare(request)
    return response
