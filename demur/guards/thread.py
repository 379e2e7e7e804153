"""One conversation's memory of loops. A subagent, or a compacted history, has its own."""

from collections import deque
from collections.abc import Sequence

from demur.chat import Message
from demur.config import GuardSettings
from demur.guards.cooldown import Cooldown
from demur.guards.iteration_limit import IterationLimit
from demur.guards.no_meaningful_change import NoMeaningfulChange
from demur.guards.no_progress import NoProgress
from demur.guards.permanent_failure import PermanentFailure
from demur.guards.retry_storm import RetryStorm
from demur.guards.steps import Outcome, Proposal, Reader
from demur.guards.talk import Answer, Talk, read_answer, read_talk
from demur.guards.verdict import Fault, Reason, Verdict

_MAX_AWAITED = 128


class Thread:
    """A step opens when its reply is delivered, and closes when the next reply is judged."""

    def __init__(self, settings: GuardSettings, reader: Reader) -> None:
        self._settings = settings
        self._reader = reader
        self.judged: tuple[Message, list[Proposal]] | None = None
        self._awaited: deque[Proposal] = deque(maxlen=_MAX_AWAITED)  # the newest step's first
        self._unanswered: Message | None = None  # the last reply, until anything follows it
        self._opened_at = 0.0
        self.forget()

    def forget(self) -> None:
        self.nudged: set[Reason] = set()
        self.stop: Verdict | None = None
        self.cycles = IterationLimit(self._settings.max_test_cycles)
        self._progress = NoProgress()
        self._permanent = PermanentFailure()
        self._storm = RetryStorm()
        self._cooldown = Cooldown(self._settings.cooldown, self._reader.fingerprint)
        self._rewrites = NoMeaningfulChange(self._reader.fingerprint)
        self._outcomes: list[Outcome] = []
        self._trivial = False
        self._talk: Talk | None = None
        self._answer: Answer | None = None

    def faults(self, reply: Message, proposals: Sequence[Proposal], now: float) -> list[Fault]:
        self._close()
        if not proposals:
            fault = self._progress.check_talk(read_talk(reply.content, self._reader))
            return [fault] if fault else []
        calls = [proposal.call for proposal in proposals]
        found = (
            self._permanent.check(calls),
            self._rewrites.check(proposals),
            self._cooldown.check(proposals, now),
            self._storm.check(calls),
            self._progress.check(calls),
        )
        return [fault for fault in found if fault]

    def open(self, reply: Message, proposals: Sequence[Proposal], now: float) -> None:
        self._close()
        self._opened_at = now
        self._awaited.extendleft(reversed(proposals))
        self._unanswered = Message("assistant", tool_calls=reply.tool_calls)
        self._talk = None if proposals else read_talk(reply.content, self._reader)

    def awaits(self, reply: Message) -> bool:
        """Whether this message of a history is the reply that opened the present step."""
        ids = [call.id for call in reply.tool_calls]
        return self._unanswered is not None and ids == [c.id for c in self._unanswered.tool_calls]

    def awaits_results(self) -> bool:
        return self._unanswered is not None and bool(self._unanswered.tool_calls)

    def take(self, call_id: str) -> Proposal | None:
        """The call that a result answers. With no id, results come in the order of their calls."""
        for at, proposal in enumerate(self._awaited):
            if not call_id or proposal.id in (call_id, ""):
                del self._awaited[at]
                self._unanswered = None
                return proposal
        return None

    def answered(self, text: str) -> None:
        self._unanswered = None
        if self._talk:
            self._answer = read_answer(text, self._reader)

    def record(self, proposal: Proposal, outcome: Outcome) -> None:
        self._outcomes = [*self._outcomes[-_MAX_AWAITED:], outcome]
        self.stop = self.stop or self._permanent.record(outcome)
        self.cycles.record(proposal, outcome)
        if outcome.failure or outcome.progress or outcome.call.looks:
            self._cooldown.learned()
            self._rewrites.learned()
            self.nudged -= {"cooldown", "no_meaningful_change"}
        else:
            self._cooldown.record(proposal, outcome, self._opened_at)
            self._trivial |= self._rewrites.record(proposal)

    def _close(self) -> None:
        if self._outcomes:
            progress = self._progress.record(self._outcomes, trivial=self._trivial)
            if not self._storm.record(self._outcomes, progress=progress):
                self.nudged.discard("retry_storm_detected")
        elif self._talk:
            progress = self._progress.record_talk(self._talk, self._answer)
        else:
            return
        if progress:
            self.nudged &= {"retry_storm_detected"}  # new arguments are that fault's very form
        self._outcomes, self._trivial, self._talk, self._answer = [], False, None, None
