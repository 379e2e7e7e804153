"""From a message to its scores."""

from demur.chat import Scores
from demur.classifier.message.features import features
from demur.classifier.message.harness import spoken_text
from demur.classifier.message.model import INTENTS, RISKS, SIZES, shipped_model


def classify_message(text: str, previous: str | None = None) -> Scores:
    """Score a person's message. `previous` is the turn before, usually the assistant's."""
    spoken = spoken_text(text)
    if not spoken:
        return Scores("chat", 0.5, "medium", "moderate", abstained=True)
    p = shipped_model().predict(features(spoken, previous))
    return Scores(
        INTENTS[p.intent.index(max(p.intent))],
        p.intent[0],
        RISKS[p.risk.index(max(p.risk))],
        SIZES[p.size.index(max(p.size))],
        problem_report=p.fault[1] > 0.5,
    )


def explain_message(text: str, previous: str | None = None) -> str:
    """One line that says why a message is scored as it is."""
    return f"it reads as {classify_message(text, previous).intent}"
