"""The loopback port, for agents that cannot use a socket: inference and metrics, with a key."""

import asyncio
import hmac
import logging
import socket
import time

from aiohttp import web

from demur.daemon.callers import Caller, caller_from
from demur.daemon.capacity import OPEN_REQUESTS
from demur.daemon.core import Daemon
from demur.daemon.http import inference, metrics
from demur.daemon.http.app import make_app, start_runner
from demur.daemon.http.launches import Launches
from demur.errors import ConfigError, ForbiddenError, UnauthorizedError
from demur.keys import stored_key

_log = logging.getLogger(__name__)
_ADDRESS = "127.0.0.1"
_KEYS_BACK_S = 1.0  # within this time, each `demur launch` has found a new daemon


class Port:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._runner: web.AppRunner
        self._serving: asyncio.Task[None] | None = None
        self._wanted: int | None = None
        self._keys_back_at = time.monotonic() + _KEYS_BACK_S
        self.launches = Launches(daemon, self._url)

    async def open(self) -> None:
        """Serve the port that the config names, now and after each edit."""
        tables = [inference.routes, metrics.routes]
        self._runner = await start_runner(make_app(self._daemon, tables, self._admit))
        settings = self._daemon.settings
        others = settings.on_change

        def on_change() -> None:
            others()
            self._follow_settings()

        settings.on_change = on_change
        self._follow_settings()

    async def close(self) -> None:
        serving = self._serving
        self._stop_listening()
        if serving:
            await asyncio.wait([serving])
        await self._runner.cleanup()

    def _follow_settings(self) -> None:
        """If the port is taken, the socket serves all the same."""
        setting = self._daemon.settings.current.port
        wanted = None if setting is False else setting
        unchanged, self._wanted = wanted == self._wanted, wanted
        if self._daemon.port and (unchanged or wanted == self._daemon.port):
            return
        self._stop_listening()
        try:
            if wanted is not None:
                self._listen(wanted)
        except OSError as error:
            _log.error("Port %s is not served (%s). Set another in the config.", wanted, error)

    def _listen(self, port: int) -> None:
        """Bound at once, so that the request which took up an edit already sees the new port."""
        listener = socket.create_server((_ADDRESS, port), backlog=OPEN_REQUESTS)
        self._daemon.port = listener.getsockname()[1]
        self._serving = asyncio.create_task(self._serve(listener))
        self._serving.add_done_callback(lambda _: listener.close())

    async def _serve(self, listener: socket.socket) -> None:
        await (site := web.SockSite(self._runner, listener, backlog=OPEN_REQUESTS)).start()
        try:
            await asyncio.Event().wait()
        finally:
            await site.stop()

    def _stop_listening(self) -> None:
        """Replies under way are finished. A kept connection's next request is refused."""
        if self._serving:
            self._serving.cancel()
        self._serving = self._daemon.port = None

    def _url(self) -> str:
        """For an agent, which needs some port even if the configured one is taken."""
        if self._daemon.settings.current.port is False:
            raise ConfigError(
                "Agents need the loopback port. Remove `port = false` from the config."
            )
        if self._daemon.port is None:
            self._listen(0)
        return f"http://{_ADDRESS}:{self._daemon.port}"

    async def _admit(self, request: web.Request) -> Caller:
        try:
            return self._caller(request)
        except UnauthorizedError:
            # An agent takes a 401 as final, and after a restart it may be here before its key is.
            await asyncio.sleep(self._keys_back_at - time.monotonic())
            return self._caller(request)

    def _caller(self, request: web.Request) -> Caller:
        if self._daemon.port is None:
            raise ForbiddenError("The port has been switched off: see `port` in the config.")
        # A web page can reach a loopback port, under its own name if it controls the DNS.
        hosts = [f"{name}:{self._daemon.port}" for name in (_ADDRESS, "localhost")]
        host, origin = request.headers.get("Host", "").lower(), request.headers.get("Origin")
        if host not in hosts or origin not in (None, f"http://{host}"):
            raise ForbiddenError(
                f"This port serves programs on this machine, at http://{hosts[0]}."
            )
        bearer = request.headers.get("Authorization", "").partition(" ")[2]
        offered = [
            key.strip() for key in (bearer, request.headers.get("X-Api-Key", "")) if key.strip()
        ]

        def holds(key: str) -> bool:
            return any(
                hmac.compare_digest(key.encode(), o.encode(errors="replace")) for o in offered
            )

        launched = next((launch for launch in self.launches.held if holds(launch.key)), None)
        if launched is None and not holds(stored_key(self._daemon.settings.paths.token)):
            raise UnauthorizedError("The API key is missing or wrong. `demur token` prints it.")
        # Its limits may be tightened from here, and never loosened.
        caller = caller_from(request.headers, "")._replace(allow_s=0.0, any_file=False)
        if launched is None:
            return caller._replace(group=f"port {caller.client}")
        if request.path == metrics.PATH:
            raise ForbiddenError("An agent's key is for inference. Metrics need `demur token`.")
        return launched.terms_for(caller)
