"""The guards for an agent whose model runs elsewhere: it reports, and is told whether to go on."""

import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from demur.arguments import as_text
from demur.chat import Message, Tool, ToolCall
from demur.classifier.message import classify_message, spoken_text
from demur.daemon import guard_bodies as bodies
from demur.daemon.accounts import Accounts
from demur.daemon.callers import Caller
from demur.daemon.enforcer import Audience, Enforcer
from demur.daemon.guard_bodies import Decision
from demur.daemon.hearing import Heard
from demur.daemon.live_settings import LiveSettings
from demur.daemon.questions import Question
from demur.daemon.records import run_row
from demur.daemon.run import HandBack, Run
from demur.daemon.runs import Runs
from demur.display import preview
from demur.errors import NotFoundError
from demur.fingerprint import Fingerprinter
from demur.forecast.quote import Cost
from demur.guards.history import MAX_THREADS
from demur.guards.repetitive_output import TextWatcher
from demur.guards.spend import Spend, money
from demur.guards.verdict import Verdict
from demur.guards.watch import Result
from demur.ledger.store import Ledger
from demur.recent import Recent

_NOES = 2  # a caller that asks its own user tells demur of a no only by not reporting
_MAX_OPEN = 1000  # for each run: checks that were never followed by their report


@dataclass
class _ModelCall:
    model: str
    thread: str
    reserved: Spend
    row: int
    started: float = field(default_factory=time.monotonic)


@dataclass
class _Unreported:
    model_calls: Recent[str, _ModelCall] = field(default_factory=lambda: Recent(_MAX_OPEN))
    # Questions that the caller put to its own user, by call id. A report means that they said yes.
    asked: Recent[str, tuple[Verdict, Message]] = field(default_factory=lambda: Recent(_MAX_OPEN))
    # By thread: a reply with no action so far.
    replies: Recent[str, str] = field(default_factory=lambda: Recent(MAX_THREADS))


class GuardApi:
    def __init__(
        self,
        *,
        settings: LiveSettings,
        runs: Runs,
        enforcer: Enforcer,
        accounts: Accounts,
        ledger: Ledger,
        fingerprint: Fingerprinter,
    ) -> None:
        self._settings = settings
        self._runs = runs
        self._enforcer = enforcer
        self._accounts = accounts
        self._ledger = ledger
        self._fingerprint = fingerprint
        self._unreported: WeakKeyDictionary[Run, _Unreported] = WeakKeyDictionary()

    async def start(self, body: bodies.Start, caller: Caller) -> Decision:
        """The person has spoken. A named run is joined; a session gets a new one."""
        text, caller = spoken_text(body.task), body.on(caller)._replace(limits=body.limits)
        heard, run = Heard(text, classify_message(text, body.previous)), self._runs.named_by(caller)
        if run is None or (text and not body.run):
            run = self._runs.begin(heard, caller, time.monotonic())
        elif text:
            run.watch.hear(*heard)
        if body.unattended:
            run.watch.leave_unattended()
        self._ledger.put("runs", run_row(self._runs.join(run, caller)))
        return self._standing(run)

    async def before_model_call(self, body: bodies.ModelCall, caller: Caller) -> Decision:
        run, thread = self._run(body, caller), body.thread
        unreported, price = self._unreported[run], self._settings.current.prices.get(body.model)
        tokens = body.input_tokens, body.max_output_tokens
        reserved = Spend(tokens=sum(tokens), money=money(price, *tokens))

        async def check(audience: Audience) -> Decision:
            enforce, nudge = self._enforcer.enforce, None
            if (text := unreported.replies.pop(thread, None)) is not None:
                reply = Message("assistant", text)  # it did nothing, which is a step too
                verdict = run.watch.judge(reply, (), time.monotonic(), thread=thread)
                run.watch.deliver(reply, time.monotonic(), thread=thread)
                nudge = await enforce(run, verdict, audience)
            verdict = run.watch.before_step(time.monotonic(), thread=thread, prompt=body.messages())
            if nudge := await enforce(run, verdict, audience) or nudge:
                return Decision.of(run.id, nudge)
            # Nothing is awaited between this check and the charge, so two callers cannot both fit.
            await enforce(run, self._accounts.check(run, reserved, body.model), audience)
            self._accounts.charge(run, reserved)
            row = self._ledger.open_request(run_row(run), _request_row(run, body, reserved))
            ticket = secrets.token_hex(8)
            unreported.model_calls[ticket] = _ModelCall(body.model, thread, reserved, row)
            return Decision(run.id, "allow", ticket=ticket)

        return await self._decide(run, body, self._fingerprint(run.id, body.model), check)

    async def after_model_call(self, body: bodies.ModelReport, caller: Caller) -> Decision:
        """What was really used replaces what was reserved, even if the run has stopped since."""
        run = self._run(body, caller)
        if (call := self._unreported[run].model_calls.pop(body.ticket, None)) is None:
            raise NotFoundError("That ticket is not open in this run. Report each model call once.")
        price, seconds = (
            self._settings.current.prices.get(call.model),
            time.monotonic() - call.started,
        )
        paid = money(price, body.input_tokens, body.output_tokens)
        used = Spend(body.input_tokens + body.output_tokens, seconds, 0, paid)
        self._accounts.charge(run, used.plus(call.reserved, -1))
        cost = Cost(
            seconds, None, None, body.input_tokens, 0, body.output_tokens, paid if price else None
        )
        self._ledger.close_request(call.row, run_row(run), "reported", cost)
        self._unreported[run].replies[call.thread] = body.text
        watching = "repetitive_output" not in self._settings.current.guards.off
        return await self._react(run, TextWatcher().feed(body.text) if watching else None)

    async def before_action(self, body: bodies.Action, caller: Caller) -> Decision:
        run, ticket = self._run(body, caller), body.id or secrets.token_hex(8)
        arguments = body.arguments
        text = as_text(arguments)
        reply = Message("assistant", tool_calls=(ToolCall(ticket, body.tool, text),))

        async def check(audience: Audience) -> Decision:
            self._unreported[run].replies.pop(body.thread, None)
            tools = [Tool(body.tool, body.description)]
            verdict = run.watch.judge(reply, tools, time.monotonic(), thread=body.thread)
            self._ledger.put("runs", run_row(run))  # for its count of steps
            asking = verdict and verdict.kind == "ask" and not self._enforcer.observing
            if verdict and asking and body.on_ask == "caller":
                asked = self._unreported[run].asked
                if sum(earlier.action == verdict.action for earlier, _ in asked.values()) >= _NOES:
                    sentence = f"This call was asked about {_NOES} times, and never allowed."
                    raise HandBack(Verdict("stop", "declined", sentence, verdict.action))
                self._enforcer.record(run, verdict)
                asked[ticket] = (verdict, reply)
                return Decision.of(run.id, verdict, ticket=ticket)
            if nudge := await self._enforcer.enforce(run, verdict, audience):
                return Decision.of(run.id, nudge)
            run.watch.deliver(reply, time.monotonic(), thread=body.thread)
            return Decision(run.id, "allow", ticket=ticket)

        subject = self._fingerprint(run.session or run.id, body.tool, text)
        return await self._decide(run, body, subject, check)

    async def after_action(self, body: bodies.ActionReport, caller: Caller) -> Decision:
        run, now = self._run(body, caller), time.monotonic()
        if asked := self._unreported[run].asked.pop(body.ticket, None):
            self._enforcer.grant(run, asked[0], "yes")
            run.watch.deliver(asked[1], now, thread=body.thread)
        result = Result(
            body.ticket, body.output, body.failure, body.succeeded, body.side_effect, body.progress
        )
        return await self._react(run, run.watch.report(result, now, thread=body.thread))

    async def finish(self, body: bodies.Finish, caller: Caller) -> Decision:
        """A run that was stopped stays stopped, whatever its agent claims."""
        run = self._run(body, caller)
        run.ending = None if run.stop else body.ending
        self._ledger.put("runs", run_row(run))
        return self._standing(run)

    def _run(self, body: bodies.Addressed, caller: Caller) -> Run:
        """One that was never started has no task, and every guard but `low_confidence` applies."""
        caller = body.on(caller)
        if (run := self._runs.named_by(caller)) is None:
            run = self._runs.begin(Heard("", classify_message("")), caller, time.monotonic())
            self._ledger.put("runs", run_row(run))
        self._unreported.setdefault(run, _Unreported())
        return self._runs.join(run, caller)

    async def _decide(
        self,
        run: Run,
        body: bodies.Check,
        subject: str,
        check: Callable[[Audience], Awaitable[Decision]],
    ) -> Decision:
        if self._enforcer.standing_stop(run):
            return self._standing(run)
        told: list[object] = []
        audience = Audience(subject, body.on_ask == "wait", told.append, body.wait_s)
        try:
            async with run.stoppable():
                return await check(audience)
        except HandBack as cause:
            if not cause.final and isinstance(question := told[-1], Question):
                return Decision.of(run.id, cause.verdict, kind="ask", question=question.id)
            self._enforcer.hand_back(run, cause)
            return self._standing(run)

    async def _react(self, run: Run, verdict: Verdict | None) -> Decision:
        """To a report, which is of the past: there is nothing left to ask about or to withhold."""
        if run.stop or verdict is None or verdict.kind == "ask":
            return self._standing(run)
        try:
            if nudge := await self._enforcer.enforce(run, verdict, Audience("")):
                return Decision.of(run.id, nudge)
        except HandBack as cause:
            self._enforcer.hand_back(run, cause)
        return self._standing(run)

    @staticmethod
    def _standing(run: Run) -> Decision:
        if run.stop is None:
            return Decision(run.id, "allow")
        return Decision.of(run.id, run.stop.verdict, card=run.stop.card)


def _request_row(run: Run, body: bodies.ModelCall, reserved: Spend) -> dict[str, object]:
    """With the reservation as its cost, which stands if no report ever comes."""
    return {
        "run": run.id,
        "started_at": time.time(),
        "client": run.client,
        "model": preview(body.model),
        "prompt_tokens": body.input_tokens,
        "cached_tokens": 0,
        "reply_tokens": body.max_output_tokens,
        "money": reserved.money,
    }
