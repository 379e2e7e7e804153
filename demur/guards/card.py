"""The plain-text card with which a stopped run goes back to its person."""

from demur.display import preview
from demur.guards.verdict import Verdict

HEADING = "HAND BACK TO HUMAN"


def card(verdict: Verdict, *, task: str, draft: str = "", then: str = "") -> str:
    rows = {
        "Reason": f"{verdict.reason}. {verdict.sentence}",
        "Task": preview(task),
        "Draft": "" if verdict.action else preview(draft),
        "Action": preview(verdict.action),
        "Next": then,
    }
    return "\n".join([HEADING, *(f"{name + ':':<8}{text}" for name, text in rows.items() if text)])
