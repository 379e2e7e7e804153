"""What a guard can say."""

from typing import Literal

from msgspec import Struct

Reason = Literal["cost_gate", "declined", "approval_timeout", "cancelled"]


class Verdict(Struct, frozen=True):
    kind: Literal["allow", "nudge", "ask", "stop"]
    reason: Reason
    sentence: str
