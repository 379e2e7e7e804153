"""A message as the facts that the model weighs. Training and the daemon both call this."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from demur.classifier.message.clauses import QUESTIONS, REQUESTS, Clause, base_form, parse
from demur.classifier.message.effects import effects_of, gravest, object_kind
from demur.classifier.message.lexicon import (
    ASSENT,
    AUXILIARIES,
    DETERMINERS,
    FAULTS,
    NOUNS,
    PREDICATES,
    PRONOUNS,
    QUESTION_WORDS,
    REFUSAL,
    VERBS,
)
from demur.classifier.message.offers import Offer, read_offer
from demur.classifier.message.words import sentences


class Reading(NamedTuple):
    """A message, parsed."""

    words: list[str]
    clauses: list[Clause]
    effects: list[str]  # of each clause
    offer: Offer | None  # None if there is no turn before, or the message stands without it


class Features(NamedTuple):
    structure: set[str]  # each counts in full
    wording: set[str]  # these share one unit of length, so that rambling cannot outvote the parse


# A reply longer than this, in words, is read without the turn before, unless it opens with a yes.
_SHORT_REPLY = 14


def read(text: str, previous: str | None = None) -> Reading:
    said = sentences(text)
    words = [word for sentence in said for word in (*sentence, ".")]
    clauses = parse(said)
    leans = previous and words and (len(words) <= _SHORT_REPLY or words[0] in ASSENT)
    return Reading(
        words,
        clauses,
        effects_of(clauses),
        read_offer(previous) if previous and leans else None,
    )


def features(reading: Reading) -> Features:
    words = reading.words
    wording = {*words, *map(" ".join, pairwise(["^", *words]))}
    top = requested_effect(reading)
    structure = {*_shape(reading, top), *_mentions(words)}
    for clause, effect in zip(reading.clauses, reading.effects, strict=True):
        structure.update(_clause(clause, effect))
        # A message is as risky as its gravest request, so the milder ones get no say in that.
        if clause.mood in REQUESTS and effect == top:
            structure.update(_deed(clause, effect))
            wording.update(f"do:{word}" for word in clause.rest[:8])
    if reading.offer:
        structure.update(_reply(reading, reading.offer))
        if stance(reading) == "yes":
            wording.update(f"do:{word}" for word in reading.offer.words[:12])
    return Features(structure, wording)


def requested_effect(reading: Reading) -> str:
    """The gravest thing that the message asks for, in its own words or by agreeing to an offer."""
    effects = [
        effect
        for clause, effect in zip(reading.clauses, reading.effects, strict=True)
        if clause.mood in REQUESTS
    ]
    if reading.offer and stance(reading) == "yes":
        effects = [effect for effect in effects if effect not in ("proceed", "run")]
        effects.append(reading.offer.effect)
    return gravest(effects)


def stance(reading: Reading) -> str:
    """How a reply takes the turn before: "yes", "no", "asks" or "other"."""
    opening = reading.words[:5]
    if not REFUSAL.isdisjoint(opening[:3]):
        return "no"
    if "?" in reading.words or any(clause.mood in QUESTIONS for clause in reading.clauses):
        return "asks"
    goes_on = any(clause.verb in ("do", "go") for clause in reading.clauses[:1])
    return "yes" if goes_on or not ASSENT.isdisjoint(opening) else "other"


def _shape(reading: Reading, top: str) -> Iterator[str]:
    """The message as a whole: which moods it holds, how it opens and ends, how long it is."""
    words, clauses = reading.words, reading.clauses
    moods = [_family(clause.mood) for clause in clauses] or ["none"]
    mark = "?" if "?" in words else "."
    requests = moods.count("request")
    yield f"moods={'+'.join(sorted({*moods} & {'request', 'question', 'forbid'}))}{mark}"
    yield f"first={moods[0]}"
    yield f"last={moods[-1]}{'?' if words[-2:-1] == ['?'] else '.'}"
    yield f"requests={min(requests, 5)}"
    yield f"length={len(words).bit_length()}"
    yield f"top={top}"
    yield f"grave={top in ('delete', 'send')}"
    if moods == ["request"] and clauses[0].verb:
        yield f"only={clauses[0].mood}>{_what_follows(clauses[0].rest)}"
    if requests:
        # "maybe we should" beside a question is musing; a bare imperative beside one is not.
        yield f"firm={any(clause.mood in ('order', 'polite') for clause in clauses)}"
        yield f"asks&firm={'question' in moods and any(c.mood == 'order' for c in clauses)}"
    if not FAULTS.isdisjoint(words):
        yield "fault=named"
        yield f"fault&{moods[0]}"


def _family(mood: str) -> str:
    return "request" if mood in REQUESTS else "question" if mood in QUESTIONS else mood


def _clause(clause: Clause, effect: str) -> Iterator[str]:
    mood, opener, verb, rest = clause.mood, clause.opener, clause.verb, clause.rest
    family = _family(mood)
    yield f"mood={mood}{'?' if clause.asked else '.'}"
    if opener:
        yield f"{family}^{opener}"
    if family != "request":
        yield f"{mood}:{effect}"
    if mood == "order" and not opener:
        # How sure the parse is: "cache the result" is an order, "cache misses went up" is not.
        yield f"order>{_what_follows(rest)}"
    elif mood in ("statement", "fragment", "condition"):
        yield from _hidden_question(rest)
    if mood == "forbid":
        yield f"forbid={verb}"
        yield f"forbid>{object_kind(rest)}"
    elif mood == "statement" and "not" in rest:
        yield f"negated^{opener if opener in ('i', 'we', 'you') else 'it'}"


def _what_follows(rest: list[str]) -> str:
    if not rest:
        return "nothing"
    if rest[0] in DETERMINERS or rest[0] in PRONOUNS or rest[0][0] == "_":
        return "object"
    if not PREDICATES.isdisjoint(rest[:4]) or not FAULTS.isdisjoint(rest[:2]):
        return "predicate"
    return "word"


def _hidden_question(words: list[str]) -> Iterator[str]:
    """Signs of a question that does not open like one."""
    if not QUESTION_WORDS.isdisjoint(words[-2:]):
        yield "question word=last"
    for word, after in pairwise(words):
        if word in QUESTION_WORDS and after in AUXILIARIES:
            yield f"question word={word}"
        elif word in AUXILIARIES and after in ("i", "we", "you", "they", "it"):
            yield "order=inverted"


def _deed(clause: Clause, effect: str) -> Iterator[str]:
    """A request's verb and object."""
    mood, verb, rest = clause.mood, clause.verb, clause.rest
    yield f"{mood}:{effect}"
    if verb:
        target = object_kind(rest)
        yield f"verb={verb}"
        yield f"verb={verb} {' '.join(rest[:1])}"
        yield f"verb={verb}>{target}"
        yield f"kind={VERBS[verb]}>{target}"
    for word in rest:
        if word in NOUNS:
            yield f"{effect}~{NOUNS[word]}"


def _mentions(words: list[str]) -> Iterator[str]:
    """Grave verbs wherever they stand, for the requests that the parser misses."""
    for before, word in pairwise(["^", *words]):
        kind = VERBS.get(word) or VERBS.get(base_form(word))
        if kind in ("send", "destroy"):
            yield f"mention={word}"
            yield f"mention={before} {kind}"
        elif word[0] == "_":
            yield f"has={word}"


def _reply(reading: Reading, offer: Offer) -> Iterator[str]:
    taken = stance(reading)
    yield f"{taken}@{offer.kind}"
    yield f"{taken}@{offer.kind}:{offer.effect}"
    if taken == "yes" and offer.verb:
        yield f"verb={offer.verb}"
        yield f"order:{offer.effect}"
