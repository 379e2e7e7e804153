"""The model's lifetime, under any order of requests, exits, pauses and timeouts."""

import asyncio
import contextlib

from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from demur.engine.protocol import Description, Placement
from demur.errors import EngineError
from demur.forecast.measures import Device
from demur.models.library import Model, ModelFile
from demur.scheduler.host import Host
from demur.scheduler.pause import TakenBackError
from tests.machines.stepped import SEEDED, Stepped

DESCRIPTION = Description(Device("CPU", False, 1), 1, "profile", 100)
MODELS = st.sampled_from([Model(name, ModelFile(name, "stamp")) for name in "ab"])
TICKS = st.sampled_from([0, 1, 2, 30])
PICK = st.integers(0, 7)


class Process:
    """An engine whose start, work and exit each last until a rule ends them."""

    pid = 1

    def __init__(self, machine, source, on_exit):
        self.machine, self.source, self.on_exit = machine, source, on_exit
        self.placement, self.users, self.closing, self.dead = None, 0, False, False
        self.started = None

    async def start(self):
        self.started = self.started or self.machine.gate()
        await asyncio.shield(self.started)
        return DESCRIPTION

    async def use(self, *, load):
        assert not self.closing
        if self.dead:
            raise EngineError
        self.users += 1
        self.placement = Placement() if load else self.placement
        try:
            await self.machine.gate()
        finally:
            self.users -= 1

    async def close(self):
        assert not self.users
        self.closing = True
        await self.machine.gate()
        self.dead, self.placement = True, None


class NoTimers:
    def __init__(self):
        self.due = {}

    def after(self, name, seconds, action):
        self.due[name] = action

    def cancel(self, name):
        self.due.pop(name, None)


class Lifetime(Stepped):
    def __init__(self):
        super().__init__()
        self.engines, self.gates, self.tasks, self.ttl_s = [], [], [], 3600
        self.timers = NoTimers()
        self.host = Host(self.make_engine, self.timers, lambda: self.ttl_s, lambda: None)
        self.host.pause.on_change = self.host.expire

    def make_engine(self, source, on_exit):
        assert all(engine.dead for engine in self.engines if engine.source == source)
        self.engines.append(engine := Process(self, source, on_exit))
        return engine

    def gate(self):
        self.gates.append(gate := self.loop.create_future())
        return gate

    def alive(self):
        return [engine for engine in self.engines if not engine.dead]

    @rule(model=MODELS, ticks=TICKS)
    def request(self, model, ticks):
        async def generate():
            with contextlib.suppress(TakenBackError, EngineError):
                async with self.host.turn(model, DESCRIPTION) as engine:
                    await engine.use(load=True)

        self.tasks.append(self.start(generate(), ticks))

    @rule(model=MODELS, ticks=TICKS)
    def quote(self, model, ticks):
        async def prepare():
            with contextlib.suppress(EngineError):
                async with self.host.engine(model) as engine:
                    await engine.use(load=False)

        self.tasks.append(self.start(prepare(), ticks))

    @rule(pick=PICK, ticks=TICKS)
    def something_finishes(self, pick, ticks):
        if waiting := [gate for gate in self.gates if not gate.done()]:
            self.step(lambda: waiting[pick % len(waiting)].set_result(None), ticks)

    @rule(pick=PICK, ticks=TICKS)
    def a_client_leaves(self, pick, ticks):
        if running := [task for task in self.tasks if not task.done()]:
            self.step(running[pick % len(running)].cancel, ticks)

    @rule(pick=PICK, ticks=TICKS)
    def a_worker_dies(self, pick, ticks):
        if alive := self.alive():
            engine = alive[pick % len(alive)]
            engine.dead, engine.placement = True, None
            self.step(engine.on_exit, ticks)

    @rule(ticks=TICKS)
    def unload(self, ticks):
        self.tasks.append(self.start(self.host.unload(), ticks))

    @rule()
    def pause(self):
        self.step(lambda: self.host.pause.begin("user"))
        assert self.host.status().state in ("unloaded", "ready")

    @rule(ticks=TICKS)
    def resume(self, ticks):
        self.step(lambda: self.host.pause.end("user"), ticks)

    @rule(ticks=TICKS)
    def the_ttl_passes(self, ticks):
        self.ttl_s = 0
        self.step(self.timers.due.pop("idle", lambda: None), ticks)
        self.ttl_s = 3600

    @invariant()
    def one_model_has_weights_and_nothing_has_failed(self):
        assert sum(engine.placement is not None for engine in self.engines) <= 1
        for task in self.tasks:
            assert not task.done() or task.cancelled() or task.result() is None

    def teardown(self):
        """Left alone, every request ends, and then every worker."""
        self.resume(30)
        for _ in range(2):
            while not all(gate.done() for gate in self.gates):
                self.something_finishes(0, 30)
            self.the_ttl_passes(30)
        try:
            assert all(task.done() for task in self.tasks)
            assert (self.alive(), self.host.waiting, self.host.busy) == ([], 0, False)
            assert self.host.status().state == "unloaded"
        finally:
            super().teardown()


TestLifetime = Lifetime.TestCase
TestLifetime.settings = SEEDED
