"""Runs the scheduled tasks in the real world: this machine, this daemon, a child process."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence

from tzlocal import get_localzone

from demur.daemon.events import Events
from demur.daemon.live_settings import LiveSettings
from demur.daemon.notifier import Notifier
from demur.daemon.questions import Questions
from demur.display import preview
from demur.hardware.cpu import on_battery
from demur.hardware.monitor import busiest_load
from demur.ledger.store import Ledger
from demur.scheduler.agent_child import run_child
from demur.scheduler.pause import Pause
from demur.scheduler.task_plan import Plan, read_plans
from demur.scheduler.tasks import Result, Tasks
from demur.scheduler.timers import Timers

_log = logging.getLogger(__name__)
# Timers stand still in suspend, so the wall clock is looked at this often while there are tasks.
_LONGEST_SLEEP_S = 60.0
_BUSY_GPU = 0.3
_SUMMARY_CHARS = 600


class Scheduled:
    def __init__(
        self,
        *,
        settings: LiveSettings,
        ledger: Ledger,
        timers: Timers,
        questions: Questions,
        notifier: Notifier,
        events: Events,
        user_at_work: Callable[[], bool],
        pause: Pause,
    ) -> None:
        self._settings = settings
        self._timers = timers
        self._notifier = notifier
        self._events = events
        self._user_at_work = user_at_work
        self._pause = pause
        self._beating: asyncio.Task[None] | None = None
        self.approved_since = questions.approved_late
        self.now = time.time
        self.tasks = Tasks(self, ledger, get_localzone())

    def apply_settings(self) -> None:
        self.tasks.set_plans(read_plans(self._settings.current.tasks, self._settings.paths.config))
        self.wake()

    def wake(self) -> None:
        if self._beating is None or self._beating.done():
            self._beating = asyncio.create_task(self._beat())

    async def close(self) -> None:
        self._timers.cancel("tasks")
        if self._beating:
            self._beating.cancel()
            await asyncio.wait([self._beating])

    def reason_to_wait(self) -> str | None:
        if self._pause.status():
            return "demur is paused"
        if self._user_at_work():
            return "you are using the model"
        if on_battery():
            return "on battery"
        return "the GPU is busy" if (busiest_load() or 0) > _BUSY_GPU else None

    def announce(self, task: str, text: str) -> None:
        _log.info("Task %s: %s", task, preview(text, _SUMMARY_CHARS))
        self._events.publish("task", task=task, text=text)
        self._notifier.announce(task, text)

    async def run_agent(self, plan: Plan, run: str, done: Sequence[str]) -> Result:
        return await run_child(plan, run, done, self._settings.paths.environment())

    async def _beat(self) -> None:
        try:
            await self.tasks.beat()
        except Exception:
            _log.exception("The scheduled tasks failed")
            self._timers.after("tasks", _LONGEST_SLEEP_S, self._tick)
            return
        if (due_at := self.tasks.next_beat_at()) is not None:
            self._timers.after("tasks", min(due_at - time.time(), _LONGEST_SLEEP_S), self._tick)

    def _tick(self) -> None:
        self._settings.refresh()
        self.wake()
