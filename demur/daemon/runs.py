"""Which run a request belongs to."""

import json
import secrets
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from demur.chat import Message, Request, Scores
from demur.classifier.message import classify_message, spoken_text
from demur.config import Limits
from demur.daemon.callers import Caller
from demur.daemon.run import Batch, Run, Stop
from demur.display import preview
from demur.errors import NotFoundError
from demur.fingerprint import Fingerprinter
from demur.guards.card import HEADING, card
from demur.guards.cost import Budget
from demur.guards.spend import Spend, tightest
from demur.guards.verdict import Verdict
from demur.guards.watch import Watch
from demur.recent import Recent

_HARNESS_S = 2.0  # no person reads a reply and answers it this fast
_HARNESS_CHARS = 2000  # further on, a system prompt has the date and the state of the folder
_REST_S = 60.0
_MAX_RUNS = 500  # of each kind of key; the least recently used is forgotten
_MAX_TWINS = 64
_SUBMITS = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"  # mini-swe-agent's only way to finish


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


def is_final(reply: Message) -> bool:
    """Whether the agent goes back to its person after this reply."""
    return all(f'"{_SUBMITS}"' in call.arguments for call in reply.tool_calls)


class Runs:
    def __init__(
        self,
        fingerprint: Fingerprinter,
        make_watch: Callable[[str | None, float], Watch],
        recall: Callable[[str], tuple[dict[str, Any], Spend] | None] = lambda _: None,
    ) -> None:
        """`make_watch` takes the working folder and the time. `recall` looks in the ledger."""
        self._recall = recall
        self._fingerprint = fingerprint
        self._make_watch = make_watch
        self._by_id: Recent[str, Run] = Recent(_MAX_RUNS)
        self._by_session: Recent[str, Run] = Recent(_MAX_RUNS)
        self._by_reply: Recent[str, list[Run]] = Recent(_MAX_RUNS)
        self._batches: Recent[str, Batch] = Recent(_MAX_RUNS)

    def get(self, run_id: str) -> Run:
        if run_id not in self._by_id:
            raise NotFoundError(f"No run {run_id[:100]!r} is under way. `demur runs` lists them.")
        return self._by_id[run_id]

    def named_by(self, caller: Caller) -> Run | None:
        if caller.run:
            return self._by_id.get(caller.run) or self._revived(caller.run, caller)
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
        elif spoke or (_interjects(messages) and not run.is_aside(request)):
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
        # A client that got no reply, or drops the card, comes back with the history that it had.
        earlier = _last_reply(request.messages) if run.stop or reply is None else None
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

    def _revived(self, run_id: str, caller: Caller) -> Run | None:
        """A named run from before a restart keeps its stop, its limits and what it has spent."""
        if (recorded := self._recall(run_id)) is None:
            return None
        (row, spent), now = recorded, time.monotonic()
        run = Run(
            **{name: row[name] for name in ("id", "client", "session", "folder", "task", "size")},
            said="",
            watch=self._make_watch(row["folder"], now),
            batch=self._batch(caller, now),
            limits=Limits(**json.loads(row["limits"])),
            spent=spent,
            budget=Budget(row["allowance_s"], row["agreed_s"], row["spent_s"]),
            started_at=row["started_at"],
        )
        run.watch.steps = row["steps"]
        if row["unattended"]:
            run.watch.leave_unattended()
        if row["stop_sentence"]:
            verdict = Verdict("stop", row["stop_reason"], row["stop_sentence"])
            run.stop = Stop(verdict, card(verdict, task=run.task), final=True)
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

    def _holding(self, messages: Sequence[Message]) -> Run | None:
        """The run whose reply is the last in this history."""
        if (last := _last_reply(messages)) is None or not (
            runs := self._by_reply.get(self._key(last))
        ):
            return None
        # A call's id is its run's alone. Text is good for one next request, so twins stay apart.
        return runs[-1] if last.tool_calls else runs.pop()

    def _starts_over(self, run: Run, request: Request, heard: Heard, now: float) -> bool:
        """Whether the person broke a run off in mid-work, and has begun again.

        A subagent has another system prompt or other tools. A compacted history follows at once.
        """
        if run.in_flight or now - run.active_at <= _HARNESS_S or not (run.harness and heard.text):
            return False
        if _last_reply(request.messages) is not None:
            return run.stop is not None and _interjects(request.messages)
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
        said, _ = _latest(request.messages)
        if not any(map(spoken_text, said)):
            # A summary that is asked for after a stop must not be answered with the card.
            return bool(said and run.stop and run.is_aside(request))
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


def _follows_title(run: Run, request: Request) -> bool:
    """Whether this is an agent's first step, and the run so far only a request for a title."""
    opening = request.options.tools and not run.uses_tools and run.requests == 1
    return bool(opening) and _last_reply(request.messages) is None


def _latest(messages: Sequence[Message]) -> tuple[list[str], Message | None]:
    """The user messages that end a history, and the message before them."""
    said: list[str] = []
    for message in reversed(messages):
        if message.role == "user":
            said.append(message.content)
        elif message.role != "system":  # Claude Code puts these after the person's words
            return said, message
    return said, None


def _interjects(messages: Sequence[Message]) -> bool:
    """Whether the person typed while the agent was at work: their words follow a tool's result."""
    said, before = _latest(messages)
    return before is not None and before.role == "tool" and any(map(spoken_text, said))
