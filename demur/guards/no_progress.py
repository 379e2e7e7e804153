"""`no_progress`: several steps with nothing new."""

from collections.abc import Sequence

from demur.guards.recent import Recent
from demur.guards.steps import Call, Outcome
from demur.guards.verdict import Fault

_LIMIT = 4.0


class NoProgress:
    def __init__(self) -> None:
        self._pairs: Recent[tuple[str, str], None] = Recent(256)
        self._calls: Recent[str, None] = Recent(256)
        self.idle = 0.0

    def weigh(self, outcome: Outcome) -> float | None:
        pair = outcome.call.key, outcome.key
        seen = pair in self._pairs
        self._pairs[pair] = self._calls[outcome.call.key] = None
        if outcome.progress or not seen:
            return None
        return 0.0 if outcome.call.waits or outcome.under_way else 1.0

    def weigh_talk(self, key: str, answer: str) -> float | None:
        seen = (key, answer) in self._pairs
        self._pairs[key, answer] = self._calls[key] = None
        return 1.0 if seen else None

    def check(self, calls: Sequence[Call]) -> Fault | None:
        if self.idle < _LIMIT or any(c.key not in self._calls or c.waits for c in calls):
            return None
        return Fault(
            "no_progress", "Several steps in a row brought nothing new.", "Try another way."
        )
