"""Questions for a person. The first answer wins, and no answer is never a yes.

A question is open until it is answered, its time is up, or the last request waiting for it
leaves. One that nobody waits for any more can still get a yes, which is good for one retry.
"""

import asyncio
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct, structs

from demur.daemon.events import Events
from demur.errors import NotFoundError
from demur.guards.verdict import Reason, Verdict
from demur.ledger.store import Ledger

Answer = Literal["yes", "no", "timeout", "withdrawn"]

_LATE_S = 24 * 3600.0  # how long after it was asked a question can still be answered, or used
_MAX_LATE = 1000


class Question(Struct, frozen=True):
    id: str
    run: str
    reason: Reason
    question: str
    task: str
    asked_at: float


@dataclass(eq=False)
class _Entry:
    question: Question
    subject: str
    answer: asyncio.Future[Answer]
    timer: asyncio.TimerHandle
    waiters: int = 0


class Questions:
    def __init__(self, ledger: Ledger, events: Events) -> None:
        self._ledger = ledger
        self._events = events
        self._open: dict[str, _Entry] = {}
        self._lapsed: dict[str, _Entry] = {}
        self._approved: dict[str, _Entry] = {}  # by subject: a yes that waits for its retry

    def pending(self, *, lapsed: bool = False) -> list[Question]:
        entries = [*(self._lapsed.values() if lapsed else ()), *self._open.values()]
        return [entry.question for entry in entries if _in_time(entry)]

    async def ask(
        self,
        verdict: Verdict,
        *,
        run: str,
        task: str,
        subject: str,
        within_s: float,
        wait: bool,
        shared: bool = False,
        on_open: Callable[[Question], None],
    ) -> Answer | None:
        """`subject` identifies what is asked about, so that a retry meets its own question.

        With `shared`, all who ask about one subject wait for one answer. Without `wait`, the
        question is left open and the result is None.
        """
        if (approved := self._approved.pop(subject, None)) and _in_time(approved):
            return "yes"
        alike = (e for e in self._open.values() if e.subject == subject)
        entry = next((e for e in alike if shared or not e.waiters), None)
        entry = entry or self._raise(verdict, run, task, subject, within_s)
        on_open(entry.question)
        if not wait:
            return None
        entry.waiters += 1
        try:
            return await asyncio.shield(entry.answer)
        finally:
            entry.waiters -= 1
            if not entry.waiters and not entry.answer.done():
                self._settle(entry, "withdrawn")

    def answer(self, question_id: str, *, yes: bool) -> Question:
        entry = self._open.get(question_id) or self._lapsed.pop(question_id, None)
        if entry is None or not _in_time(entry):
            raise NotFoundError(
                f"No question {question_id!r} is open; it may have been answered already. "
                "`demur pending` lists those that are."
            )
        if yes and not entry.waiters:
            _remember(self._approved, entry.subject, entry)
        self._settle(entry, "yes" if yes else "no")
        return entry.question

    def _raise(self, verdict: Verdict, run: str, task: str, subject: str, wait_s: float) -> _Entry:
        loop = asyncio.get_running_loop()
        question = Question(
            secrets.token_hex(4), run, verdict.reason, verdict.sentence, task, time.time()
        )
        # The loop's clock stands still in suspend, so only time awake counts.
        timer = loop.call_later(wait_s, lambda: self._settle(self._open[question.id], "timeout"))
        entry = self._open[question.id] = _Entry(question, subject, loop.create_future(), timer)
        self._record(question)
        self._events.publish("question", **structs.asdict(question))
        return entry

    def _settle(self, entry: _Entry, answer: Answer) -> None:
        question = entry.question
        entry.timer.cancel()
        if self._open.pop(question.id, None):
            entry.answer.set_result(answer)
        if answer == "timeout":
            _remember(self._lapsed, question.id, entry)
        self._record(question, answer=answer, answered_at=time.time())
        self._events.publish("answer", id=question.id, run=question.run, answer=answer)

    def _record(self, question: Question, **outcome: object) -> None:
        row = structs.asdict(question) | outcome
        del row["task"]  # the run's row has it
        self._ledger.record_question(row)


def _in_time(entry: _Entry) -> bool:
    return not entry.answer.done() or time.time() - entry.question.asked_at < _LATE_S


def _remember(entries: dict[str, _Entry], key: str, entry: _Entry) -> None:
    entries[key] = entry
    if len(entries) > _MAX_LATE:
        del entries[next(iter(entries))]
