"""The endpoints for demur's own agent, and for scheduled tasks."""

from functools import partial

from aiohttp import web

from demur.daemon.dialects.chat_reply import ChatReply
from demur.daemon.dialects.chat_request import ChatBody
from demur.daemon.http.context import CALLER, DAEMON
from demur.daemon.http.inference import permitted
from demur.daemon.http.relay import relay
from demur.daemon.wire import json_response, read_json

routes = web.RouteTableDef()


@routes.post("/v1/task-quote")
async def task_quote(request: web.Request) -> web.StreamResponse:
    body, daemon = await read_json(request, ChatBody), request.app[DAEMON]
    quoting = partial(daemon.task_quoter.serve, permitted(request, body.request()), request[CALLER])
    feed, writer = daemon.intake.start(quoting), ChatReply(usage_chunk=False)
    return await relay(request, feed, writer, stream=bool(body.stream))


@routes.get("/v1/tasks")
async def tasks(request: web.Request) -> web.Response:
    return json_response(request.app[DAEMON].scheduled.tasks.rows())


@routes.post("/v1/tasks/{name}/run")
async def run_task(request: web.Request) -> web.Response:
    scheduled = request.app[DAEMON].scheduled
    scheduled.tasks.force(request.match_info["name"])
    scheduled.wake()
    return json_response(scheduled.tasks.rows())
