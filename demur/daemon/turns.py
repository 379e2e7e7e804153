"""Generating one draft: quote -> [ask] -> queue -> load -> generate, until it is finished."""

import asyncio
import contextlib
import math
import time
from collections.abc import Iterator

from demur.daemon.accounts import Accounts
from demur.daemon.enforcer import Audience, Enforcer
from demur.daemon.events import Events
from demur.daemon.job import Job, Notice
from demur.daemon.live_settings import LiveSettings
from demur.daemon.output import Output
from demur.daemon.quoting import Quoter
from demur.daemon.run import HandBack
from demur.daemon.sharing import Sharing
from demur.daemon.shift import Shift
from demur.engine.protocol import Engine
from demur.forecast.measures import Span
from demur.forecast.quote import Quote
from demur.guards.cost import allowance_s, cost_gate
from demur.guards.spend import Spend, headroom, money
from demur.guards.verdict import Verdict
from demur.ledger.store import Ledger
from demur.scheduler.host import Host
from demur.scheduler.pause import TakenBackError

_BETWEEN_STEPS_S = 30.0


class Turns:
    def __init__(
        self,
        *,
        settings: LiveSettings,
        host: Host,
        enforcer: Enforcer,
        accounts: Accounts,
        ledger: Ledger,
        events: Events,
        quoter: Quoter,
        sharing: Sharing,
    ) -> None:
        self.shift: Shift | None = None
        self._attended_at = -math.inf
        self._settings = settings
        self._host = host
        self._enforcer = enforcer
        self._accounts = accounts
        self._ledger = ledger
        self._events = events
        self._quoter = quoter
        self._sharing = sharing

    def user_at_work(self) -> bool:
        """Now or a moment ago: an agent leaves the engine free while it runs a tool."""
        return self._host.busy or time.monotonic() - self._attended_at < _BETWEEN_STEPS_S

    async def generate(self, job: Job, audience: Audience) -> None:
        run = job.run
        watching = "repetitive_output" not in self._settings.current.guards.off
        output = Output(job, self._events, watching=watching)
        self._set_allowance(job)
        if run.requests == 1 and not job.caller.allow_s and not job.earlier:
            await self._pass_batch_gate(job, audience)
        while not job.draft.finish:
            quote = job.offer.quote
            await self._enforcer.enforce(run, self._over_limit(job, quote), audience)
            # A reply that has to start over gets an agent's larger grant, or it might never end.
            agent = job.agent or job.draft.counted is not None
            if verdict := cost_gate(run.budget, quote, agent=agent):
                await self._enforcer.enforce(run, verdict, audience)
                run.budget.agree(run.budget.grant_s(quote, agent=agent))
            await self._work(job, output)
            if loop := output.take_loop():
                self._enforcer.record(run, loop)
                if not self._enforcer.observing:
                    # A title that loops is cut off, and the task that it is for goes on.
                    raise HandBack(loop, final=not run.is_aside(job.request))
        capped = job.draft.written_tokens >= (job.draft.limit or math.inf)
        if job.draft.finish == "length" and (capped or not job.offer.description.pauses):
            await self._enforcer.enforce(run, self._over_limit(job, None), audience)

    async def _pass_batch_gate(self, job: Job, audience: Audience) -> None:
        batch = job.run.batch
        if batch.declined:
            sentence = "A person said no to more requests from this client."
            raise HandBack(Verdict("stop", "declined", sentence), "Wait a minute, and start again.")
        if not batch.budget.spent_s or cost_gate(job.run.budget, job.quote, agent=job.agent):
            return  # it is the first, or is asked about in its own right
        if verdict := cost_gate(batch.budget, job.quote, agent=True, batch=True):
            try:
                together = audience._replace(subject=batch.id, shared=True)
                await self._enforcer.enforce(job.run, verdict, together)
            except HandBack as stop:
                batch.declined = stop.verdict.reason == "declined"
                raise
            batch.budget.agree(batch.budget.grant_s(job.quote, agent=True))

    async def _work(self, job: Job, output: Output) -> None:
        """One turn, in as many parts as pauses cut it into. A pause raises no question."""
        while not job.draft.finish and not output.looped:
            description = job.offer.description
            if description.device.local and (paused := self._host.pause.status()):
                job.tell(Notice(paused.sentence()))
            with contextlib.suppress(TakenBackError):
                async with self._host.turn(job.model, description) as engine:
                    await self._take_turn(job, engine, output)
                    if not job.draft.finish:
                        await _requote(job, engine)
                    break

    async def _take_turn(self, job: Job, engine: Engine, output: Output) -> None:
        """Work until the reply is finished, loops, or has spent what it may."""
        draft, budget = job.draft, job.run.budget
        if self._over_limit(job, job.offer.quote) and not self._enforcer.observing:
            return  # others spent it while this one was in the queue
        pauses = job.offer.description.pauses
        if not pauses:
            draft.counted = draft.cached_tokens = None  # an attempt that was cut is paid for
        with self._on_shift(job, engine) as shift:
            moved = await self._place(job, engine, output, shift)
            quote, forecaster = job.offer.quote, job.offer.forecaster
            if not forecaster.measured:
                await engine.calibrate(output.take)  # demur's own work, so it is not charged
            if moved or (forecaster.measured and quote.time_source == "assumed"):
                self._set_allowance(job)
                job.tell(quote := await _requote(job, engine))
                if cost_gate(budget, quote, agent=job.agent):
                    return
            within_s = min(budget.remaining_s, self._apply_limits(job, quote))
            # Observing must not change a reply, and one that cannot pause would be cut short.
            left_alone = self._enforcer.observing and not pauses
            with shift.charged(), contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if left_alone else within_s) as scope:
                    output.scope = None if left_alone else scope
                    await engine.generate(draft, output.take)

    async def _place(self, job: Job, engine: Engine, output: Output, shift: Shift) -> bool:
        """See that the weights are loaded. True if they are not where the job was quoted for."""
        draft, started, loading = job.draft, time.monotonic(), engine.placement is None
        if loading:
            with shift.charged():
                await engine.load(draft.prompt_tokens + draft.written_tokens, output.take)
        load, description = Span("load", time.monotonic() - started), await engine.start()
        moved = bool(engine.placement) and description.profile != job.offer.description.profile
        if moved:
            said, scores = job.heard
            offer = await self._quoter.offer(job.model, job.request, scores.size, said)
            job.offer, shift.meter.device = offer._replace(draft=draft), description.device
        if loading:
            output.take(load)
            self._sharing.placed(description.shortfall)
        if description.shortfall:
            job.tell(Notice(description.shortfall))
            if loading or moved:
                job.remark(description.shortfall)
        return moved

    def _over_limit(self, job: Job, quote: Quote | None) -> Verdict | None:
        """Whether the limits leave no room for even one more token."""
        unread = quote.prompt_tokens - quote.cached_tokens if quote and not job.draft.tokens else 0
        needed = Spend(tokens=unread + 1, money=money(job.price, unread, 1))
        paid = None if job.offer.description.device.local else job.model.name
        return self._accounts.check(job.run, needed, paid)

    def _apply_limits(self, job: Job, quote: Quote) -> float:
        """Cap the draft at the tokens that the hard limits leave, and give the seconds they do."""
        if self._enforcer.observing:
            return math.inf
        room, draft = headroom(self._accounts.purses(job.run)), job.draft
        unread = 0 if draft.tokens else quote.prompt_tokens - quote.cached_tokens
        tokens = room.tokens - unread
        if token_price := money(job.price, 0, 1):
            tokens = min(tokens, (room.money - money(job.price, unread, 0)) / token_price)
        if not job.offer.description.pauses:  # so it has to end by itself when the budget does
            token_s = job.offer.forecaster.writing_s(1, draft.prompt_tokens)
            affordable = max(job.run.budget.remaining_s / token_s, quote.reply_tokens.typical)
            tokens = min(tokens, affordable if affordable < job.offer.work.max_tokens else math.inf)
        draft.limit = None if math.isinf(tokens) else draft.written_tokens + max(int(tokens), 1)
        return min(room.time, 3600 * room.watt_hours / max(quote.watts, 1))

    @contextlib.contextmanager
    def _on_shift(self, job: Job, engine: Engine) -> Iterator[Shift]:
        device, chosen = job.offer.description.device, job.model.source.gpus
        with self._sharing.cards.metering(engine, device, chosen) as meter:
            shift = self.shift = Shift(job, meter, self._accounts, self._ledger)
            try:
                yield shift
            finally:
                self.shift = None
                if not job.run.watch.unattended:
                    self._attended_at = time.monotonic()
                shift.end()

    def _set_allowance(self, job: Job) -> None:
        run, settings = job.run, self._settings.current.budget
        run.budget.allowance_s = allowance_s(job.offer.size_s(run.size), settings)
        run.batch.budget.allowance_s = settings.ask_over


async def _requote(job: Job, engine: Engine) -> Quote:
    quote = await job.offer.requote(engine)
    job.offer = job.offer._replace(quote=quote)
    return quote
