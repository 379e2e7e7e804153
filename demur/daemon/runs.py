"""Which run a request belongs to."""

import secrets
import time
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

from demur.chat import Message, Request
from demur.classifier.message import spoken_text
from demur.daemon.callers import Caller
from demur.daemon.hearing import Heard, interjects, is_final, last_reply, latest
from demur.daemon.records import run_from
from demur.daemon.run import Batch, Run
from demur.display import preview
from demur.errors import NotFoundError
from demur.fingerprint import Fingerprinter
from demur.guards.card import HEADING
from demur.guards.spend import Spend, tightest
from demur.guards.watch import Watch
from demur.ledger.store import RunKey
from demur.recent import Recent

_HARNESS_S = 2.0  # no person reads a reply and answers it this fast
_HARNESS_CHARS = 2000  # further on, a system prompt has the date and the state of the folder
_REST_S = 60.0
_MAX_RUNS = 500  # of each kind of key; the least recently used is forgotten
_MAX_TWINS = 64


class Runs:
    def __init__(
        self,
        fingerprint: Fingerprinter,
        make_watch: Callable[[str | None, float], Watch],
        recall: Callable[[RunKey, str], tuple[dict[str, Any], Spend] | None] = lambda *_: None,
    ) -> None:
        """`make_watch` takes the working folder and the time. `recall` looks in the ledger."""
        self._recall = recall
        self._fingerprint = fingerprint
        self._make_watch = make_watch
        # Every run that anything still holds, such as an open request: none is revived as a twin.
        self._by_id: WeakValueDictionary[str, Run] = WeakValueDictionary()
        self._kept: Recent[str, Run] = Recent(_MAX_RUNS)
        self._by_session: Recent[str, Run] = Recent(_MAX_RUNS)
        self._by_reply: Recent[str, list[Run]] = Recent(_MAX_RUNS)
        self._batches: Recent[str, Batch] = Recent(_MAX_RUNS)

    def get(self, run_id: str) -> Run:
        if (run := self._by_id.get(run_id) or self._revived("id", run_id, "")) is None:
            raise NotFoundError(f"There is no run {run_id[:100]!r}. `demur runs` lists them.")
        return run

    def named_by(self, caller: Caller) -> Run | None:
        if caller.run:
            return self._by_id.get(caller.run) or self._revived("id", caller.run, caller.group)
        if session := caller.session:
            return self._by_session.get(session) or self._revived("session", session, caller.group)
        return None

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
            batch=self._batch(caller.group, now),
        )
        if heard.text:
            run.watch.hear(*heard)
        return self.join(run, caller)

    def join(self, run: Run, caller: Caller) -> Run:
        run.limits = tightest(run.limits, caller.limits)
        self._by_id[run.id] = self._kept[run.id] = run
        if caller.session:
            self._by_session[caller.session] = run
        return run

    def enter(self, request: Request, heard: Heard, caller: Caller, now: float) -> Run:
        """The run of a request to the gateway, which is in flight until `leave`."""
        messages = request.messages
        named = caller.run or caller.session
        run = self.named_by(caller) if named else self._holding(messages, caller.group)
        if run is None or (not caller.run and self._starts_over(run, request, heard, now)):
            run = self.begin(heard, caller, now)
        elif _follows_title(run, request) and not (run.stop and caller.run):
            if run.stop:  # it was the title's
                run = self.begin(heard, caller, now)
            else:
                self._retell(run, heard)
        elif (spoke := self._person_spoke(run, request, heard, now)) and not caller.run:
            run = self.begin(heard, caller, now)
        elif request.options.tools and not run.uses_tools:
            self._retell(run, heard)
        elif spoke or (interjects(messages) and not run.is_aside(request)):
            run.watch.hear(*heard)
        self.join(run, caller)
        if request.options.tools and not run.harness:
            run.harness = self._harness(request)
        run.uses_tools |= bool(request.options.tools)
        run.requests += 1
        run.in_flight += 1
        run.active_at = run.batch.active_at = now
        return run

    def leave(self, run: Run, request: Request, reply: Message | None, now: float) -> None:
        run.in_flight -= 1
        run.active_at = run.batch.active_at = now
        if run.stop or not run.is_aside(request):
            run.answered_at = None if reply and not is_final(reply) else now
        if reply and reply.tool_calls:
            run.last_call = self._key(reply)
        # A client that got no reply, or drops the card, comes back with the history that it had.
        earlier = last_reply(request.messages) if run.stop or reply is None else None
        for key in map(self._key, filter(None, (earlier, reply))):
            others = (twin for twin in self._by_reply.get(key, ()) if twin is not run)
            self._by_reply[key] = [*others, run][-_MAX_TWINS:]

    def drops_card(self, run: Run, request: Request) -> bool:
        """Whether a stopped run's client was given the card, and came back without it."""
        shown = any(HEADING in m.content for m in request.messages if m.role == "assistant")
        return not shown and self._conversation(request) in run.carded

    def give_card(self, run: Run, request: Request) -> None:
        if len(run.carded) < _MAX_TWINS:
            run.carded.add(self._conversation(request))

    def _revived(self, key: RunKey, value: str, group: str) -> Run | None:
        """A run from before a restart, or one that was forgotten since, as the ledger has it."""
        if (recorded := self._recall(key, value)) is None:
            return None
        (row, spent), now = recorded, time.monotonic()
        if (run := self._by_id.get(row["id"])) is None:
            watch = self._make_watch(row["folder"], now)
            run = run_from(row, spent, watch, self._batch(group, now))
            self._by_id[run.id] = self._kept[run.id] = run
        return run

    def _conversation(self, request: Request) -> str:
        """An agent and each of its subagents open with other words, and each is owed the card."""
        said = (spoken_text(m.content) for m in request.messages if m.role == "user")
        return self._fingerprint(next(filter(None, said), "")) if request.options.tools else ""

    def _retell(self, run: Run, heard: Heard) -> None:
        """What came before the first request with tools was not what the person asked."""
        if heard.text:
            run.task, run.said = preview(heard.text), self._fingerprint(heard.text)
            run.size, run.ending = heard.scores.size, None
            run.watch.hear(*heard)

    def _holding(self, messages: Sequence[Message], group: str) -> Run | None:
        """The run whose reply is the last in this history."""
        if (last := last_reply(messages)) is None:
            return None
        if not (runs := self._by_reply.get(key := self._key(last))):
            return self._revived("last_call", key, group) if last.tool_calls else None
        # A call's id is its run's alone. Text is good for one next request, so twins stay apart.
        return runs[-1] if last.tool_calls else runs.pop()

    def _starts_over(self, run: Run, request: Request, heard: Heard, now: float) -> bool:
        """Whether the person broke a run off in mid-work, and has begun again.

        A subagent has another system prompt or other tools. A compacted history follows at once.
        """
        if run.in_flight or now - run.active_at <= _HARNESS_S or not (run.harness and heard.text):
            return False
        if last_reply(request.messages) is not None:
            return run.stop is not None and interjects(request.messages)
        new_words = run.stop is not None or self._fingerprint(heard.text) != run.said
        return new_words and self._harness(request) == run.harness

    def _harness(self, request: Request) -> str:
        first = request.messages[0]
        opening = first.content[:_HARNESS_CHARS] if first.role == "system" else ""
        return self._fingerprint(opening, [tool.name for tool in request.options.tools])

    def _person_spoke(self, run: Run, request: Request, heard: Heard, now: float) -> bool:
        """Whether a user message is the person's next one, and not their harness speaking."""
        if run.in_flight or run.answered_at is None or now - run.answered_at <= _HARNESS_S:
            return False
        said, _ = latest(request.messages)
        if not any(map(spoken_text, said)):
            # A summary that is asked for after a stop must not be answered with the card.
            return bool(said and run.stop and run.is_aside(request))
        return run.stop is not None or self._fingerprint(heard.text) != run.said

    def _key(self, reply: Message) -> str:
        return self._fingerprint([call.id for call in reply.tool_calls] or reply.content.split())

    def _batch(self, group: str, now: float) -> Batch:
        batch = self._batches.get(group)
        if batch is None or now - batch.active_at >= _REST_S:
            batch = Batch()
        self._batches[group] = batch
        return batch


def _follows_title(run: Run, request: Request) -> bool:
    """Whether this is an agent's first step, and the run so far only a request for a title."""
    opening = request.options.tools and not run.uses_tools and run.requests == 1
    return bool(opening) and last_reply(request.messages) is None
