"""`retry_storm_detected`: similar failures keep coming, whatever the arguments."""

from collections import deque
from collections.abc import Sequence

from demur.guards.sketch import likeness
from demur.guards.steps import Call, Outcome
from demur.guards.verdict import Fault

_LIMIT = 5.0
_LIMIT_WITH_PAUSES = 7.0
_SAME = 1.0
_SIMILAR = 0.5  # a batch may meet one missing item after another
_BACKED_OFF = 0.2
_ALIKE = 0.6


class RetryStorm:
    def __init__(self) -> None:
        self._failures: deque[Outcome] = deque(maxlen=3)  # a storm may take turns between errors
        self._force = 0.0
        self._count = 0
        self._waited = False

    def record(self, outcomes: Sequence[Outcome], *, progress: bool) -> bool:
        """Take in a step's results, and say whether a storm goes on."""
        last, waited = outcomes[-1], self._waited
        self._waited = last.call.kind == "wait"
        if not all(outcome.failure and not outcome.progress for outcome in outcomes):
            # A pause, or a second look at something known, changes nothing.
            if progress and not (self._waited and last.blank):
                self._failures.clear()
                self._force, self._count = 0.0, 0
            return bool(self._failures)
        weights = [_resemblance(last, other) for other in self._failures] or [0.0]
        weight = max(weights[-1], min(max(weights), _SIMILAR))
        if last.call.kind == "edit" and last.call.looks:  # it changed something, then tried
            weight = min(weight, _SIMILAR)
        self._failures.append(last)
        if not weight:
            self._force, self._count = _SAME, 1
            return False
        self._force += min(weight, _BACKED_OFF) if waited or last.call.waits else weight
        self._count += 1
        return True

    def check(self, calls: Sequence[Call]) -> Fault | None:
        """Another tool, or another program, may be the way out."""
        tools = {failure.call.tool for failure in self._failures}
        backs_off = self._waited or all(call.waits for call in calls)
        limit = _LIMIT_WITH_PAUSES if backs_off else _LIMIT
        if self._force < limit or not all(call.tool in tools for call in calls):
            return None
        return Fault(
            "retry_storm_detected",
            f"`{self._failures[-1].call.name}` has failed in much the same way "
            f"{self._count} times.",
            "Other arguments will not help. Find the cause, sleep first if it may pass, "
            "or say what stands in the way.",
        )


def _resemblance(one: Outcome, other: Outcome) -> float:
    if one.failed_checks:  # a test run is no tool's failure; its summary tells little
        return _SAME if one.key == other.key else 0.0
    if one.blank:  # a bare exit code may be an answer
        return _BACKED_OFF if other.blank else 0.0
    if one.key == other.key or one.cause == other.cause:
        return _SAME
    return _SIMILAR if likeness(one.words, other.words) >= _ALIKE else 0.0
