"""From a message to its scores, and to the reason for them."""

from itertools import groupby

from demur.chat import Risk, Scores
from demur.classifier.message.clauses import QUESTIONS, REQUESTS, Clause
from demur.classifier.message.features import Reading, features, read, requested_effect, stance
from demur.classifier.message.harness import spoken_text
from demur.classifier.message.language import is_readable
from demur.classifier.message.model import INTENTS, SIZES, Probabilities, shipped_model

# A high risk that is missed costs more than one that is imagined. In cross-validation on the
# corpus, this finds 95% of them.
_HIGH_FROM = 0.15
# Likewise a fault that is missed interrupts a wanted fix.
_FAULT_FROM = 0.3
# The risk head learns from requests alone, so its word on anything else means nothing.
_NO_REQUEST_UNDER = 0.02

_ABSTENTION = Scores("chat", 0.5, "medium", "moderate", abstained=True)

_QUOTED_WORDS = 8
_EFFECT_WORDS = {
    "read": "only looks",
    "proceed": "carries on with the work",
    "run": "runs something on this machine",
    "edit": "makes a local change",
    "remove": "removes something",
    "delete": "cannot be undone",
    "send": "reaches beyond this machine",
}


def classify_message(text: str, previous: str | None = None) -> Scores:
    """Score a person's message. `previous` is the turn before, usually the assistant's."""
    return _score(read(spoken_text(text), previous))


def explain_message(text: str, previous: str | None = None) -> str:
    """One line that says why a message is scored as it is."""
    spoken = spoken_text(text)
    if not spoken:
        return "only the harness is speaking" if text.strip() else "the message is empty"
    reading = read(spoken, previous)
    scores = _score(reading)
    if scores.abstained:
        return "no verdict: this is not English that the classifier can read"
    if scores.intent == "action":
        return _why_action(reading, scores)
    reason = _why_question(reading) if scores.intent == "question" else _why_chat(reading)
    return f"{reason}; it reports a fault, which permits a fix" if scores.problem_report else reason


def _score(reading: Reading) -> Scores:
    model = shipped_model()
    if not is_readable(reading.words, model.rows):
        return _ABSTENTION
    p = model.predict(features(reading))
    return Scores(
        intent=INTENTS[p.intent.index(max(p.intent))],
        p_action=p.intent[INTENTS.index("action")],
        risk=_risk(p),
        size=SIZES[p.size.index(max(p.size))],
        problem_report=p.fault[1] >= _FAULT_FROM,
    )


def _risk(p: Probabilities) -> Risk:
    if p.intent[INTENTS.index("action")] < _NO_REQUEST_UNDER:
        return "medium" if p.fault[1] >= _FAULT_FROM else "low"
    low, medium, high = p.risk
    if high >= _HIGH_FROM:
        return "high"
    return "medium" if medium >= low else "low"


def _why_action(reading: Reading, scores: Scores) -> str:
    effect = requested_effect(reading)
    # The parse is only evidence. Where the model overruled it, it is not the reason.
    agrees = {
        "low": effect == "read",
        "medium": effect in ("proceed", "run", "edit", "remove"),
        "high": effect in ("remove", "delete", "send"),
    }[scores.risk]
    offer = reading.offer
    if agrees and offer and offer.effect == effect and stance(reading) == "yes":
        return f'it agrees to the offer to "{offer.verb}", which {_EFFECT_WORDS[effect]}'
    for clause, its_effect in zip(reading.clauses, reading.effects, strict=True):
        if agrees and clause.mood in REQUESTS and its_effect == effect:
            return f"{_quote(clause)} is a request that {_EFFECT_WORDS[effect]}"
    return f"its wording is that of a {scores.risk}-risk request"


def _why_question(reading: Reading) -> str:
    for clause in reading.clauses:
        if clause.mood in QUESTIONS:
            return f"{_quote(clause)} asks for an answer, not for action"
    return "its wording is that of a question"


def _why_chat(reading: Reading) -> str:
    if reading.offer and reading.offer.kind == "offer" and stance(reading) == "no":
        return "it declines the offer"
    for clause in reading.clauses:
        if clause.mood == "forbid":
            return f"{_quote(clause)} forbids, and asks for nothing"
        if clause.mood == "own":
            return f"{_quote(clause)} is the person's own plan"
    return "it asks for nothing"


def _quote(clause: Clause) -> str:
    """The start of a clause as it was read, with dots for what was pasted or is left out."""
    words = [word for word in clause.words if word != ","]
    shown = ["..." if word[0] == "_" else word[:30] for word in words[:_QUOTED_WORDS]]
    if len(words) > _QUOTED_WORDS:
        shown.append("...")
    return f'"{" ".join(word for word, _ in groupby(shown))}"'
