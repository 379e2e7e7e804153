"""One conversation's memory of loops. A subagent, or a compacted history, has its own."""

from collections.abc import Sequence

from demur.chat import Message
from demur.config import GuardSettings
from demur.guards.cooldown import Cooldown
from demur.guards.iteration_limit import IterationLimit
from demur.guards.masking import steady
from demur.guards.no_meaningful_change import NoMeaningfulChange
from demur.guards.no_progress import NoProgress
from demur.guards.permanent_failure import PermanentFailure
from demur.guards.recent import Recent
from demur.guards.retry_storm import RetryStorm
from demur.guards.steps import Outcome, Proposal, Reader, encodable
from demur.guards.verdict import Fault, Reason, Verdict


class Thread:
    def __init__(self, settings: GuardSettings, reader: Reader) -> None:
        self._reader = reader
        self.nudged: set[Reason] = set()
        self.stop: Verdict | None = None
        self.cycles = IterationLimit(settings.max_test_cycles)
        self._progress = NoProgress()
        self._permanent = PermanentFailure()
        self._storm = RetryStorm()
        self._cooldown = Cooldown(settings.cooldown, reader.fingerprint)
        self._rewrites = NoMeaningfulChange(reader.fingerprint)
        self._awaited: Recent[str, Proposal] = Recent(256)
        self._outcomes: list[Outcome] = []
        self._talk: str | None = None
        self._answer = ""
        self.judged: tuple[Message, list[Proposal]] | None = None

    def faults(self, reply: Message, proposals: Sequence[Proposal], now: float) -> list[Fault]:
        self.close()
        calls = [proposal.call for proposal in proposals]
        found = (
            self._permanent.check(calls),
            self._rewrites.check(proposals),
            self._cooldown.check(proposals, now),
            self._storm.check(calls),
            self._progress.check(calls),
        )
        return [fault for fault in found if fault]

    def open(self, reply: Message, proposals: Sequence[Proposal]) -> None:
        self.close()
        for proposal in proposals:
            self._awaited[proposal.id] = proposal
        self._talk = None if proposals else self._reader.fingerprint(encodable(reply.content))

    def holds(self, reply: Message) -> bool:
        if reply.tool_calls:
            return reply.tool_calls[0].id in self._awaited
        return self._talk is not None and not self._answer

    def take(self, call_id: str | None) -> Proposal | None:
        return self._awaited.pop(call_id or "", None)

    def answered(self, text: str) -> None:
        self._answer = self._reader.fingerprint(steady(encodable(text)))

    def record(self, proposal: Proposal, outcome: Outcome, now: float) -> None:
        self._outcomes.append(outcome)
        changed = outcome.failure is None and outcome.call.risk != "low"
        self.stop = self._permanent.record(outcome, changed_world=changed)
        self.cycles.record(proposal, outcome)
        if outcome.call.kind != "edit" and outcome.call.risk != "high":
            self._cooldown.learned()
            self._rewrites.learned()
        elif outcome.failure is None:
            self._cooldown.record(proposal, now)
            self._rewrites.record(proposal)

    def close(self) -> None:
        if self._outcomes:
            weights = [self._progress.weigh(outcome) for outcome in self._outcomes]
            storming = self._storm.record(self._outcomes)
        elif self._talk:
            weights, storming = [self._progress.weigh_talk(self._talk, self._answer)], False
        else:
            return
        self._outcomes, self._talk, self._answer = [], None, ""
        if None in weights:
            self._progress.idle = 0
            self.nudged &= {"retry_storm_detected"} if storming else set()
        else:
            self._progress.idle += max(weight or 0 for weight in weights)
