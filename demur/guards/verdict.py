"""What a guard can say. Where it has nothing to say, the verdict is None: allow."""

from typing import Literal

from msgspec import Struct

from demur.config import Guard

Reason = (
    Guard
    | Literal[
        "cost_gate",
        "budget_exceeded",
        "unknown_model_pricing",
        "declined",
        "approval_timeout",
        "cancelled",
    ]
)


class Verdict(Struct, frozen=True):
    kind: Literal["nudge", "ask", "stop"]
    reason: Reason
    sentence: str
