"""Acts on a verdict, the same way for the gateway and for the guard API."""

import time
from collections.abc import Callable
from typing import NamedTuple

from msgspec import structs

from demur.daemon.capacity import OPEN_QUESTIONS
from demur.daemon.events import Events
from demur.daemon.job import Answered
from demur.daemon.live_settings import LiveSettings
from demur.daemon.questions import LATE_S, Answer, Asking, Choice, Question, Questions
from demur.daemon.records import run_row
from demur.daemon.run import HandBack, Run, Stop
from demur.display import preview
from demur.guards.card import card
from demur.guards.verdict import Verdict
from demur.guards.watch import rules_for
from demur.ledger.store import Ledger
from demur.units import format_duration


class Audience(NamedTuple):
    """Whoever is waiting for the work that a verdict is about."""

    subject: str  # the fingerprint of that work
    wait: bool = True
    tell: Callable[[Question | Answered], None] = lambda _: None
    within_s: float = float("inf")  # how long it can wait, if not as long as the settings say
    shared: bool = False


class Enforcer:
    def __init__(
        self, settings: LiveSettings, questions: Questions, ledger: Ledger, events: Events
    ) -> None:
        self._settings = settings
        self._questions = questions
        self._ledger = ledger
        self._events = events

    @property
    def observing(self) -> bool:
        return self._settings.current.mode == "observe"

    async def enforce(
        self, run: Run, verdict: Verdict | None, audience: Audience
    ) -> Verdict | None:
        """None means go on. A nudge is returned, for the caller to pass on. A stop is raised."""
        if verdict is None:
            return None
        self.record(run, verdict)
        if verdict.kind == "ask":
            answer = "yes" if self.observing else await self._ask(run, verdict, audience)
            self.grant(run, verdict, answer)
        elif verdict.kind == "stop" and not self.observing:
            raise HandBack(verdict)
        return verdict if verdict.kind == "nudge" and not self.observing else None

    def grant(self, run: Run, verdict: Verdict, answer: Answer) -> None:
        if verdict.reason != "cost_gate":  # the caller knows what time was agreed
            run.watch.grant(verdict, for_run=answer != "yes")

    def record(self, run: Run, verdict: Verdict) -> None:
        row = {name: getattr(verdict, name) for name in ("kind", "reason", "sentence")} | {
            "run": run.id,
            "step": run.watch.steps,
            # Only the verbs: an operand may be a secret that no pattern would recognise.
            "action": preview(", ".join(dict.fromkeys(p.verb for p in verdict.permits if p.verb))),
            "enforced": not self.observing,
        }
        self._ledger.put("verdicts", row | {"at": time.time()})
        self._events.publish("verdict", **row)

    def hand_back(self, run: Run, cause: HandBack, draft: str = "", *, aside: bool = False) -> Stop:
        """Stop the run, and whatever else it has under way. The first stop stands.

        An `aside`, such as a title, can be cut off while the run itself goes on.
        """
        if run.stop and run.stop.final:
            return run.stop
        text = card(cause.verdict, task=run.task, draft=draft, then=cause.then)
        if aside and not cause.final:
            return Stop(cause.verdict, text, final=False)
        run.stop, run.ending, run.carded = Stop(cause.verdict, text, cause.final), None, set()
        if cause.final:
            run.interrupt()
            self._questions.withdraw(run.id)
        self._ledger.put("runs", run_row(run))
        self._events.publish("stop", run=run.id, reason=cause.verdict.reason, card=text)
        return run.stop

    def standing_stop(self, run: Run) -> Stop | None:
        """The stop that still holds as a run comes back. A late yes lifts one for lack of a yes."""
        timed_out = run.stop and run.stop.verdict.reason == "approval_timeout"
        if run.stop and (
            not run.stop.final or (timed_out and self._questions.approved_late(run.id))
        ):
            run.stop = None
        return run.stop

    async def _ask(self, run: Run, verdict: Verdict, audience: Audience) -> Answer:
        """Any kind of yes. Anything else hands the run back."""
        asked: list[Question] = []

        def tell(question: Question) -> None:
            asked.append(question)
            audience.tell(question)

        within_s = min(self._settings.current.budget.answer_within, audience.within_s)
        if run.watch.unattended:
            within_s = LATE_S  # nothing waits for it, and it has to be there in the morning
        subject = f"{verdict.reason} {audience.subject}"
        rules = rules_for(verdict, run.watch.folder) if run.watch.folder else []
        asking = Asking(
            verdict,
            run.id,
            run.task,
            subject,
            _choices(verdict, storable=bool(rules)),
            within_s,
            shared=audience.shared,
            kept=run.watch.unattended,
            on_always=lambda: self._settings.add_rules(rules),
        )
        answer = await self._questions.ask(asking, wait=audience.wait, tell=tell)
        if asked and answer:
            audience.tell(Answered(answer))
        if answer in ("yes", "run", "always"):
            return answer
        stop = structs.replace(verdict, kind="stop")
        if answer == "no":
            sentence = f"A person said no. {verdict.sentence}"
            raise HandBack(structs.replace(stop, reason="declined", sentence=sentence))
        if answer == "crowded":
            sentence = (
                f"{OPEN_QUESTIONS} questions are open, so this was not asked. {stop.sentence}"
            )
            stop = structs.replace(stop, reason="approval_timeout", sentence=sentence)
            raise HandBack(stop, "`demur pending` lists them.")
        retry = (
            ": the task then runs again" if run.watch.unattended else " and send the request again"
        )
        then = f"To allow it, run `demur approve {asked[0].id}`{retry}."
        if answer is None:
            raise HandBack(stop, then, final=False)
        sentence = f"Nobody answered within {format_duration(within_s)}. {verdict.sentence}"
        raise HandBack(structs.replace(stop, reason="approval_timeout", sentence=sentence), then)


def _choices(verdict: Verdict, *, storable: bool) -> tuple[Choice, ...]:
    if verdict.reason == "cost_gate":
        return "yes", "no"
    return ("yes", "run", "always", "no") if storable else ("yes", "run", "no")
