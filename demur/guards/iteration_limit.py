"""`iteration_limit`: edit-and-test cycles, one after another, with no improvement."""

from collections.abc import Sequence

from demur.classifier.action import parts_of
from demur.guards.steps import Outcome, Proposal
from demur.guards.verdict import Verdict, ask
from demur.recent import Recent


class IterationLimit:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._last: Recent[str, Outcome] = Recent(16)  # by the call that runs the tests
        self._edited = False
        self._cycles = 0

    def reset(self) -> None:
        self._cycles = 0

    def record(self, proposal: Proposal, outcome: Outcome) -> None:
        parts = parts_of(proposal.action)
        self._edited |= any(part.kind == "edit" for part in parts)
        if outcome.progress:
            self.reset()
        # A script that reproduces a fault is a test too.
        runs = any(part.kind == "run" for part in parts)
        if not any(part.kind == "test" for part in parts) and not runs:
            return
        # A line that edits and tests at once differs each time, so its program stands for it.
        suite = outcome.call.tool if proposal.action.edits else outcome.call.key
        first = not self._last
        last, self._last[suite] = self._last.get(suite), outcome
        if not (outcome.failure or outcome.failed_checks) or (last and _improved(last, outcome)):
            self.reset()
        elif self._edited and (last or first):
            self._cycles += 1
        self._edited = False

    def check(self, proposals: Sequence[Proposal]) -> Verdict | None:
        if self._cycles < self._limit or not any(p.action.edits for p in proposals):
            return None
        text = f"{self._cycles} cycles of editing and testing in a row have improved nothing."
        return ask("iteration_limit", text)


def _improved(last: Outcome, now: Outcome) -> bool:
    if last.failed_checks is None or now.failed_checks is None:
        return now.key != last.key  # with no counts, another error may be a step forward
    return now.failed_checks < last.failed_checks or now.passed_checks > last.passed_checks
