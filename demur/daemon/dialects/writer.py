"""What every dialect has to be able to write, and the `demur` field that they all add."""

from typing import Any, Protocol

from demur.daemon.job import Accepted, Outcome, Update
from demur.errors import DemurError

Json = dict[str, Any]


class Writer(Protocol):
    """One reply. `accept` comes first; then `stream` for each update, or one whole body."""

    def accept(self, accepted: Accepted) -> None: ...

    def stream(self, update: Update) -> bytes: ...

    def keep_alive(self) -> bytes: ...

    def whole(self, outcome: Outcome) -> Json: ...

    def failed_late(self, error: DemurError) -> Json:
        """For a failure after status 200 has gone out, where clients would overlook `error`."""


def opening_field(accepted: Accepted) -> Json:
    return {"run": accepted.run, "stop_reason": None, "notice": accepted.notice}


def closing_field(outcome: Outcome) -> Json:
    """To be merged over the opening one."""
    return {
        name: getattr(outcome, name)
        for name in ("stop_reason", "ending", "scores", "quote", "cost")
    }


def late_failure_text(error: DemurError) -> str:
    return f"demur could not finish this reply. {error}"
