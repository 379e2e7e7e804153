"""Variants of a message that keep its labels: how the same thing is typed on a worse day."""

import random
import re
from collections.abc import Iterator
from typing import NamedTuple

from demur.classifier.message.lexicon import VERBS, word_set
from demur.classifier.message.model import INTENTS, RISKS
from training.examples import Example, Labels

_ACTION, _QUESTION, _CHAT = map(INTENTS.index, ("action", "question", "chat"))
_LOW, _HIGH = map(RISKS.index, ("low", "high"))
_LEAD_INS = ("ok", "ok so", "also", "so", "and", "actually", "hmm", "btw", "alright,", "oh and")
_PLAIN_REMARK = re.compile(r"(?:i|we|it|that|this|the|there|our|my)\b[^\n]{15,}", re.IGNORECASE)
_VAGUE_OBJECTS = ("", "it", "this", "that", "them", "it now", "this one", "that version", "mine")
# With no object of their own, these call the work off.
_CALL_OFF = word_set("stop cancel wait leave keep skip ignore let have pause abort see tell say")
_STEP_JOINTS = (". ", " and ", ", then ", " and then ", ". also ", "\n", ".. ", ", ", " ")
_JOINTS = (". ", ", ", ".. ", "\n", " - ", ". also ", ", so ")


class _Pool(NamedTuple):
    """What the corpus offers to put around a message."""

    remarks: list[str]
    questions: list[str]
    requests: list[Example]  # none of them high-risk
    turns: list[str]


def variants(examples: list[Example], seed: int) -> Iterator[tuple[int, Example]]:
    """Each variant, with the index of the example that it came from."""
    rng = random.Random(seed)
    pool = _pool(examples)
    for index, example in enumerate(examples):
        made = [example]
        if example.previous is None and len(example.text.split()) >= 4:
            made.append(_with_background(example, pool, rng))
            if example.labels.intent == _ACTION:
                made += [*_with_another_step(example, pool, rng), *_cut_short(example, rng)]
        for variant in made:
            yield index, variant._replace(text=_carelessly(variant.text, rng))


def _pool(examples: list[Example]) -> _Pool:
    plain = [each for each in examples if each.previous is None and not each.labels.fault]
    return _Pool(
        [e.text for e in plain if e.labels.intent == _CHAT and _PLAIN_REMARK.match(e.text)],
        [e.text for e in plain if e.labels.intent == _QUESTION and e.text.endswith("?")],
        [e for e in plain if e.labels.intent == _ACTION and e.labels.risk != _HIGH],
        [e.previous for e in examples if e.previous],
    )


def _with_background(example: Example, pool: _Pool, rng: random.Random) -> Example:
    """A remark changes nothing, and neither does the turn before a message that stands alone."""
    parts = [rng.choice(pool.remarks), example.text]
    if rng.random() < 0.4:
        parts.reverse()
    previous = rng.choice(pool.turns) if rng.random() < 0.3 and _stands_alone(example) else None
    return Example(rng.choice(_JOINTS).join(parts), previous, example.labels)


def _with_another_step(example: Example, pool: _Pool, rng: random.Random) -> Iterator[Example]:
    """A message is as risky as its gravest step, and an order after a question is an order."""
    other = rng.choice(pool.requests)
    if (other.labels.risk or 0) <= (example.labels.risk or 0):
        parts = [example.text, other.text]
        rng.shuffle(parts)
        labels = example.labels._replace(size=None, fault=None)
        yield Example(rng.choice(_STEP_JOINTS).join(parts), None, labels)
    if example.labels.risk != _LOW and rng.random() < 0.1:
        yield example._replace(text=f"{rng.choice(pool.questions)} {example.text}")


def _cut_short(example: Example, rng: random.Random) -> Iterator[Example]:
    """An order with its object left to the context. Only the intent is sure to survive."""
    verb = example.text.split()[0].lower()
    if verb in VERBS and verb not in _CALL_OFF and rng.random() < 0.6:
        text = f"{verb} {rng.choice(_VAGUE_OBJECTS)}".strip()
        yield Example(text, None, Labels(_ACTION, None, None, None))


def _stands_alone(example: Example) -> bool:
    return not re.match(r"(?:ok|yes|yeah|sure|go|do|sounds|fine|please)\b", example.text)


def _carelessly(text: str, rng: random.Random) -> str:
    words = text.split(" ")
    if len(words) > 3 and rng.random() < 0.5:
        at = rng.randrange(len(words))
        words[at] = _slip(words[at], rng)
    if len(words) > 2 and rng.random() < 0.3:
        words.insert(0, rng.choice(_LEAD_INS))
    text = " ".join(words)
    if rng.random() < 0.3:
        text = text.replace(",", "")
    if text.endswith("?"):
        # Without its mark, "ready?" is no longer a question.
        return text[:-1] if len(words) > 4 and rng.random() < 0.6 else text
    return text


def _slip(word: str, rng: random.Random) -> str:
    if len(word) < 4 or not word.isalpha():
        return word
    at = rng.randrange(1, len(word) - 1)
    if rng.random() < 0.5:
        return word[:at] + word[at + 1 :]
    return word[:at] + word[at + 1] + word[at] + word[at + 2 :]
