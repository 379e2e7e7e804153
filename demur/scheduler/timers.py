"""Named timers on APScheduler. Setting a name again replaces its timer."""

import contextlib
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.date import DateTrigger
from apscheduler.triggers.interval import IntervalTrigger

from demur.clock import elapsed_s

_JUMP_S = 0.5


class _SteadyScheduler(AsyncIOScheduler):  # type: ignore[misc]
    """APScheduler goes by the date. When the clock is set, every job is moved by as much.

    Or an hour taken off the clock would keep the model for another hour, and starve the watchdog.
    """

    def __init__(self) -> None:
        # By default a job that is a second late is dropped, as every one is after a suspend.
        super().__init__(timezone=UTC, job_defaults={"misfire_grace_time": None})
        self._offset_s = time.time() - elapsed_s()

    def follow_clock(self) -> None:
        if abs(jump_s := time.time() - elapsed_s() - self._offset_s) > _JUMP_S:
            self._offset_s += jump_s
            for job in self.get_jobs():
                job.modify(next_run_time=job.next_run_time + timedelta(seconds=jump_s))

    def _process_jobs(self) -> object:
        self.follow_clock()
        return super()._process_jobs()


class Timers:
    def __init__(self) -> None:
        self._scheduler = _SteadyScheduler()
        self._scheduler.start()

    def after(self, name: str, seconds: float, action: Callable[[], object]) -> None:
        self._set(name, DateTrigger(datetime.now(UTC) + timedelta(seconds=seconds), UTC), action)

    def every(self, name: str, seconds: float, action: Callable[[], object]) -> None:
        self._set(name, IntervalTrigger(seconds=seconds, timezone=UTC), action)

    def cancel(self, name: str) -> None:
        with contextlib.suppress(JobLookupError):
            self._scheduler.remove_job(name)

    def close(self) -> None:
        self._scheduler.shutdown(wait=False)

    def _set(self, name: str, trigger: BaseTrigger, action: Callable[[], object]) -> None:
        async def on_the_loop() -> None:  # APScheduler would run a plain function on a thread
            action()

        self._scheduler.follow_clock()
        self._scheduler.add_job(on_the_loop, trigger, id=name, replace_existing=True)
