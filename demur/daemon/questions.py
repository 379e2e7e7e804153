"""Questions for a person. The first answer wins, and no answer is never a yes.

A question is open until it is answered, its time is up, or the last request waiting for it
leaves. One that nobody waits for any more can still get a yes, which is good for one retry.
"""

import asyncio
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from demur.clock import elapsed_s
from demur.daemon.capacity import OPEN_QUESTIONS
from demur.daemon.events import Events
from demur.display import preview
from demur.errors import BadRequestError, NotFoundError
from demur.guards.verdict import Reason, Verdict
from demur.ledger.store import Ledger
from demur.recent import Recent

# "run" is a yes for the rest of the run, and "always" a yes from now on in the run's folder.
Choice = Literal["no", "yes", "run", "always"]
Answer = Choice | Literal["timeout", "withdrawn", "crowded"]  # the last: it could not be asked

LATE_S = 24 * 3600.0  # how long after it was asked a question can still be answered, or used
_MAX_LATE = 1000
_KEPT_CHARS = 300


class Question(Struct, frozen=True):
    id: str
    run: str
    reason: Reason
    question: str  # shows the exact action, so it may hold a secret, and is never stored
    task: str
    choices: tuple[Choice, ...]
    asked_at: float


class Asking(NamedTuple):
    verdict: Verdict
    run: str
    task: str
    subject: str  # identifies what is asked about, so that a retry meets its own question
    choices: tuple[Choice, ...]
    within_s: float
    shared: bool = False  # all who ask about this subject wait for one answer
    kept: bool = False  # it outlasts the daemon
    on_always: Callable[[], None] = lambda: None


@dataclass(eq=False)
class _Entry:
    question: Question
    asking: Asking
    answer: asyncio.Future[Answer]
    timer: asyncio.TimerHandle
    good_until: float  # for a late answer, by `elapsed_s`
    waiters: int = 0


class Questions:
    def __init__(self, ledger: Ledger, events: Events) -> None:
        self.on_open: Callable[[Question], None] = lambda _: None
        self.on_close: Callable[[Question], None] = lambda _: None
        self._ledger = ledger
        self._events = events
        self._open: dict[str, _Entry] = {}
        self._lapsed: Recent[str, _Entry] = Recent(_MAX_LATE)
        self._approved: Recent[str, tuple[_Entry, Choice]] = Recent(_MAX_LATE)

    def restore(self) -> None:
        """Put the kept questions of the daemon before this one again."""
        for row in self._ledger.kept_questions(time.time() - LATE_S):
            verdict = Verdict("ask", row["reason"], row["question"], row["action"])
            within_s = row["asked_at"] + LATE_S - time.time()
            asking = Asking(
                verdict, row["run"], row["task"], row["subject"], ("yes", "no"), within_s, kept=True
            )
            self._raise(asking, row["id"], row["asked_at"])

    def withdraw(self, run: str) -> None:
        for entry in list(self._open.values()):
            if entry.question.run == run and not entry.waiters:
                self._settle(entry, "withdrawn")

    def pending(self, *, lapsed: bool = False) -> list[Question]:
        entries = [*(self._lapsed.values() if lapsed else ()), *self._open.values()]
        return [entry.question for entry in entries if _in_time(entry)]

    def approved_late(self, run: str) -> bool:
        return any(e.question.run == run and _in_time(e) for e, _ in self._approved.values())

    async def ask(
        self, asking: Asking, *, wait: bool, tell: Callable[[Question], None]
    ) -> Answer | None:
        """Without `wait`, the question is left open and the result is None."""
        if (late := self._approved.pop(asking.subject, None)) and _in_time(late[0]):
            return late[1]
        alike = (e for e in self._open.values() if e.asking.subject == asking.subject)
        entry = next((e for e in alike if asking.shared or not e.waiters), None)
        if entry is None and len(self._open) >= OPEN_QUESTIONS:
            return "crowded"
        entry = entry or self._raise(asking, secrets.token_hex(4), time.time())
        if entry.question.run != asking.run and not entry.waiters:  # a retry takes it over
            entry.question = structs.replace(entry.question, run=asking.run)
            self._record(entry)
        tell(entry.question)
        if not wait:
            return None
        entry.waiters += 1
        try:
            return await asyncio.shield(entry.answer)
        finally:
            entry.waiters -= 1
            if not entry.waiters and not entry.answer.done():
                self._settle(entry, "withdrawn")

    def answer(self, question_id: str, choice: Choice) -> Question:
        entry = self._open.get(question_id) or self._lapsed.get(question_id)
        if entry is None or not _in_time(entry):
            raise NotFoundError(
                f"No question {question_id!r} is open; it may have been answered already. "
                "`demur pending` lists those that are."
            )
        if choice not in entry.question.choices:
            raise BadRequestError(f"Answer this one with {' or '.join(entry.question.choices)}.")
        self._lapsed.pop(question_id, None)
        if choice == "always":
            entry.asking.on_always()
        if choice != "no" and not entry.waiters:
            self._approved[entry.asking.subject] = (entry, choice)
        self._settle(entry, choice)
        return entry.question

    def _raise(self, asking: Asking, question_id: str, asked_at: float) -> _Entry:
        loop, verdict = asyncio.get_running_loop(), asking.verdict
        gap = f"\n{verdict.action}\n" if verdict.action else " "
        question = Question(
            id=question_id,
            run=asking.run,
            reason=verdict.reason,
            question=f"{verdict.sentence}{gap}Proceed?",
            task=asking.task,
            choices=asking.choices,
            asked_at=asked_at,
        )
        # The loop's clock stands still in suspend, so only time awake counts.
        timer = loop.call_later(
            asking.within_s, lambda: self._settle(self._open[question.id], "timeout")
        )
        good_until = elapsed_s() + LATE_S - max(time.time() - asked_at, 0)
        entry = _Entry(question, asking, loop.create_future(), timer, good_until)
        self._open[question.id] = entry
        self._record(entry)
        self._events.publish("question", **structs.asdict(question))
        self.on_open(question)
        return entry

    def _settle(self, entry: _Entry, answer: Answer) -> None:
        question = entry.question
        entry.timer.cancel()
        if self._open.pop(question.id, None):
            entry.answer.set_result(answer)
            self.on_close(question)
        if answer == "timeout":
            self._lapsed[question.id] = entry
        self._record(entry, answer=answer, answered_at=time.time())
        self._events.publish("answer", id=question.id, run=question.run, answer=answer)

    def _record(self, entry: _Entry, **outcome: object) -> None:
        row = {name: getattr(entry.question, name) for name in ("id", "run", "reason", "asked_at")}
        asking = entry.asking
        if asking.kept:
            # Only a preview may be stored. A yes to less than the whole action brings a new
            # attempt, and with it the whole question.
            row["action"] = preview(asking.verdict.action, _KEPT_CHARS)
            row["subject"] = asking.subject if row["action"] == asking.verdict.action else ""
        self._ledger.put("questions", row | {"question": asking.verdict.sentence} | outcome)


def _in_time(entry: _Entry) -> bool:
    return not entry.answer.done() or elapsed_s() < entry.good_until
