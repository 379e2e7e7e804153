"""Variants of a message that keep its labels: how the same thing is typed on a worse day."""

import random
import re
from collections.abc import Iterator

from demur.classifier.message.model import INTENTS
from training.examples import Example

_CHAT = INTENTS.index("chat")
_LEAD_INS = ("ok", "ok so", "also", "so", "and", "actually", "hmm", "btw", "alright,", "oh and")
_PLAIN_REMARK = re.compile(r"(?:i|we|it|that|this|the|there|our|my)\b[^\n]{15,}", re.IGNORECASE)
_JOINTS = (". ", ", ", ".. ", "\n", " - ", ". also ", ", so ")


def variants(examples: list[Example], seed: int) -> Iterator[tuple[int, Example]]:
    """Each variant, with the index of the example that it came from."""
    rng = random.Random(seed)
    alone = [example for example in examples if example.previous is None]
    remarks = [
        example.text
        for example in alone
        if example.labels.intent == _CHAT
        and not example.labels.fault
        and _PLAIN_REMARK.match(example.text)
    ]
    turns = [example.previous for example in examples if example.previous]
    for index, example in enumerate(examples):
        yield index, example._replace(text=_carelessly(example.text, rng))
        if example.previous or len(example.text.split()) < 4:
            continue
        # Background changes nothing about a request, and neither does the turn before one that
        # stands on its own.
        parts = [rng.choice(remarks), example.text]
        if rng.random() < 0.4:
            parts.reverse()
        text = rng.choice(_JOINTS).join(parts)
        previous = rng.choice(turns) if rng.random() < 0.3 and _stands_alone(example) else None
        yield index, example._replace(text=_carelessly(text, rng), previous=previous)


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
