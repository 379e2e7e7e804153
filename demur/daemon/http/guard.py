"""The guard API's endpoints."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from aiohttp import web

from demur.daemon import guard_bodies as bodies
from demur.daemon.callers import Caller
from demur.daemon.guard_api import GuardApi
from demur.daemon.http.context import CALLER, DAEMON
from demur.daemon.wire import json_response, read_json

routes = web.RouteTableDef()
_Body = TypeVar("_Body")


def _route(
    kind: type[_Body], method: Callable[[GuardApi, _Body, Caller], Awaitable[bodies.Decision]]
) -> None:
    @routes.post(f"/v1/guard/{method.__name__}")
    async def handle(request: web.Request) -> web.Response:
        body = await read_json(request, kind)
        return json_response(await method(request.app[DAEMON].guard_api, body, request[CALLER]))


_route(bodies.Start, GuardApi.start)
_route(bodies.ModelCall, GuardApi.before_model_call)
_route(bodies.ModelReport, GuardApi.after_model_call)
_route(bodies.Action, GuardApi.before_action)
_route(bodies.ActionReport, GuardApi.after_action)
_route(bodies.Finish, GuardApi.finish)
