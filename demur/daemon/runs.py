"""Which run a request belongs to."""

import itertools
import secrets
from collections.abc import Callable, Sequence
from typing import NamedTuple

from demur.chat import Message, Request, Scores
from demur.classifier.message import classify_message, spoken_text
from demur.daemon.callers import Caller
from demur.daemon.run import Batch, Run
from demur.display import preview
from demur.errors import NotFoundError
from demur.fingerprint import Fingerprinter
from demur.guards.spend import tightest
from demur.guards.watch import Watch
from demur.recent import Recent

_HARNESS_S = 2.0  # no person reads a reply and answers it this fast
_REST_S = 60.0
_MAX_RUNS = 500  # of each kind of key; the least recently used is forgotten
_MAX_TWINS = 64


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
    def __init__(
        self, fingerprint: Fingerprinter, make_watch: Callable[[str | None, float], Watch]
    ) -> None:
        """`make_watch` takes the working folder and the time."""
        self._fingerprint = fingerprint
        self._make_watch = make_watch
        self._by_id: Recent[Run] = Recent(_MAX_RUNS)
        self._by_session: Recent[Run] = Recent(_MAX_RUNS)
        self._by_reply: Recent[list[Run]] = Recent(_MAX_RUNS)
        self._batches: Recent[Batch] = Recent(_MAX_RUNS)

    def get(self, run_id: str) -> Run:
        if run_id not in self._by_id:
            raise NotFoundError(f"No run {run_id[:100]!r} is under way. `demur runs` lists them.")
        return self._by_id[run_id]

    def named_by(self, caller: Caller) -> Run | None:
        if caller.run:
            return self._by_id.get(caller.run)
        return self._by_session.get(caller.session) if caller.session else None

    def begin(self, heard: Heard, caller: Caller, now: float) -> Run:
        run = Run(
            id=caller.run or secrets.token_hex(6),
            client=caller.client,
            session=caller.session,
            folder=caller.folder,
            task=preview(heard.text),
            said=self._fingerprint(heard.text),
            size=heard.scores.size,
            watch=self._make_watch(caller.folder, now),
            batch=self._batch(caller, now),
        )
        if heard.text:
            run.watch.hear(*heard)
        return self.join(run, caller)

    def join(self, run: Run, caller: Caller) -> Run:
        run.limits = tightest(run.limits, caller.limits)
        self._by_id[run.id] = run
        if caller.session:
            self._by_session[caller.session] = run
        return run

    def enter(self, request: Request, heard: Heard, caller: Caller, now: float) -> Run:
        """The run of a request to the gateway, which is in flight until `leave`."""
        messages = request.messages
        run = self.named_by(caller) if caller.run or caller.session else self._holding(messages)
        spoke = run and messages[-1].role == "user" and self._person_spoke(run, heard, now)
        if run is None or (spoke and not caller.run):
            run = self.begin(heard, caller, now)
        elif request.options.tools and not run.uses_tools and heard.text:
            # An agent's first request may be for a title, which is not what the person asked.
            run.task, run.said = preview(heard.text), self._fingerprint(heard.text)
            run.size = heard.scores.size
            run.watch.hear(*heard)
        elif spoke or _interjects(messages):
            run.watch.hear(*heard)
        self.join(run, caller)
        run.uses_tools |= bool(request.options.tools)
        run.requests += 1
        run.in_flight += 1
        run.batch.active_at = now
        return run

    def leave(self, run: Run, request: Request, reply: Message | None, now: float) -> None:
        run.in_flight -= 1
        run.batch.active_at = now
        if run.stop or not run.is_aside(request):
            run.answered_at = None if reply and reply.tool_calls else now
        # A client that got no reply, or drops the card, comes back with the history that it had.
        earlier = _last_reply(request.messages) if run.stop or reply is None else None
        for key in map(self._key, filter(None, (earlier, reply))):
            others = (twin for twin in self._by_reply.get(key, ()) if twin is not run)
            self._by_reply[key] = [*others, run][-_MAX_TWINS:]

    def _holding(self, messages: Sequence[Message]) -> Run | None:
        """The run whose reply is the last in this history."""
        if (last := _last_reply(messages)) is None or not (
            runs := self._by_reply.get(self._key(last))
        ):
            return None
        # A call's id is its run's alone. Text is good for one next request, so twins stay apart.
        return runs[-1] if last.tool_calls else runs.pop()

    def _person_spoke(self, run: Run, heard: Heard, now: float) -> bool:
        """Whether a user message is the person's next one, and not their harness speaking."""
        if run.in_flight or run.answered_at is None or now - run.answered_at <= _HARNESS_S:
            return False
        return run.stop is not None or self._fingerprint(heard.text) != run.said

    def _key(self, reply: Message) -> str:
        return self._fingerprint([call.id for call in reply.tool_calls] or reply.content.split())

    def _batch(self, caller: Caller, now: float) -> Batch:
        batch = self._batches.get(caller.group)
        if batch is None or now - batch.active_at >= _REST_S:
            batch = Batch()
        self._batches[caller.group] = batch
        return batch


def _last_reply(messages: Sequence[Message]) -> Message | None:
    return next((m for m in reversed(messages) if m.role == "assistant"), None)


def _interjects(messages: Sequence[Message]) -> bool:
    """Whether the person typed while the agent was at work: their words follow a tool's result."""
    recent = list(itertools.takewhile(lambda m: m.role == "user", reversed(messages)))
    before = messages[: len(messages) - len(recent)][-1:]
    return any(m.role == "tool" for m in before) and any(spoken_text(m.content) for m in recent)
