"""What a job has told its client so far. A retry of the request reads it again from the start."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from demur.daemon.job import Answered, Update
from demur.daemon.questions import Question

# A client that gives up on a held request sends it again within this time, if at all.
_RETRY_S = 4.0


class Feed:
    def __init__(self) -> None:
        self.held = False  # the job is waiting for a person
        self.on_abandoned: Callable[[], object] = lambda: None
        self._updates: list[Update] = []
        self._readers: set[asyncio.Queue[Update]] = set()
        self._lingering: asyncio.TimerHandle | None = None

    @property
    def unread(self) -> bool:
        return not self._readers

    def tell(self, update: Update) -> None:
        if isinstance(update, Question | Answered):
            self.held = isinstance(update, Question)
        self._updates.append(update)
        for queue in self._readers:
            queue.put_nowait(update)

    @contextlib.contextmanager
    def reading(self) -> Iterator[asyncio.Queue[Update]]:
        """The job never waits for a reader, so one that stalls does not hold up the engine."""
        queue: asyncio.Queue[Update] = asyncio.Queue()
        for update in self._updates:
            queue.put_nowait(update)
        self._readers.add(queue)
        if self._lingering:
            self._lingering.cancel()
        try:
            yield queue
        finally:
            self._readers.remove(queue)
            if self.held and not self._readers:
                self._lingering = asyncio.get_running_loop().call_later(_RETRY_S, self.on_abandoned)
            elif not self._readers:
                self.on_abandoned()
