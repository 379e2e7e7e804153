"""What a check can say."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    state: Literal["ok", "warning", "fault"]  # with a warning demur works, but could do better
    detail: str
    cure: str | None = None


def ok(detail: str) -> Finding:
    return Finding("ok", detail)


def warning(detail: str, cure: str) -> Finding:
    return Finding("warning", detail, cure)


def fault(detail: str, cure: str) -> Finding:
    return Finding("fault", detail, cure)


def explained(message: object, otherwise: str) -> Finding:
    """demur's errors name the cause in their first sentence, and most have the cure after it."""
    cause, stop, cure = str(message).partition(". ")
    return fault(cause + stop.strip(), cure or otherwise)
