"""A run is one task: from a person's message to their next. It owns the budget and the grants."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import NamedTuple

from demur.chat import Request, Size
from demur.config import Limits
from demur.guards.cost import Budget
from demur.guards.history import MAX_THREADS
from demur.guards.spend import Spend
from demur.guards.verdict import Verdict
from demur.guards.watch import Watch
from demur.recent import Recent


class HandBack(Exception):  # noqa: N818  (an outcome, not an error)
    """Ends the work in hand. Unless it is `final`, the run itself may be tried again."""

    def __init__(self, verdict: Verdict, then: str = "", *, final: bool = True) -> None:
        self.verdict, self.then, self.final = verdict, then, final


class Stop(NamedTuple):
    verdict: Verdict
    card: str
    final: bool


@dataclass
class Batch:
    """One client's short runs, one after another, metered as one job."""

    id: str = field(default_factory=lambda: secrets.token_hex(4))
    budget: Budget = field(default_factory=Budget)
    active_at: float = 0.0
    declined: bool = False


@dataclass(eq=False)
class Run:
    id: str
    client: str
    session: str | None
    folder: str | None
    task: str  # a preview
    said: str  # the fingerprint of the person's message
    size: Size
    watch: Watch
    batch: Batch
    limits: Limits = field(default_factory=Limits)  # its own, beside those of the config
    spent: Spend = field(default_factory=Spend)
    budget: Budget = field(default_factory=Budget)
    started_at: float = field(default_factory=time.time)
    requests: int = 0
    in_flight: int = 0
    uses_tools: bool = False
    harness: str = ""  # the fingerprint of its main agent's system prompt and tools
    last_call: str | None = None  # the fingerprint of the last tool calls that it was given
    active_at: float = 0.0
    answered_at: float | None = None  # when it last gave a final answer; None while it is at work
    # By thread: a nudge not yet told.
    reminders: Recent[str, str] = field(default_factory=lambda: Recent(MAX_THREADS))
    stop: Stop | None = None
    carded: set[str] = field(default_factory=set)  # the conversations that were given its card
    ending: str | None = None  # how it ended well
    _scopes: set[asyncio.Timeout] = field(default_factory=set)

    @contextlib.asynccontextmanager
    async def stoppable(self) -> AsyncIterator[None]:
        """Work that a stop of the run interrupts, wherever that stop comes from."""
        try:
            async with asyncio.timeout(None) as scope:
                self._scopes.add(scope)
                yield
        except TimeoutError:
            if not (scope.expired() and self.stop):
                raise
            raise HandBack(self.stop.verdict) from None
        finally:
            self._scopes.discard(scope)

    @property
    def asker(self) -> tuple[str | None, ...]:
        """What a retry has to share with this run, to use a yes that came too late for it."""
        # A new launch, or a task's next attempt, has another session but the same folder.
        place = self.watch.folder or self.session
        return self.client, place, None if self.watch.unattended else self.said

    def is_aside(self, request: Request) -> bool:
        """Whether an agent wants a title, a summary or the like, and not its next step."""
        return self.uses_tools and not request.options.tools

    def interrupt(self) -> None:
        while self._scopes:
            self._scopes.pop().reschedule(0)
