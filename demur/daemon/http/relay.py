"""Carries a job's updates to its client, and keeps the connection alive while nothing comes."""

import asyncio
import time

import msgspec
from aiohttp import web

from demur.daemon.dialects.writer import Writer
from demur.daemon.feed import Feed
from demur.daemon.job import Accepted, Outcome, Update
from demur.daemon.questions import Question
from demur.daemon.wire import json_response, open_stream
from demur.errors import DemurError

_KEEP_ALIVE_S = 2.0
# A whole reply's first keep-alive commits its status, and then a failure can no longer be a 500.
_UNCOMMITTED_S = 30.0
_WRITE_BYTES = 16_384  # updates that have piled up go out together
Updates = asyncio.Queue[Update]


async def relay(
    request: web.Request, feed: Feed, reply: Writer, *, stream: bool
) -> web.StreamResponse:
    with feed.reading() as updates:
        first = await updates.get()
        if isinstance(first, DemurError):
            raise first
        assert isinstance(first, Accepted)
        reply.accept(first)
        if stream:
            return await _streamed(request, first, updates, reply)
        return await _whole(request, updates, reply)


async def _streamed(
    request: web.Request, first: Accepted, updates: Updates, reply: Writer
) -> web.StreamResponse:
    # One more update first: if it is a server's refusal, it can still have its own status.
    update = await _next(updates, _KEEP_ALIVE_S)
    if isinstance(update, DemurError):
        raise update
    response = await open_stream(request, "text/event-stream")
    data = reply.stream(first)
    while True:
        data += reply.keep_alive() if update is None else reply.stream(update)
        ended = isinstance(update, Outcome | DemurError)
        if data and (ended or updates.empty() or len(data) > _WRITE_BYTES):
            await response.write(data)
            data = b""
        if ended:
            return response
        update = await _next(updates, _KEEP_ALIVE_S)


async def _whole(request: web.Request, updates: Updates, reply: Writer) -> web.StreamResponse:
    response, due = None, time.monotonic() + _UNCOMMITTED_S
    while True:
        update = await _next(updates, due - time.monotonic())
        if isinstance(update, Outcome | DemurError):
            break
        if update is None or isinstance(update, Question):
            response = response or await open_stream(request, "application/json")
            await response.write(b" ")
            due = time.monotonic() + _KEEP_ALIVE_S
    if response is None:
        if isinstance(update, DemurError):
            raise update
        return json_response(reply.whole(update))
    body = reply.whole(update) if isinstance(update, Outcome) else reply.failed_late(update)
    await response.write(msgspec.json.encode(body))
    return response


async def _next(updates: Updates, within_s: float) -> Update | None:
    if not updates.empty():
        return updates.get_nowait()
    try:
        async with asyncio.timeout(within_s):
            return await updates.get()
    except TimeoutError:
        return None
