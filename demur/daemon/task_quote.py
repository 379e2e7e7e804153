"""One quote for a whole task, asked about before its agent takes a step."""

from demur.chat import Message, Request
from demur.daemon.callers import Caller
from demur.daemon.enforcer import Audience, Enforcer
from demur.daemon.feed import Feed
from demur.daemon.hearing import hear
from demur.daemon.job import Accepted, Card, Outcome
from demur.daemon.live_settings import LiveSettings
from demur.daemon.quoting import Quoter
from demur.daemon.run import HandBack
from demur.daemon.runs import Runs
from demur.forecast.quote import Cost
from demur.forecast.task import task_quote
from demur.guards.cost import allowance_s, cost_gate
from demur.guards.spend import never_measured
from demur.ledger.store import Ledger


class TaskQuoter:
    def __init__(
        self, settings: LiveSettings, runs: Runs, quoter: Quoter, enforcer: Enforcer, ledger: Ledger
    ) -> None:
        self._settings = settings
        self._runs = runs
        self._quoter = quoter
        self._enforcer = enforcer
        self._ledger = ledger

    async def serve(self, request: Request, caller: Caller, feed: Feed) -> Outcome:
        """`request` is the run's first. It is answered as an empty reply, or with a card."""
        run, model = self._runs.get(caller.run or ""), self._settings.library.find(request.model)
        offer = await self._quoter.offer(model, request, run.size)
        size_s = offer.size_s(run.size)
        past_s = self._ledger.task_seconds(offer.description.profile, run.client, run.size)
        quote = task_quote(offer.quote, size_s, past_s)
        budget, audience = run.budget, Audience(run.said, caller.wait, feed.tell)
        budget.allowance_s = allowance_s(size_s, self._settings.current.budget)
        budget.agreed_s = max(budget.agreed_s, caller.allow_s)
        feed.tell(Accepted(run.id, model.name, quote, offer.draft.prompt.notice))
        stop = None
        try:
            async with run.stoppable():
                if run.watch.unattended and not offer.forecaster.measured:
                    await self._enforcer.enforce(run, never_measured(model.name), audience)
                if verdict := cost_gate(budget, quote, agent=True):
                    await self._enforcer.enforce(run, verdict, audience)
                    budget.agree(budget.grant_s(quote, agent=True))
        except HandBack as cause:
            stop = self._enforcer.hand_back(run, cause)
            feed.tell(Card(stop.card, stop.verdict.reason))
        reply, reason = (
            Message("assistant", stop.card if stop else ""),
            stop.verdict.reason if stop else None,
        )
        scores, nothing = hear(request.messages).scores, Cost(0.0, None, None, 0, 0, 0)
        return Outcome(reply, "stop", reason, None, scores, quote, nothing)
