"""Named timers on APScheduler. Setting a name again replaces its timer."""

import contextlib
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.date import DateTrigger
from apscheduler.triggers.interval import IntervalTrigger


class Timers:
    def __init__(self) -> None:
        # By default a job that is a second late is dropped, as every one is after a suspend.
        self._scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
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

        self._scheduler.add_job(on_the_loop, trigger, id=name, replace_existing=True)
