"""Which run a request belongs to. A run is one task: from a person's message to their next."""

import secrets
import time
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from demur.chat import Message, Scores
from demur.classifier.message import classify_message, spoken_text
from demur.display import preview
from demur.fingerprint import Fingerprinter
from demur.guards.cost import Budget
from demur.guards.verdict import Reason

_HARNESS_S = 2.0  # no person reads a reply and answers it this fast
_REST_S = 60.0
_MAX_REMEMBERED = 2000
_Value = TypeVar("_Value")


class Caller(NamedTuple):
    client: str  # a name for people
    group: str  # the same for all the requests of one program or script
    run: str | None = None
    session: str | None = None
    allow_s: float = 0.0
    wait: bool = True


@dataclass
class Batch:
    """One client's short runs, one after another, metered as one job."""

    id: str = field(default_factory=lambda: secrets.token_hex(4))
    budget: Budget = field(default_factory=Budget)
    active_at: float = 0.0
    declined: bool = False


@dataclass(eq=False)
class Run:
    id: str
    client: str
    task: str  # a preview
    said: str  # the fingerprint of the person's message
    scores: Scores
    batch: Batch
    budget: Budget = field(default_factory=Budget)
    started_at: float = field(default_factory=time.time)
    requests: int = 0
    in_flight: int = 0
    answered_at: float | None = None  # when it last gave a final answer; None while it is at work
    stop_reason: Reason | None = None


class Heard(NamedTuple):
    """The last user message of a request."""

    text: str
    scores: Scores


def hear(messages: Sequence[Message]) -> Heard:
    for at in range(len(messages) - 1, -1, -1):
        if messages[at].role == "user" and (text := spoken_text(messages[at].content)):
            before = (m.content for m in reversed(messages[:at]) if m.role == "assistant")
            return Heard(text, classify_message(text, next(before, None)))
    return Heard("", classify_message(""))


class Runs:
    def __init__(self, fingerprint: Fingerprinter) -> None:
        self._fingerprint = fingerprint
        self._by_id: OrderedDict[str, Run] = OrderedDict()
        self._by_session: OrderedDict[str, Run] = OrderedDict()
        self._by_reply: OrderedDict[str, list[Run]] = OrderedDict()
        self._batches: OrderedDict[str, Batch] = OrderedDict()

    def enter(self, messages: Sequence[Message], heard: Heard, caller: Caller, now: float) -> Run:
        said = self._fingerprint(heard.text)
        if caller.run:
            run = self._by_id.get(caller.run)
        else:
            run = self._by_session.get(caller.session) if caller.session else self._of(messages)
            if run and messages[-1].role == "user" and _ends(run, said, now):
                run = None
        if run is None:
            run_id = caller.run or secrets.token_hex(6)
            batch = self._batch(caller, now)
            run = Run(run_id, caller.client, preview(heard.text), said, heard.scores, batch)
        _touch(self._by_id, run.id, run)
        if caller.session:
            _touch(self._by_session, caller.session, run)
        run.requests += 1
        run.in_flight += 1
        run.batch.active_at = now
        return run

    def leave(self, run: Run, reply: Message | None, now: float) -> None:
        run.in_flight -= 1
        run.batch.active_at = now
        run.answered_at = None if reply and reply.tool_calls else now
        if reply:
            key = self._key(reply)
            _touch(self._by_reply, key, [*self._by_reply.get(key, ())[-63:], run])

    def _of(self, messages: Sequence[Message]) -> Run | None:
        """The run whose reply is the last in this history. It is good for one next request."""
        last = next((m for m in reversed(messages) if m.role == "assistant"), None)
        holders = self._by_reply.get(self._key(last)) if last else None
        if last and holders and last.tool_calls:
            return holders[-1]  # a call's id is its run's alone, so a retry stays in the run
        return holders.pop() if holders else None

    def _key(self, reply: Message) -> str:
        return self._fingerprint([call.id for call in reply.tool_calls] or reply.content.strip())

    def _batch(self, caller: Caller, now: float) -> Batch:
        batch = self._batches.get(caller.group)
        if batch is None or now - batch.active_at >= _REST_S:
            batch = Batch()
        _touch(self._batches, caller.group, batch)
        return batch


def _ends(run: Run, said: str, now: float) -> bool:
    """Whether a user message is the person's next one, and not their harness speaking."""
    if run.in_flight or run.answered_at is None:
        return False
    return bool(run.stop_reason) or (said != run.said and now - run.answered_at > _HARNESS_S)


def _touch(recent: OrderedDict[str, _Value], key: str, value: _Value) -> None:
    recent[key] = value
    recent.move_to_end(key)
    if len(recent) > _MAX_REMEMBERED:
        recent.popitem(last=False)
