"""A conversation as the model has read it, and how much of it a new prompt can reuse."""

from typing import NamedTuple

import numpy as np

from demur.engine.worker.context import State, Tokens


def common_length(one: Tokens, other: Tokens) -> int:
    length = min(len(one), len(other))
    differing = np.flatnonzero(one[:length] != other[:length])
    return int(differing[0]) if differing.size else length


class Outline(NamedTuple):
    """All that has to be known of a snapshot to choose it."""

    tokens: Tokens
    stops: tuple[int, ...] | None  # the lengths that it can be cut back to; None: any
    turn_end: int
    parked: bool  # its reply is unfinished, and may be carried on

    def reusable(self, tokens: Tokens) -> int:
        # The last token is always decoded anew, since logits are not kept.
        shared = common_length(self.tokens, tokens[:-1])
        if self.stops is None or shared == len(self.tokens):
            return shared
        return max((stop for stop in self.stops if stop <= shared), default=0)

    def outdated_by(self, tokens: Tokens) -> bool:
        """Whether `tokens` is this same conversation, further on."""
        needed = min(self.turn_end, len(self.tokens))
        return not self.parked and common_length(self.tokens, tokens) >= needed

    def resumed_by(self, tokens: Tokens) -> bool:
        return self.parked and common_length(self.tokens, tokens[:-1]) == len(self.tokens)


class Snapshot(NamedTuple):
    outline: Outline
    state: State
    checkpoints: dict[int, State]  # by length: the layers that cannot rewind, as they were then

    @property
    def size_bytes(self) -> int:
        return len(self.state) + sum(map(len, self.checkpoints.values()))
