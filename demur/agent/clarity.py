"""Whether a request says enough to start on. This is decided on the CPU."""

import re

from demur.classifier.message import classify_message

# Words that name nothing: a request made of these alone leaves the agent to guess.
_EMPTY = frozenset(
    """a add again all an and anything better bit broken bug bugs can change clean cleaner cleanup
    code could debug do done edit error errors everything faster feature fix for go handle help here
    improve in is issue issues it just make me mistake my nice nicer now of on optimise optimize our
    out please polish problem problems refactor repair resolve rewrite s same simplify solve some
    something sort speed stuff take care that the them these thing things this those tidy to up
    update usual with work you
    """.split()  # noqa: SIM905
)
# The classifier alone would not do: it takes any phrase with no verb, "typo in README", for chat.
_SMALL_TALK = re.compile(
    r"(?i)\W*(?:hi|hello|hey|thanks?|cheers|bye|goodbye|ok|okay|yes|cool|great|nice|lol"
    r"|good (?:morning|afternoon|evening|night|job)|(?:how|who) are you|what's up)\b"
)
_NAME = re.compile(r"\w[./_]\w|`|\b(?!OK|LOL)[A-Z]{3}|\bin \w")
_FEW_WORDS = 5


def clarifying_question(task: str) -> str | None:
    words = re.findall(r"\w+", task.lower())
    if _NAME.search(task) and not _EMPTY.issuperset(words):
        return None
    if _EMPTY.issuperset(words) and not re.search(r"\w[./]\w", task):
        return "What exactly should be done, and to what? Name the file, the fault or the result."
    if _SMALL_TALK.match(task) and len(words) <= _FEW_WORDS:
        scores = classify_message(task)
        if scores.intent != "action" and not scores.problem_report:
            return "That does not read as a task. What would you like done?"
    return None
