"""What is measured of the engine's work."""

from typing import Literal

from msgspec import Struct

Source = Literal["measured", "assumed"]
Stage = Literal["load", "read", "write"]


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
