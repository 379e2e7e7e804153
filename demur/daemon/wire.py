"""JSON and server-sent events, in and out."""

from typing import Any, TypeVar

import msgspec
from aiohttp import web

from demur.errors import BadRequestError, DemurError

_Body = TypeVar("_Body")


async def read_json(request: web.Request, kind: type[_Body]) -> _Body:
    data = await request.read()
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.ValidationError as error:
        raise BadRequestError(f"The request is not valid: {error}. Correct that field.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadRequestError(
            f"The body is not valid JSON ({error}). Send one JSON object, in UTF-8."
        ) from None


def json_response(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, content_type="application/json")


def error_body(error: DemurError) -> dict[str, Any]:
    kind = "invalid_request_error" if error.status < 500 else "server_error"
    return {"error": {"message": str(error), "type": kind, "param": None, "code": error.code}}


def sse(value: object) -> bytes:
    return b"data: " + msgspec.json.encode(value) + b"\n\n"


async def open_stream(request: web.Request, content_type: str) -> web.StreamResponse:
    headers = {"Content-Type": content_type, "Cache-Control": "no-cache"}
    await (response := web.StreamResponse(headers=headers)).prepare(request)
    return response
