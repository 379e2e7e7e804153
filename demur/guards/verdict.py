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
        "error",
    ]
)


class Permit(Struct, frozen=True):
    """One thing that a yes allows: a reason and, for an action, its verb and targets."""

    reason: Reason
    verb: str = ""
    targets: tuple[str, ...] = ()
    lasting: bool = True  # False: no yes covers it more than once


class Verdict(Struct, frozen=True):
    kind: Literal["nudge", "ask", "stop"]
    reason: Reason
    sentence: str  # fit for a log: no raw operands or output
    action: str = ""  # exactly what would be done, for a person's eyes only
    permits: tuple[Permit, ...] = ()  # everything that an ask asks for; not for a log either


class Fault(Struct, frozen=True):
    """A sign of a loop. It is a nudge the first time, and a stop the second."""

    reason: Guard
    finding: str
    advice: str
    firm: bool = True  # False: it may be good work, so a model that insists gets its way


def ask(reason: Reason, sentence: str) -> Verdict:
    return Verdict("ask", reason, sentence, permits=(Permit(reason),))
