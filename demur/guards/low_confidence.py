"""`low_confidence`: the agent is about to act, and the person may not have asked for action."""

from collections.abc import Sequence

from demur.chat import Risk, Scores
from demur.guards.steps import Proposal
from demur.guards.verdict import Verdict, ask

_NEEDED: dict[Risk, float] = {"low": 0.5, "medium": 0.7, "high": 0.9}


def low_confidence(scores: Scores | None, proposals: Sequence[Proposal]) -> Verdict | None:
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
    return None
