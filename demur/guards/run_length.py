"""`max_steps_exceeded` and `deadline_exceeded`: a run has gone on for long."""

from demur.config import GuardSettings
from demur.guards.verdict import Reason, Verdict, ask
from demur.units import format_duration


class RunLength:
    def __init__(self, settings: GuardSettings, now: float) -> None:
        self._settings = settings
        self._started_at = self._checked_at = now
        self._max_steps, self._checked_steps = settings.max_steps, 0
        self._deadline = now + settings.deadline

    def check(self, steps_taken: int, now: float) -> list[Verdict]:
        """Whether one more step may be taken."""
        self._checked_at, self._checked_steps = now, steps_taken
        asks = []
        if steps_taken >= self._max_steps:
            asks.append(ask("max_steps_exceeded", f"The run has taken {steps_taken} steps."))
        if now >= self._deadline:
            lasted = format_duration(now - self._started_at)
            asks.append(ask("deadline_exceeded", f"The run has lasted {lasted}."))
        return asks

    def extend(self, reason: Reason) -> None:
        """A yes is good for as much again."""
        if reason == "max_steps_exceeded":
            self._max_steps = self._checked_steps + self._settings.max_steps
        elif reason == "deadline_exceeded":
            self._deadline = self._checked_at + self._settings.deadline
