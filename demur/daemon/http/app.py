"""What the socket's and the port's applications have in common."""

from collections.abc import Awaitable, Callable, Sequence

from aiohttp import web
from aiohttp.typedefs import Handler

from demur.daemon.callers import Caller
from demur.daemon.capacity import BODY_BYTES
from demur.daemon.core import Daemon
from demur.daemon.http.context import CALLER, DAEMON
from demur.daemon.http.inference import error_response
from demur.errors import DemurError, NotFoundError, TooLargeError


def make_app(
    daemon: Daemon,
    tables: Sequence[web.RouteTableDef],
    admit: Callable[[web.Request], Awaitable[Caller]],
) -> web.Application:
    """`admit` says who a request is from, or raises."""
    routes = [route for table in tables for route in table if isinstance(route, web.RouteDef)]

    @web.middleware
    async def every_request(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            daemon.settings.refresh()  # first, since an edit may have closed the port
            request[CALLER] = await admit(request)
            return await handler(request)
        except DemurError as error:
            return error_response(request, error)
        except web.HTTPRequestEntityTooLarge:
            message = f"The body is over {BODY_BYTES // 2**20} MiB. Send less."
            return error_response(request, TooLargeError(message))
        except (web.HTTPNotFound, web.HTTPMethodNotAllowed):
            known = ", ".join(f"{route.method} {route.path.replace(':.+', '')}" for route in routes)
            message = f"There is no {request.method} {request.raw_path[:100]!r}. Use {known}."
            return error_response(request, NotFoundError(message))
        except ConnectionError:
            return web.Response(status=499)  # the client has gone, so nobody reads this

    app = web.Application(middlewares=[every_request], client_max_size=BODY_BYTES)
    app[DAEMON] = daemon
    app.add_routes(routes)
    return app


async def start_runner(app: web.Application) -> web.AppRunner:
    """A handler is cancelled when its client leaves, which is what cancels a generation."""
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    return runner
