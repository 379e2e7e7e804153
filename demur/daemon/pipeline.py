"""A request's way: run -> classify -> guards -> generate -> guards -> [ask] -> reply -> ledger."""

import asyncio
import time
from typing import NamedTuple

from msgspec import structs

from demur.chat import Finish, Message, Request, Scores, Text
from demur.daemon import no_action, notes
from demur.daemon.callers import Caller
from demur.daemon.enforcer import Audience, Enforcer
from demur.daemon.events import Events
from demur.daemon.feed import Feed
from demur.daemon.hearing import hear, is_final
from demur.daemon.intake import Intake
from demur.daemon.job import Accepted, Card, Job, Outcome, message_of
from demur.daemon.live_settings import LiveSettings
from demur.daemon.log import log_once
from demur.daemon.quoting import Quoter
from demur.daemon.records import lesson_of, request_row, run_row
from demur.daemon.run import HandBack, Stop
from demur.daemon.runs import Runs
from demur.daemon.turns import Turns
from demur.errors import RunStoppedError
from demur.fingerprint import Fingerprinter
from demur.forecast.quote import Cost, Quote
from demur.ledger.store import Ledger


class LastTask(NamedTuple):
    run: str
    outcome: str
    cost: Cost


class Pipeline:
    def __init__(
        self,
        *,
        settings: LiveSettings,
        intake: Intake,
        runs: Runs,
        quoter: Quoter,
        turns: Turns,
        enforcer: Enforcer,
        ledger: Ledger,
        events: Events,
        fingerprint: Fingerprinter,
    ) -> None:
        self.last: LastTask | None = None
        self._settings = settings
        self._runs = runs
        self._quoter = quoter
        self._turns = turns
        self._enforcer = enforcer
        self._ledger = ledger
        self._events = events
        self._fingerprint = fingerprint
        self._intake = intake

    async def estimate(self, request: Request, caller: Caller) -> tuple[str, Quote, Scores]:
        model, (said, scores) = self._settings.library.find(request.model), hear(request.messages)
        offer = await self._quoter.offer(model, _for_the_model(request, caller), scores.size, said)
        return model.name, offer.quote, scores

    async def count_tokens(self, request: Request, caller: Caller) -> int:
        model = self._settings.library.find(request.model)
        return await self._quoter.count_tokens(model, _for_the_model(request, caller))

    def submit(self, request: Request, caller: Caller) -> Feed:
        """Start on a request. If it repeats one that waits for a person, join that instead."""
        request = _for_the_model(request, caller)
        fingerprint = self._fingerprint(request)
        key = fingerprint, caller.group, caller.run, caller.session
        for feed in self._intake.held(key) if caller.wait else ():
            # While a nameless client still waits, this is its twin, and one yes is not for two.
            if feed.unread or caller.run or caller.session:
                return feed

        async def work(feed: Feed) -> Outcome:
            return await self._run(await self._admit(request, caller, fingerprint, feed))

        return self._intake.start(work, key)

    async def _admit(self, request: Request, caller: Caller, fingerprint: str, feed: Feed) -> Job:
        arrived = time.monotonic()
        model, heard = self._settings.library.find(request.model), hear(request.messages)
        offer = await self._quoter.offer(model, request, heard.scores.size, heard.text)
        run = self._runs.enter(request, heard, caller, arrived)
        run.budget.agreed_s = max(run.budget.agreed_s, caller.allow_s)
        price = self._settings.current.prices.get(model.name)
        return Job(
            request, caller, heard, run, model, price, offer, offer.quote, fingerprint, feed.tell
        )

    async def _run(self, job: Job) -> Outcome:
        run, request = job.run, job.request
        job.row = self._ledger.open_request(run_row(run), request_row(job))
        outcome, reply = "error", None
        try:
            stop = self._enforcer.standing_stop(run)
            if stop and self._runs.drops_card(run, request):
                outcome = stop.verdict.reason
                raise RunStoppedError(stop.card)
            job.tell(Accepted(run.id, job.model.name, job.quote, notice := job.draft.prompt.notice))
            if notice:
                log_once(f"{job.model.name}: {notice}")
            self._events.publish("request", run=run.id, model=job.model.name, quote=job.quote)
            if stop := stop or await self._answer_or_stop(job):
                job.delivered.append(card := Text(("\n\n" if job.has_text else "") + stop.card))
                job.tell(Card(card.text, stop.verdict.reason))
                self._runs.give_card(run, request)
            reply, reason = message_of(job.delivered), stop.verdict.reason if stop else None
            cut_short = not stop and job.draft.finish == "length" and not reply.tool_calls
            finish: Finish = "tool_calls" if reply.tool_calls else "length" if cut_short else "stop"
            outcome = reason or finish
            if not stop and not run.is_aside(request):
                run.ending = job.ending or ("done" if is_final(reply) and not cut_short else None)
            return Outcome(
                reply, finish, reason, job.ending, job.heard.scores, job.quote, job.cost()
            )
        except asyncio.CancelledError:
            outcome = "cancelled"
            raise
        finally:
            self._runs.leave(run, request, reply and notes.cleaned(reply), time.monotonic())
            self._record(job, outcome)

    async def _answer_or_stop(self, job: Job) -> Stop | None:
        try:
            async with job.run.stoppable():
                await self._answer(job)
        except HandBack as cause:
            draft, aside = message_of(job.written).content, job.run.is_aside(job.request)
            return self._enforcer.hand_back(job.run, cause, draft, aside=aside)
        return None

    async def _answer(self, job: Job) -> None:
        run, watch, enforce = job.run, job.run.watch, self._enforcer.enforce
        audience = Audience(job.fingerprint, job.caller.wait, job.show)
        thread = watch.follow(job.request.messages, time.monotonic())
        verdict = watch.before_step(time.monotonic(), thread=thread, prompt=job.request.messages)
        nudge = await enforce(run, verdict, audience)
        if reminder := (nudge.sentence if nudge else None) or run.reminders.pop(thread, None):
            await self._try_again(job, notes.reminded(job.request, reminder))
        while True:
            await self._turns.generate(job, audience)
            reply = self._finished_reply(job)
            verdict = watch.judge(reply, job.request.options.tools, time.monotonic(), thread=thread)
            if verdict and verdict.action:  # a retry's reply is new, but the action may be the same
                subject = self._fingerprint(
                    [(c.name, c.arguments) for c in reply.tool_calls], run.asker
                )
                nudge = await enforce(run, verdict, audience._replace(subject=subject))
            else:
                nudge = await enforce(run, verdict, audience)
            if nudge is None or not reply.tool_calls:
                break
            said = (
                f"A tool call was withheld ({nudge.reason}). The model was told: {nudge.sentence}"
            )
            job.deliver(Text(notes.note(said, after_text=job.has_text)))
            await self._try_again(job, notes.withheld(job.request, reply, nudge.sentence))
        if nudge:
            run.reminders[thread] = nudge.sentence
        watch.deliver(reply, time.monotonic(), thread=thread)
        for call in reply.tool_calls:
            job.deliver(call)

    def _finished_reply(self, job: Job) -> Message:
        reply, explanation = no_action.taken_out(message_of(job.written), job.request)
        if explanation is None:
            return reply
        job.ending = no_action.NAME
        job.deliver(text := Text(("\n\n" if reply.content else "") + explanation))
        return structs.replace(reply, content=reply.content + text.text)

    async def _try_again(self, job: Job, request: Request) -> None:
        offer = await self._quoter.offer(job.model, request, job.heard.scores.size, job.heard.text)
        job.earlier.append(job.draft)
        job.request, job.offer, job.written = request, offer, []

    def _record(self, job: Job, outcome: str) -> None:
        cost, forecaster, lesson = job.cost(), job.offer.forecaster, lesson_of(job, outcome)
        self._ledger.close_request(job.row, run_row(job.run), outcome, cost, lesson)
        if draw := job.draw():
            forecaster.learn([draw])
            self.last = LastTask(job.run.id, outcome, cost)
        if lesson.length:
            forecaster.learn([lesson.length])
        self._events.publish("reply", run=job.run.id, outcome=outcome, cost=cost)


def _for_the_model(request: Request, caller: Caller) -> Request:
    request = notes.without_notes(request)
    return request if caller.needs_call else no_action.offered(request)
