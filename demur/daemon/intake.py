"""The requests that are open: each is a task of its own, which tells a feed how it goes."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable, Iterator

from demur.daemon.capacity import OPEN_REQUESTS
from demur.daemon.feed import Feed
from demur.daemon.job import Outcome
from demur.errors import DemurError, QueueFullError

_log = logging.getLogger(__name__)
Work = Callable[[Feed], Awaitable[Outcome]]


class Intake:
    def __init__(self) -> None:
        self._open: dict[asyncio.Task[None], tuple[Hashable, Feed]] = {}

    def start(self, work: Work, key: Hashable = None) -> Feed:
        """The feed ends with the outcome or with an error, whatever becomes of the work."""
        if len(self._open) >= OPEN_REQUESTS:
            raise QueueFullError(
                f"{OPEN_REQUESTS:,} requests are already waiting. Send fewer at a time."
            )
        task = asyncio.create_task(_serve(work, feed := Feed()))
        self._open[task], feed.on_abandoned = (key, feed), task.cancel
        task.add_done_callback(self._open.pop)
        return feed

    def held(self, key: Hashable) -> Iterator[Feed]:
        """Those that were started with this key, and now wait for a person."""
        return (feed for other, feed in self._open.values() if feed.held and other == key)

    async def close(self) -> None:
        for task in self._open:
            task.cancel()
        await asyncio.gather(*self._open, return_exceptions=True)


async def _serve(work: Work, feed: Feed) -> None:
    try:
        feed.tell(await work(feed))
    except DemurError as error:
        feed.tell(error)
    except asyncio.CancelledError:
        feed.tell(DemurError("The daemon is shutting down. Try again."))
        raise
    except Exception as error:
        _log.exception("A request failed")
        feed.tell(DemurError(f"A fault in demur ({type(error).__name__}). Its log has more."))
