"""The endpoints for demur's own agent, and for scheduled tasks."""

import asyncio

from aiohttp import web

from demur.daemon.dialects.chat_reply import ChatReply
from demur.daemon.dialects.chat_request import ChatBody
from demur.daemon.feed import Feed
from demur.daemon.http.context import CALLER, DAEMON
from demur.daemon.http.relay import relay
from demur.daemon.wire import json_response, read_json

routes = web.RouteTableDef()


@routes.post("/v1/task-quote")
async def task_quote(request: web.Request) -> web.StreamResponse:
    body, feed = await read_json(request, ChatBody), Feed()
    quoting = request.app[DAEMON].task_quoter.serve(body.request(), request[CALLER], feed)
    task = asyncio.create_task(quoting)
    try:
        with feed.reading() as updates:
            return await relay(
                request, updates, ChatReply(usage_chunk=False), stream=bool(body.stream)
            )
    finally:
        task.cancel()


@routes.get("/v1/tasks")
async def tasks(request: web.Request) -> web.Response:
    return json_response(request.app[DAEMON].scheduled.tasks.rows())


@routes.post("/v1/tasks/{name}/run")
async def run_task(request: web.Request) -> web.Response:
    scheduled = request.app[DAEMON].scheduled
    scheduled.tasks.force(request.match_info["name"])
    scheduled.wake()
    return json_response(scheduled.tasks.rows())
