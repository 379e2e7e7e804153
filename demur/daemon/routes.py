"""The HTTP interface on the socket."""

import asyncio
from typing import Literal

from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import Raw, Struct, structs

from demur.daemon.callers import caller_of, peer_pid
from demur.daemon.core import Daemon
from demur.daemon.dialects.chat_reply import ChatReply
from demur.daemon.dialects.chat_request import ChatBody
from demur.daemon.job import Updates
from demur.daemon.relay import relay
from demur.daemon.wire import error_body, json_response, open_stream, read_json, sse
from demur.errors import BadRequestError, DemurError

_MAX_BODY_BYTES = 32 * 2**20
_DAEMON = web.AppKey("daemon", Daemon)
routes = web.RouteTableDef()


def make_app(daemon: Daemon) -> web.Application:
    app = web.Application(middlewares=[_every_request], client_max_size=_MAX_BODY_BYTES)
    app[_DAEMON] = daemon
    app.add_routes(routes)
    return app


@web.middleware
async def _every_request(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        peer_pid(request)
        request.app[_DAEMON].settings.refresh()
        return await handler(request)
    except DemurError as error:
        return json_response(error_body(error), error.status)
    except web.HTTPClientError as refusal:
        if isinstance(refusal, web.HTTPRequestEntityTooLarge):
            message = f"The body is over {_MAX_BODY_BYTES // 2**20} MiB. Send less."
        else:
            known = (f"{r.method} {r.path}" for r in routes if isinstance(r, web.RouteDef))
            message = f"No {request.method} {request.raw_path[:100]!r}. Use {', '.join(known)}."
        return json_response(error_body(BadRequestError(message)), refusal.status)
    except ConnectionError:
        return web.Response(status=499)  # the client has gone, so nobody reads this


@routes.post("/v1/chat/completions")
async def chat_completions(request: web.Request) -> web.StreamResponse:
    body = await read_json(request, ChatBody)
    reply = ChatReply(usage_chunk=bool(body.stream_options and body.stream_options.include_usage))
    updates: Updates = asyncio.Queue()
    job = request.app[_DAEMON].pipeline.submit(body.request(), caller_of(request), updates)
    try:
        return await relay(request, updates, reply, stream=bool(body.stream))
    finally:
        job.cancel()


@routes.post("/v1/estimate")
async def estimate(request: web.Request) -> web.Response:
    body = await read_json(request, ChatBody)
    model, quote, scores = await request.app[_DAEMON].pipeline.estimate(body.request())
    return json_response(structs.asdict(quote) | {"model": model, "scores": scores})


@routes.get("/v1/models")
async def models(request: web.Request) -> web.Response:
    names = request.app[_DAEMON].settings.library.names()
    data = [{"id": name, "object": "model", "created": 0, "owned_by": "demur"} for name in names]
    return json_response({"object": "list", "data": data})


@routes.get("/v1/status")
async def status(request: web.Request) -> web.Response:
    return json_response(request.app[_DAEMON].status())


@routes.post("/v1/unload")
async def unload(request: web.Request) -> web.Response:
    await request.app[_DAEMON].host.unload()
    return json_response(request.app[_DAEMON].status())


@routes.get("/v1/pending")
async def pending(request: web.Request) -> web.Response:
    return json_response(request.app[_DAEMON].questions.pending(lapsed="all" in request.query))


class _Answer(Struct):
    answer: Literal["yes", "no"]


@routes.post("/v1/pending/{id}")
async def answer(request: web.Request) -> web.Response:
    given = (await read_json(request, _Answer)).answer
    question = request.app[_DAEMON].questions.answer(request.match_info["id"], yes=given == "yes")
    return json_response(structs.asdict(question) | {"answer": given})


@routes.get("/v1/events")
async def events(request: web.Request) -> web.StreamResponse:
    with request.app[_DAEMON].events.listen() as queue:
        response = await open_stream(request, "text/event-stream")
        while True:
            await response.write(sse(Raw(await queue.get())))
