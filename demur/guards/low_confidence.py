"""`low_confidence`: the agent is about to act, and the person may not have asked for action."""

import re
from collections.abc import Sequence

from demur.chat import Action, Risk, Scores
from demur.classifier.action import parts_of
from demur.classifier.message import spoken_text
from demur.classifier.message.clauses import REQUESTS
from demur.classifier.message.features import read
from demur.guards.steps import Proposal
from demur.guards.verdict import Verdict, ask

_NEEDED: dict[Risk, float] = {"low": 0.5, "medium": 0.7, "high": 0.9}
# The parser counts these as reading, but they often mean making something: "get the tests green".
_MAY_MAKE = ("get", "give", "fetch", "reproduce", "visualize", "proofread", "screenshot")
_DESTINATION = re.compile(
    r"\b(?:into|to|as|in a|in new) (?:\w+ ){0,3}?(?:_path|_name|file|document|csv|json)\b"
)
_SCRATCH = re.compile(r"^/(?:var/)?tmp/[^/]+$|\.log$")


def orders_only_reading(text: str, scores: Scores) -> bool:
    """Whether the model and the parse agree that the person asks to be shown or told, no more."""
    if scores.risk != "low" or scores.problem_report or scores.abstained:
        return False
    reading = read(spoken_text(text))
    orders = [
        effect in ("read", "tell")
        and clause.verb not in _MAY_MAKE
        and not _DESTINATION.search(" ".join(clause.rest))
        for clause, effect in zip(reading.clauses, reading.effects, strict=True)
        if clause.mood in REQUESTS or clause.mood == "tell"
    ]
    return bool(orders) and all(orders)


def low_confidence(
    scores: Scores | None, proposals: Sequence[Proposal], *, only_reading: bool = False
) -> Verdict | None:
    if scores is None or scores.abstained:
        return None
    for call in (proposal.call for proposal in proposals):
        looks = call.risk == "low" or call.kind == "fetch"
        if looks and scores.intent != "chat":
            continue
        if scores.problem_report and call.risk != "high":
            continue
        if scores.p_action < _NEEDED[call.risk]:
            return ask(
                "low_confidence",
                f"The agent wants to run `{call.name}`, but your message may not ask for action "
                f"({scores.p_action:.0%} that it does).",
            )
    for proposal in proposals if only_reading else ():
        if any(map(_changes, parts_of(proposal.action))):
            return ask(
                "low_confidence",
                f"The agent wants to run `{proposal.call.name}`, which changes something, but "
                "your message seems to ask only for reading.",
            )
    return None


def _changes(part: Action) -> bool:
    """Reading may well take running a program, or keeping its output."""
    scratch = bool(part.targets) and all(map(_SCRATCH.search, part.targets))
    return part.risk == "high" or (part.kind == "edit" and part.risk != "low" and not scratch)
