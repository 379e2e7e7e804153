"""The one owner of every engine's lifetime, and the one queue for turns on it.

Invariants:
- At most one engine has weights, and only the holder of the turn loads or uses them.
- An engine is never closed while it has a user, and gets no new user once it is closing.
- A loaded engine leaves `idle_ttl` after its last turn. A quote does not extend that.
- During a pause no engine on this machine gets a turn, and each leaves as soon as it has no user.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from demur.engine.process import WorkerEngine
from demur.engine.protocol import Description, Engine, Placement
from demur.models.library import Model, ModelFile, Server
from demur.scheduler.pause import Pause
from demur.scheduler.timers import Timers

State = Literal["unloaded", "loading", "ready", "busy"]
EngineFactory = Callable[[ModelFile | Server, Callable[[], None]], Engine]
_TIMER = "idle"


class ModelStatus(Struct, frozen=True):
    name: str | None
    state: State
    pid: int | None = None  # of the process that has the weights
    placement: Placement | None = None


@dataclass(eq=False)
class _Slot:
    model: Model
    engine: Engine
    idle_since: float
    users: int = 0
    had_turn: bool = False  # so it may hold weights, even if its load was given up
    local: bool = True
    unused: asyncio.Event = field(default_factory=asyncio.Event)
    closing: asyncio.Task[None] | None = None


class Host:
    def __init__(
        self,
        make_engine: EngineFactory,
        timers: Timers,
        idle_ttl_s: Callable[[], float],
        on_change: Callable[[], None],
    ) -> None:
        self.waiting = 0
        self.pause = Pause(timers)
        self._make_engine = make_engine
        self._timers = timers
        self._idle_ttl_s = idle_ttl_s
        self._on_change = on_change
        self._slots: dict[ModelFile | Server, _Slot] = {}
        self._queue = asyncio.Lock()  # first come, first served
        self._working: _Slot | None = None

    @property
    def busy(self) -> bool:
        return self._queue.locked()

    @property
    def occupied(self) -> bool:
        """Whether a process of demur's may hold weights."""
        sources = (slot.model.source for slot in self._slots.values() if slot.had_turn)
        return any(isinstance(source, ModelFile) or source.command for source in sources)

    def status(self) -> ModelStatus:
        slot = self._working or self._loaded()
        if slot is None:
            return ModelStatus(None, "unloaded")
        placement = slot.engine.placement
        state: State = "ready" if not self._working else "busy" if placement else "loading"
        return ModelStatus(slot.model.name, state, slot.engine.pid, placement)

    def unload_in_s(self) -> float | None:
        slot = self._loaded()
        return None if self.busy or slot is None else max(self._remaining_s(slot), 0.0)

    @asynccontextmanager
    async def engine(self, model: Model) -> AsyncIterator[Engine]:
        """The model's engine, for work that needs no weights. Hold it only briefly."""
        async with self._using(model) as slot:
            yield slot.engine

    @asynccontextmanager
    async def turn(self, model: Model, description: Description) -> AsyncIterator[Engine]:
        """Wait in the queue, then have the engine alone. The holder loads it if need be.

        A pause ends the turn with `TakenBackError`, unless the reply could not be carried on.
        """
        await self._wait_for_turn(local=description.device.local)
        try:
            async with self.pause.interruptible() if description.pauses else nullcontext():
                for other in list(self._slots.values()):
                    if other.had_turn and other.model.source != model.source:
                        await asyncio.shield(self._close(other))
                async with self._using(model) as slot:
                    self._working, slot.model, slot.had_turn = slot, model, True
                    self._on_change()
                    try:
                        yield slot.engine
                    finally:
                        self._working, slot.idle_since = None, time.monotonic()
        finally:
            self._queue.release()
            self.expire()
            self._on_change()

    async def unload(self) -> None:
        """End every worker, once the turns now in the queue are over."""
        async with self._queue:
            await asyncio.shield(asyncio.gather(*map(self._close, list(self._slots.values()))))

    async def vacate(self) -> None:
        """End every engine on this machine, ahead of the queue. For a pause that has begun."""
        local = [slot for slot in self._slots.values() if slot.local]
        await asyncio.shield(asyncio.gather(*map(self._close, local)))

    def leave_if_idle(self) -> bool:
        slot = self._loaded()
        if slot is None or slot.closing or self.busy or self.waiting:
            return False
        self._close(slot)
        return True

    def kill_worker(self) -> None:
        for slot in self._slots.values():
            if slot.had_turn and isinstance(slot.engine, WorkerEngine):
                slot.engine.kill()

    def expire(self) -> None:
        """Close the engines whose time is up, and set the timer for the next."""
        idle = [slot for slot in self._slots.values() if not slot.users and not slot.closing]
        waits = []
        for slot in idle:
            if slot.local and self.pause.status():
                self._close(slot)
            elif slot.engine.placement and (self.busy or self.waiting):
                continue  # the next turn either uses it or closes it
            elif (remaining_s := self._remaining_s(slot)) > 0:
                waits.append(remaining_s)
            else:
                self._close(slot)
        if waits:
            self._timers.after(_TIMER, min(waits), self.expire)

    async def _wait_for_turn(self, *, local: bool) -> None:
        """A pause is waited out beside the queue, which stays free for other machines' models."""
        self.waiting += 1
        try:
            await self._queue.acquire()
            while local and self.pause.status():
                self._queue.release()
                await self.pause.over()
                await self._queue.acquire()
        finally:
            self.waiting -= 1

    @asynccontextmanager
    async def _using(self, model: Model) -> AsyncIterator[_Slot]:
        # The worker before has to be gone first: it may still be saving the prompt cache.
        while (slot := self._slots.get(model.source)) and slot.closing:
            await asyncio.shield(slot.closing)
        slot = slot or self._open(model)
        slot.users += 1
        slot.unused.clear()
        try:
            slot.local = (await slot.engine.start()).device.local
            yield slot
        finally:
            slot.users -= 1
            if not slot.engine.placement:
                slot.idle_since = time.monotonic()
            if not slot.users:
                slot.unused.set()
                # Not at once: a request that has just been quoted may take its turn next.
                asyncio.get_running_loop().call_soon(self.expire)

    def _open(self, model: Model) -> _Slot:
        for other in self._slots.values():
            if not other.users and not other.engine.placement:
                self._close(other)

        def on_exit() -> None:
            self._close(slot)

        slot = _Slot(model, self._make_engine(model.source, on_exit), time.monotonic())
        self._slots[model.source] = slot
        return slot

    def _close(self, slot: _Slot) -> asyncio.Task[None]:
        async def close() -> None:
            await slot.unused.wait()
            try:
                await slot.engine.close()
            finally:
                del self._slots[slot.model.source]
                self._on_change()

        slot.closing = slot.closing or asyncio.create_task(close())
        return slot.closing

    def _loaded(self) -> _Slot | None:
        # A server at a url has a placement from the start, though it may only have been quoted.
        return next((s for s in self._slots.values() if s.had_turn and s.engine.placement), None)

    def _remaining_s(self, slot: _Slot) -> float:
        return slot.idle_since + self._idle_ttl_s() - time.monotonic()
