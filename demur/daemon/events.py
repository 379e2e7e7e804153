"""Tells whoever is listening what the daemon is doing."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

_BACKLOG = 1000


class Events:
    def __init__(self) -> None:
        self._listeners: set[asyncio.Queue[bytes]] = set()

    def publish(self, kind: str, /, **fields: object) -> None:
        if not self._listeners:
            return
        data = msgspec.json.encode({"type": kind, "time": time.time(), **fields})
        for queue in self._listeners:
            if queue.full():  # a listener that has stopped reading loses its oldest
                queue.get_nowait()
            queue.put_nowait(data)

    @contextmanager
    def listen(self) -> Iterator[asyncio.Queue[bytes]]:
        queue: asyncio.Queue[bytes] = asyncio.Queue(_BACKLOG)
        self._listeners.add(queue)
        try:
            yield queue
        finally:
            self._listeners.remove(queue)
