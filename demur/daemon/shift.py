"""A job's time on the engine: what it has cost so far, and how long it has left."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from typing import Any

from msgspec import structs

from demur.daemon.accounts import Accounts
from demur.daemon.job import Job, Running
from demur.daemon.records import run_row
from demur.forecast.quote import Cost
from demur.guards.spend import Spend, money
from demur.hardware.meter import Meter
from demur.ledger.store import Ledger

_TELL_EVERY_S = 1.0


class Shift:
    """Lasts one turn. Until `end`, the job's client and the ledger are told how it goes."""

    def __init__(self, job: Job, meter: Meter, accounts: Accounts, ledger: Ledger) -> None:
        self.meter = meter
        self._job = job
        self._accounts = accounts
        self._ledger = ledger
        self._tokens_before = job.draft.read_tokens, job.draft.written_tokens
        self._charged_since: float | None = None
        self._tell_later()

    def status(self) -> dict[str, Any]:
        job, budget = self._job, self._job.run.budget
        return {
            "run": job.run.id,
            "task": job.run.task,
            "reply_tokens": job.draft.written_tokens,
            "progress": job.progress and structs.asdict(job.progress),
            **structs.asdict(self._running()),
            "spent_s": budget.spent_s + self._unbilled_s(),
            "allowance_s": budget.spent_s + budget.remaining_s,
        }

    @contextlib.contextmanager
    def charged(self) -> Iterator[None]:
        """For the parts of the turn that count against the run's allowance."""
        run, self._charged_since = self._job.run, time.monotonic()
        try:
            yield
        finally:
            seconds, self._charged_since = self._unbilled_s(), None
            run.budget.spent_s += seconds
            run.batch.budget.spent_s += 0 if run.budget.agreed_s else seconds
            self._accounts.charge(run, Spend(time=seconds))

    def end(self) -> None:
        self._telling.cancel()
        job = self._job
        job.draws.append(draw := self.meter.so_far())
        read = job.draft.read_tokens - self._tokens_before[0]
        written = job.draft.written_tokens - self._tokens_before[1]
        paid = money(job.price, read, written)
        self._accounts.charge(job.run, Spend(read + written, 0, draw.energy_j / 3600, paid))
        if not job.draft.finish:  # it may be parked for a long time
            self._save(job.cost())

    def _save(self, cost: Cost) -> None:
        run = self._job.run
        spent = {"spent_s": run.budget.spent_s + self._unbilled_s()}
        self._ledger.save_progress(self._job.row, {**run_row(run), **spent}, cost)

    def _running(self) -> Running:
        job = self._job
        draw = job.draw(self.meter.so_far())
        assert draw
        return Running(
            seconds_left=job.offer.remaining(job.progress).seconds.typical,
            watt_hours=draw.energy_j / 3600,
            power_w=self.meter.power_w(),
            power_source=draw.source,
        )

    def _unbilled_s(self) -> float:
        return time.monotonic() - self._charged_since if self._charged_since else 0.0

    def _tell_later(self) -> None:
        def tell() -> None:
            self._job.tell(self._running())
            self._save(self._job.cost(self.meter.so_far()))
            self._tell_later()

        self._telling = asyncio.get_running_loop().call_later(_TELL_EVERY_S, tell)
