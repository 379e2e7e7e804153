"""A request's way: run -> classify -> quote -> [ask] -> queue -> load -> generate -> ledger."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import structs

from demur.chat import ReplyEvent, Request, Scores, Text
from demur.daemon.events import Events
from demur.daemon.job import Accepted, Answered, Job, Outcome, Updates
from demur.daemon.live_settings import LiveSettings
from demur.daemon.questions import Question, Questions
from demur.daemon.quoting import Quoter
from demur.daemon.records import request_row, run_row
from demur.daemon.runs import Caller, Runs, hear
from demur.engine.protocol import Engine, Progress
from demur.errors import DemurError
from demur.fingerprint import Fingerprinter
from demur.forecast.length import Length
from demur.forecast.measures import Span
from demur.forecast.quote import Cost, Quote
from demur.guards.card import card
from demur.guards.cost import ALLOWANCE_TOKENS, Budget, allowance_s, cost_gate
from demur.guards.verdict import Verdict
from demur.hardware.meter import Meter
from demur.hardware.nvidia import Nvml
from demur.ledger.store import Ledger
from demur.scheduler.host import Host
from demur.units import format_duration

_log = logging.getLogger(__name__)


class HandBack(Exception):  # noqa: N818  (an outcome, not an error)
    def __init__(self, verdict: Verdict, then: str = "") -> None:
        self.verdict, self.then = verdict, then


class LastTask(NamedTuple):
    run: str
    outcome: str
    cost: Cost


class Pipeline:
    def __init__(
        self,
        *,
        settings: LiveSettings,
        host: Host,
        ledger: Ledger,
        questions: Questions,
        events: Events,
        nvml: Nvml,
        fingerprint: Fingerprinter,
    ) -> None:
        self.working: Job | None = None
        self.last: LastTask | None = None
        self._settings = settings
        self._host = host
        self._ledger = ledger
        self._questions = questions
        self._events = events
        self._nvml = nvml
        self._fingerprint = fingerprint
        self._runs = Runs(fingerprint)
        self._quoter = Quoter(host, ledger)
        self._tasks: set[asyncio.Task[None]] = set()

    async def estimate(self, request: Request) -> tuple[str, Quote, Scores]:
        model, scores = self._settings.library.find(request.model), hear(request.messages).scores
        return model.name, (await self._quoter.offer(model, request, scores.size)).quote, scores

    def submit(self, request: Request, caller: Caller, updates: Updates) -> asyncio.Task[None]:
        """Serve a request into `updates`. Cancel the task when its client has gone."""
        task = asyncio.create_task(self._serve(request, caller, updates))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _serve(self, request: Request, caller: Caller, updates: Updates) -> None:
        try:
            job = await self._admit(request, caller, updates)
            updates.put_nowait(await self._run_recorded(job))
        except DemurError as error:
            updates.put_nowait(error)
        except asyncio.CancelledError:
            updates.put_nowait(DemurError("The daemon is shutting down. Try again."))
            raise
        except Exception as error:
            _log.exception("A request failed")
            updates.put_nowait(DemurError(f"A fault in demur ({error!r}). Its log has more."))

    async def _admit(self, request: Request, caller: Caller, updates: Updates) -> Job:
        arrived = time.monotonic()
        model, heard = self._settings.library.find(request.model), hear(request.messages)
        offer = await self._quoter.offer(model, request, heard.scores.size)
        job = Job(
            request=request,
            caller=caller,
            heard=heard,
            model=model,
            fingerprint=self._fingerprint(model.name, request.messages, request.options),
            run=self._runs.enter(request.messages, heard, caller, arrived),
            updates=updates,
            **offer._asdict(),
        )
        job.run.budget.agreed_s = max(job.run.budget.agreed_s, caller.allow_s)
        job.run.stop_reason = None
        self._set_allowance(job)
        job.tell(Accepted(job.run.id, model.name, job.quote, job.draft.prompt.notice))
        return job

    async def _run_recorded(self, job: Job) -> Outcome:
        row = self._ledger.open_request(run_row(job.run), request_row(job))
        self._events.publish("request", run=job.run.id, model=job.model.name, quote=job.quote)
        outcome, text, reply = "error", None, None
        try:
            try:
                await self._run(job)
            except HandBack as stop:
                draft = job.reply().content
                text = card(stop.verdict, task=job.run.task, draft=draft, then=stop.then)
                job.events.append(Text(f"\n\n{text}" if draft else text))
                job.run.stop_reason = stop.verdict.reason
            reason = job.run.stop_reason if text else None
            finish = "stop" if text else job.draft.finish or "stop"
            outcome, reply = reason or finish, job.reply()
            return Outcome(reply, finish, reason, text, job.heard.scores, job.quote, job.cost())
        except asyncio.CancelledError:
            outcome = "cancelled"
            raise
        finally:
            self._runs.leave(job.run, reply, time.monotonic())
            self._record(job, row, outcome)

    async def _run(self, job: Job) -> None:
        quote = job.quote
        if job.run.requests == 1 and not job.caller.allow_s:
            await self._pass_batch_gate(job)
        while True:
            if verdict := cost_gate(job.run.budget, quote, agent=job.agent):
                await self._ask(job, verdict, job.fingerprint)
                job.run.budget.agree(job.run.budget.grant_s(quote, agent=job.agent))
            async with self._host.turn(job.model) as engine:
                await self._take_turn(job, engine)
                if job.draft.finish:
                    return
                quote = await self._quoter.requote(job, engine)

    async def _pass_batch_gate(self, job: Job) -> None:
        batch = job.run.batch
        if batch.declined:
            sentence = "A person said no to more requests from this client."
            raise HandBack(Verdict("stop", "declined", sentence), "Wait a minute, and start again.")
        if not batch.budget.spent_s or cost_gate(job.run.budget, job.quote, agent=job.agent):
            return  # it is the first, or is asked about in its own right
        if verdict := cost_gate(batch.budget, job.quote, agent=True, batch=True):
            try:
                await self._ask(job, verdict, batch.id, shared=True)
            except HandBack as stop:
                batch.declined = stop.verdict.reason == "declined"
                raise
            batch.budget.agree(batch.budget.grant_s(job.quote, agent=True))

    async def _ask(self, job: Job, verdict: Verdict, subject: str, *, shared: bool = False) -> None:
        """Return on a yes. Anything else hands the run back."""
        asked: list[Question] = []

        def on_open(question: Question) -> None:
            asked.append(question)
            job.tell(question)

        within_s = self._settings.current.budget.answer_within
        answer = await self._questions.ask(
            verdict,
            run=job.run.id,
            task=job.run.task,
            subject=subject,
            within_s=within_s,
            wait=job.caller.wait,
            shared=shared,
            on_open=on_open,
        )
        if asked and answer:
            job.tell(Answered(answer))
        if answer == "yes":
            return
        about = verdict.sentence.removesuffix(" Proceed?")
        if answer == "no":
            raise HandBack(Verdict("stop", "declined", f"A person said no. {about}"))
        then = f"To allow it, run `demur approve {asked[0].id}` and send the request again."
        if answer is None:
            raise HandBack(structs.replace(verdict, kind="stop", sentence=about), then)
        sentence = f"Nobody answered within {format_duration(within_s)}. {about}"
        raise HandBack(Verdict("stop", "approval_timeout", sentence), then)

    async def _take_turn(self, job: Job, engine: Engine) -> None:
        """Work until the reply is finished or the run's budget is spent."""

        def take(event: ReplyEvent | Progress | Span) -> None:
            if isinstance(event, Span):
                job.spans.append(event)
                job.forecaster.learn([event])
            elif isinstance(event, Progress):
                job.tell(event)
                job.progress = event
                self._events.publish("progress", run=job.run.id, **structs.asdict(event))
            else:
                job.tell(event)
                job.progress = None
                job.events.append(event)

        meter = Meter(engine.pid or 0, self._nvml if job.forecaster.device.gpu else None)
        self.working = job
        try:
            if engine.placement is None:
                with self._charged(job):
                    started = time.monotonic()
                    await engine.load(job.draft.prompt.length + len(job.draft.tokens), take)
                    take(Span("load", time.monotonic() - started))
            if not job.forecaster.measured:
                await engine.calibrate(take)  # demur's own work, so the run is not charged
                self._set_allowance(job)
                job.tell(quote := await self._quoter.requote(job, engine))
                if cost_gate(job.run.budget, quote, agent=job.agent):
                    return
            with self._charged(job), contextlib.suppress(TimeoutError):
                async with asyncio.timeout(job.run.budget.remaining_s):
                    await engine.generate(job.draft, take)
        finally:
            self.working = None
            job.draws.append(meter.stop())

    @contextlib.contextmanager
    def _charged(self, job: Job) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            run = job.run
            budgets: list[Budget] = [
                run.budget,
                *([] if run.budget.agreed_s else [run.batch.budget]),
            ]
            for budget in budgets:
                budget.spent_s += time.monotonic() - started

    def _set_allowance(self, job: Job) -> None:
        run, settings = job.run, self._settings.current.budget
        size_s = job.forecaster.writing_s(ALLOWANCE_TOKENS[run.scores.size], 0)
        run.budget.allowance_s = allowance_s(size_s, settings)
        run.batch.budget.allowance_s = settings.ask_over

    def _record(self, job: Job, row: int | None, outcome: str) -> None:
        cost = job.cost()
        self._ledger.close_request(row, run_row(job.run), outcome, cost, job.spans)
        if draw := job.draw():
            job.forecaster.learn([draw])
            self.last = LastTask(job.run.id, outcome, cost)
        if outcome in ("stop", "tool_calls"):
            size, thinking = job.heard.scores.size, job.draft.prompt.thinking
            job.forecaster.learn([Length(cost.reply_tokens, size, thinking)])
        self._events.publish("reply", run=job.run.id, outcome=outcome, cost=cost)
