"""`repeated_permanent_failure`: the same call fails for good, again."""

from collections.abc import Sequence
from typing import NamedTuple

from demur.guards.steps import Call, Outcome
from demur.guards.verdict import Fault, Verdict
from demur.recent import Recent

_TIMES = 2


class _Failed(NamedTuple):
    output: str
    times: int


class PermanentFailure:
    def __init__(self) -> None:
        self._failed: Recent[str, _Failed] = Recent(32)

    def record(self, outcome: Outcome) -> Verdict | None:
        """Only the caller's word that a failure is permanent earns a stop with no nudge."""
        call = outcome.call
        changed_world = outcome.failure is None and (call.risk != "low" or call.waits)
        if changed_world or outcome.progress:
            self._failed.clear()
        if outcome.failure != "permanent" or (call.waits and not outcome.declared):
            self._failed.pop(call.key, None)
            return None
        last = self._failed.get(call.key)
        times = last.times + 1 if last and (outcome.declared or last.output == outcome.key) else 1
        self._failed[call.key] = _Failed(outcome.key, times)
        if outcome.declared and times >= _TIMES:
            return Verdict("stop", "repeated_permanent_failure", _finding(call, times))
        return None

    def check(self, calls: Sequence[Call]) -> Fault | None:
        for call in calls:
            if (failed := self._failed.get(call.key)) and failed.times >= _TIMES:
                advice = (
                    "It will fail again. Change the call, mend the cause, or say what is wrong."
                )
                return Fault("repeated_permanent_failure", _finding(call, failed.times), advice)
            if call.risk != "low":
                break  # it may mend the cause before the later calls run
        return None


def _finding(call: Call, times: int) -> str:
    return f"The same `{call.name}` call has failed for good {times} times."
