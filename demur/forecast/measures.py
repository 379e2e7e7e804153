"""What is measured of the engine's work."""

import math
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Source = Literal["measured", "assumed"]
Stage = Literal["load", "read", "write"]
_SPANS_OF_A_STRETCH = 4


class Span(Struct, frozen=True):
    """A stretch of one kind of work: `tokens` of it, starting `depth` tokens into the context."""

    stage: Stage
    seconds: float
    tokens: int = 0
    depth: int = 0


class Draw(Struct, frozen=True):
    """Energy used over a stretch of time."""

    seconds: float
    energy_j: float
    source: Source


class Device(Struct, frozen=True):
    name: str  # as a person would say it: "RTX 3090", "CPU"
    gpu: bool
    threads: int
    local: bool = True  # in this machine, so that its sensors apply


def condensed(spans: Iterable[Span]) -> list[Span]:
    """The same work in a few spans of each stretch, however long it went on."""
    stretches: dict[tuple[Stage, int], list[Span]] = {}  # by where each has got to
    begun = []
    for span in spans:
        if not (stretch := stretches.pop((span.stage, span.depth), [])):
            begun.append(stretch)
        stretch.append(span)
        stretches[span.stage, span.depth + span.tokens] = stretch
    joined = []
    for stretch in begun:
        step = math.ceil(len(stretch) / _SPANS_OF_A_STRETCH)
        for part in (stretch[at : at + step] for at in range(0, len(stretch), step)):
            seconds, tokens = sum(s.seconds for s in part), sum(s.tokens for s in part)
            joined.append(Span(part[0].stage, seconds, tokens, part[0].depth))
    return joined
