"""The cost gate: how much engine time a run may take before a person is asked."""

from dataclasses import dataclass

from demur.chat import Size
from demur.config import BudgetSettings
from demur.forecast.quote import Quote
from demur.guards.verdict import Verdict
from demur.units import format_duration

ALLOWANCE_TOKENS: dict[Size, int] = {"routine": 2_000, "moderate": 8_000, "complex": 25_000}
_AGENT_GRANT_S = 15 * 60.0


@dataclass
class Budget:
    allowance_s: float = 0.0  # what it may take unasked
    agreed_s: float = 0.0  # what a person has said yes to, counted from the start
    spent_s: float = 0.0

    @property
    def remaining_s(self) -> float:
        return max(self.allowance_s, self.agreed_s) - self.spent_s

    def agree(self, seconds: float) -> None:
        self.agreed_s = max(self.agreed_s, self.spent_s + seconds)

    def grant_s(self, quote: Quote, *, agent: bool) -> float:
        """What a yes is worth. An agent's next request is a small part of what is left to do."""
        return max(quote.seconds.high, *((_AGENT_GRANT_S, self.spent_s) if agent else (0.0,)))


def allowance_s(size_s: float, settings: BudgetSettings) -> float:
    """`size_s` is the time that the task's `ALLOWANCE_TOKENS` take on this hardware."""
    return min(max(size_s, settings.free_under), settings.ask_over)


def cost_gate(budget: Budget, quote: Quote, *, agent: bool, batch: bool = False) -> Verdict | None:
    if quote.seconds.typical <= budget.remaining_s:
        return None
    spent = format_duration(budget.spent_s)
    if batch:
        text = f"This client's short requests have taken {spent} so far. "
        text += quote.sentence("The next")
    elif budget.spent_s:
        text = f"Paused after {spent}. " + quote.sentence("Its next step" if agent else "The rest")
    else:
        text = quote.sentence()
    if agent:
        text += f" A yes allows {format_duration(budget.grant_s(quote, agent=True))} of work."
    return Verdict("ask", "cost_gate", text)
