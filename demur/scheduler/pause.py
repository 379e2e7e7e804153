"""Whether the machine has been taken back, by its user or for a suspend, and until when."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Literal

from msgspec import Struct

from demur.clock import elapsed_s
from demur.scheduler.timers import Timers
from demur.units import format_duration

Reason = Literal["user", "suspend"]
_TIMER = "pause"


class Paused(Struct, frozen=True):
    reason: Reason
    remaining_s: float | None

    def sentence(self) -> str:
        if self.reason == "suspend":
            return "Paused while the machine sleeps."
        if self.remaining_s is None:
            return "Paused until `demur resume`."
        return f"Paused for {format_duration(self.remaining_s)}, or until `demur resume`."


class TakenBackError(Exception):
    """A pause has cut a turn short. The work can carry on in a later one."""


class Pause:
    """Each reason begins and ends alone, so that waking up does not end the user's own pause."""

    def __init__(self, timers: Timers) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self._timers = timers
        self._ends_at: dict[Reason, float | None] = {}
        self._over = asyncio.Event()
        self._scope: asyncio.Timeout | None = None

    def status(self) -> Paused | None:
        for reason, ends_at in self._ends_at.items():
            return Paused(reason, ends_at and max(ends_at - elapsed_s(), 0.0))
        return None

    def begin(self, reason: Reason, seconds: float | None = None) -> None:
        self._ends_at[reason] = None if seconds is None else elapsed_s() + seconds
        if self._scope and not self._scope.expired():
            self._scope.reschedule(0)
        self._changed()

    def end(self, *reasons: Reason) -> None:
        if self._ends_at.keys() & reasons:
            self._ends_at = {r: at for r, at in self._ends_at.items() if r not in reasons}
            self._changed()

    async def over(self) -> None:
        while self._ends_at:
            await self._over.wait()

    @asynccontextmanager
    async def interruptible(self) -> AsyncIterator[None]:
        """For the one turn in progress. A pause cancels it, and raises `TakenBackError`."""
        try:
            async with asyncio.timeout(None) as self._scope:
                yield
        except TimeoutError:
            if self._scope and self._scope.expired():
                raise TakenBackError from None
            raise
        finally:
            self._scope = None

    def _changed(self) -> None:
        if self._ends_at:
            self._over.clear()
        else:
            self._over.set()
        # Timers stand still in suspend, so this is set afresh on waking too.
        if ends_at := self._ends_at.get("user"):
            self._timers.after(_TIMER, ends_at - elapsed_s(), lambda: self.end("user"))
        else:
            self._timers.cancel(_TIMER)
        self.on_change()
