"""Whether a request says enough to start on. This is decided on the CPU."""

import re

from demur.classifier.message import classify_message

# Words that name nothing: a request made of these alone leaves the agent to guess.
_EMPTY = frozenset(
    """a again all an and anything better can change clean could do done everything fix for
    go handle help improve it just make me nice now of on out please same some something sort
    stuff take care that the them these thing things this those to up update usual with work you
    """.split()  # noqa: SIM905
)
_ORDERLESS = 0.3
_FEW_WORDS = 5


def clarifying_question(task: str) -> str | None:
    words = re.findall(r"\w+", task.lower())
    if _EMPTY.issuperset(words):
        return "What exactly should be done, and to what? Name the file, the fault or the result."
    scores = classify_message(task)
    remark = scores.intent == "chat" and not (scores.abstained or scores.problem_report)
    if remark and scores.p_action < _ORDERLESS and len(words) <= _FEW_WORDS:
        return "That does not read as a task. What would you like done?"
    return None
