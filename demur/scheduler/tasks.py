"""Scheduled tasks: look cheaply, and wake the model only for a change."""

import contextlib
import secrets
from collections.abc import Iterable, Sequence
from datetime import tzinfo
from typing import Any, NamedTuple, Protocol

from msgspec import Struct, structs

from demur.display import preview
from demur.errors import ConfigError, NotFoundError
from demur.footprint import Footprint
from demur.ledger.store import Ledger
from demur.scheduler.probes import Sight, changed_by_others, probe
from demur.scheduler.task_plan import Fault, Plan

_RETRY_S = 60.0
_LONGEST_BACKOFF_S = 86400.0
SILENT = "no_action_needed"
_GOOD = ("done", "goal_met", SILENT)
# A summary ends with the steps of an unfinished run, which is where its rerun learns of them.
_DONE_SO_FAR = "\nDone so far:"
_STEP = "\n- "
_STEP_CHARS = 300


class Result(NamedTuple):
    outcome: str  # how the run ended, or "error"
    summary: str
    done: tuple[str, ...] = ()
    footprint: Footprint | None = None


class World(Protocol):
    def now(self) -> float: ...

    def reason_to_wait(self) -> str | None: ...

    def approved_since(self, run: str) -> bool: ...

    async def run_agent(self, plan: Plan, run: str, done: Sequence[str]) -> Result:
        """`done` is what earlier attempts at the same work have done."""

    def announce(self, task: str, text: str) -> None: ...


class _State(Struct):
    """What outlasts the daemon."""

    name: str
    looked_at: float
    probed: str | None = None  # what the probe showed when the task last dealt with it
    failures: int = 0
    run: str | None = None
    outcome: str | None = None
    summary: str = ""


class Tasks:
    """`beat` runs what is due, one after another, so that no task can overlap itself."""

    def __init__(self, world: World, ledger: Ledger, zone: tzinfo) -> None:
        self._world = world
        self._ledger = ledger
        self._zone = zone
        self._states = {row["name"]: _State(**row) for row in ledger.rows("tasks")}
        self._plans: dict[str, Plan] = {}
        self._unusable: list[Fault] = []
        self._faults: dict[str, str] = {}  # found on the last look
        self._doing: dict[str, str] = {}
        self._forced: set[str] = set()

    def set_plans(self, plans: Iterable[Plan | Fault]) -> None:
        known, self._plans, self._unusable, self._faults = self._unusable, {}, [], {}
        for plan in plans:
            if isinstance(plan, Plan):
                self._plans[plan.name] = plan
                continue
            self._unusable.append(plan)
            if plan not in known:
                self._world.announce(plan.name, plan.message)

    def force(self, name: str) -> None:
        if name not in self._plans:
            raise NotFoundError(f"There is no working task {name!r}. `demur tasks` lists them.")
        self._forced.add(name)

    def rows(self) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = [
            {"name": name, "state": "broken", "fault": said} for name, said in self._unusable
        ]
        for name, plan in self._plans.items():
            fault, state = self._faults.get(name), self._states.get(name)
            doing = self._doing.get(name) or ("broken" if fault else "scheduled")
            row = {"name": name, "state": doing, "fault": fault, "due_at": self._due_at(plan)}
            rows.append((structs.asdict(state) if state else {}) | row)
        return rows

    def next_beat_at(self) -> float | None:
        retry_at = self._world.now() + _RETRY_S
        due = (retry_at if n in self._doing else self._due_at(p) for n, p in self._plans.items())
        return min(due, default=None)

    async def beat(self) -> None:
        for state in self._states.values():
            if state.looked_at > (now := self._world.now()):  # the clock has been put back
                state.looked_at = now
                self._ledger.put("tasks", structs.asdict(state))
        for plan in list(self._plans.values()):
            if self._due_at(plan) <= self._world.now():
                self._doing.pop(plan.name, None)
                await self._look(plan)

    def _due_at(self, plan: Plan) -> float:
        """Counted from the last look, so that any number of missed beats makes one."""
        now, state = self._world.now(), self._states.get(plan.name)
        if state is None or self._wanted(plan):
            return now
        looked_at = min(state.looked_at, now)  # until the next beat, after a clock is put back
        due = plan.due_after(looked_at, self._zone)
        if state.failures > 1:
            period = plan.due_after(due, self._zone) - due
            pause = min(period * 2 ** min(state.failures - 1, 30), _LONGEST_BACKOFF_S)
            due = max(due, looked_at + pause)
        return plan.active_from(max(due, now), self._zone)

    def _wanted(self, plan: Plan) -> bool:
        state = self._states.get(plan.name)
        return plan.name in self._forced or bool(
            state and state.run and self._world.approved_since(state.run)
        )

    async def _look(self, plan: Plan) -> None:
        name, wanted, new = plan.name, self._wanted(plan), plan.name not in self._states
        state = self._states.setdefault(name, _State(name, self._world.now()))
        try:
            sight = await probe(plan)
        except ConfigError as error:
            if self._faults.get(name) != str(error):
                self._world.announce(name, str(error))
            self._faults[name], state.run = str(error), None
        else:
            self._faults.pop(name, None)
            probed = sight.digest() if sight else None
            # The first look only learns how things stand.
            changed = not new if probed is None else state.probed not in (None, probed)
            if not (changed or wanted):
                state.probed = probed
            elif not wanted and (reason := self._world.reason_to_wait()):
                self._doing[name] = f"waiting: {reason}"
                return
            else:
                await self._run(plan, state, sight)
        self._forced.discard(name)
        state.looked_at = self._world.now()
        self._ledger.put("tasks", structs.asdict(state))

    async def _run(self, plan: Plan, state: _State, sight: Sight | None) -> None:
        resumed = state.run and self._world.approved_since(state.run)
        done = state.summary.partition(_DONE_SO_FAR)[2].split(_STEP)[1:] if resumed else []
        self._doing[plan.name], state.run = "running", secrets.token_hex(6)
        try:
            result = await self._world.run_agent(plan, state.run, done)
            # After an error the change is still to be dealt with. A hand-back passes it on.
            if sight and result.outcome not in ("error", "unknown_model_pricing"):
                state.probed = await _dealt_with(plan, sight, result.footprint or Footprint())
        finally:
            del self._doing[plan.name]
        state.outcome, state.summary = result.outcome, result.summary
        state.failures = 0 if state.outcome in _GOOD else state.failures + 1
        steps = [*done, *(preview(step, _STEP_CHARS) for step in result.done)]
        if steps and state.outcome not in _GOOD:
            state.summary += _STEP.join([_DONE_SO_FAR, *steps])
        if state.outcome != SILENT:
            self._world.announce(plan.name, state.summary or state.outcome)


async def _dealt_with(plan: Plan, before: Sight, own: Footprint) -> str:
    """The digest to compare the next look with. The one from before the run wakes it again."""
    with contextlib.suppress(ConfigError):  # the next look reports it
        if (after := await probe(plan)) and not changed_by_others(before, after, own):
            return after.digest()
    return before.digest()
