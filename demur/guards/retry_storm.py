"""`retry_storm_detected`: similar failures keep coming, whatever the arguments."""

from collections.abc import Sequence

from demur.guards.steps import Call, Outcome
from demur.guards.verdict import Fault

_LIMIT = 5


class RetryStorm:
    def __init__(self) -> None:
        self._last: Outcome | None = None
        self._times = 0

    def record(self, outcomes: Sequence[Outcome]) -> bool:
        outcome = outcomes[-1]
        same = self._last is not None and self._last.key == outcome.key
        if not all(o.failure and not o.progress for o in outcomes) or outcome.call.waits:
            self._last, self._times = None, 0
            return False
        self._last, self._times = outcome, self._times + 1 if same else 1
        return same

    def check(self, calls: Sequence[Call]) -> Fault | None:
        last = self._last
        if not calls or not last or self._times < _LIMIT:
            return None
        if any(call.tool != last.call.tool for call in calls):
            return None
        finding = f"`{last.call.name}` has failed in the same way {self._times} times."
        return Fault("retry_storm_detected", finding, "Find the cause, or say what is wrong.")
