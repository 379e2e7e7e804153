"""The keys that `demur launch` gives its agents, which tell the port who is calling."""

import asyncio
import secrets
from collections.abc import Callable
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct, field

from demur.daemon.callers import MAX_NAME_CHARS, Caller
from demur.daemon.core import Daemon
from demur.daemon.wire import open_stream, read_json, sse
from demur.keys import new_key


class Launch(Struct):
    client: Annotated[str, Meta(max_length=MAX_NAME_CHARS)]
    folder: Annotated[str, Meta(pattern="^/")]
    model: str | None = None
    allow_s: Annotated[float, Meta(ge=0)] = 0.0
    needs_call: bool = False
    # A launch that has outlived a daemon brings the next one those that its agent already has.
    id: Annotated[str, Meta(pattern="^[0-9a-f]{12}$")] = field(
        default_factory=lambda: secrets.token_hex(6)
    )
    key: Annotated[str, Meta(pattern="^demur-[0-9a-f]{48}$")] = field(default_factory=new_key)

    def terms_for(self, caller: Caller) -> Caller:
        return caller._replace(
            client=self.client,
            group=self.id,
            session=self.id,
            folder=self.folder,
            allow_s=self.allow_s,
            needs_call=self.needs_call,
            model=self.model,
        )


class Launches:
    def __init__(self, daemon: Daemon, port_url: Callable[[], str]) -> None:
        self.held: list[Launch] = []
        self.routes = web.RouteTableDef()  # for the socket
        self.routes.post("/v1/sessions")(self._hold)
        self._daemon = daemon
        self._port_url = port_url

    async def _hold(self, request: web.Request) -> web.StreamResponse:
        launch, url = await read_json(request, Launch), self._port_url()
        model = self._daemon.settings.library.find(launch.model)
        launch.model = model.name
        self.held.append(launch)
        try:
            async with self._daemon.host.engine(model) as engine:
                context = (await engine.start()).context
            response = await open_stream(request, "text/event-stream")
            told = {"id": launch.id, "key": launch.key, "url": url, "context": context}
            await response.write(sse(told))
            await asyncio.Event().wait()  # cancelled when the client leaves
        finally:
            self.held.remove(launch)
        return response
