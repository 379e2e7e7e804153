"""What the turn before put to the person, which is what a "yes" agrees to."""

from typing import NamedTuple

from demur.classifier.message.clauses import base_form
from demur.classifier.message.effects import effect_of, gravest
from demur.classifier.message.lexicon import FILLERS, OFFERS
from demur.classifier.message.words import sentences

# An assistant ends with its offer.
_TAIL_CHARS = 600
_LAST_SENTENCES = 5


class Offer(NamedTuple):
    kind: str  # "offer" to do something, "question" for a fact or a choice, or "report"
    effect: str  # the gravest of what is offered
    verb: str  # the verb that has that effect
    words: list[str]  # what is offered


def read_offer(previous: str) -> Offer:
    closing = sentences(previous[-_TAIL_CHARS:])[-_LAST_SENTENCES:]
    verbs: dict[str, str] = {}
    offered: list[str] = []
    for words in closing:
        start = _offer_start(words)
        if start is None and offered and words[0] == "_item":
            start = 1
        if start is None:
            continue
        offered += words[max(start - 1, 0) :]
        expect_verb = True
        for at in range(start, len(words)):
            if expect_verb and (verb := base_form(words[at])):
                verbs.setdefault(effect_of(verb, words[at + 1 : at + 9]), verb)
            expect_verb = words[at] in FILLERS or words[at] in (",", "recommend", "suggest")
    if offered:
        effect = gravest(verbs)
        return Offer("offer", effect, verbs.get(effect, ""), offered)
    asks = any(words[-1] == "?" for words in closing)
    return Offer("question" if asks else "report", "none", "", [])


def _offer_start(words: list[str]) -> int | None:
    for at in range(len(words)):
        for end in (at + 3, at + 2):
            if end <= len(words) and tuple(words[at:end]) in OFFERS:
                return None if words[end : end + 1] == ["not"] else end
    # "Delete them?" and "Proceed?" are offers with the opening left out.
    return 0 if words[-1] == "?" and words[0] != "do" and base_form(words[0]) else None
