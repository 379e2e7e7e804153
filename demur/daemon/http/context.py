"""What a handler knows of the request that it serves."""

from aiohttp import web

from demur.daemon.callers import Caller
from demur.daemon.core import Daemon

DAEMON = web.AppKey("daemon", Daemon)
CALLER = web.RequestKey("caller", Caller)
