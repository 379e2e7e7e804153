"""Draws the next token.

A draw depends only on the logits, the seed and the tokens so far, never on a generator's hidden
state. That is why a parked reply can carry on, in another process, as if it had never paused.
"""

import struct
from collections.abc import Sequence

import numpy as np
import xxhash
from numpy.typing import NDArray

from demur.chat import Sampling
from demur.engine.worker.context import Logits
from demur.engine.worker.vocabulary import Vocabulary
from demur.errors import BadRequestError

_REPEAT_WINDOW = 64
_BLOCK = 128


class Sampler:
    """Penalties, top-k, top-p, min-p, then temperature: llama.cpp's order and its defaults."""

    def __init__(self, sampling: Sampling, seed: int, vocabulary: Vocabulary) -> None:
        def setting(asked: float | None, key: str, default: float) -> float:
            in_file = vocabulary.header.metadata.get(f"general.sampling.{key}", default)
            return float(in_file if asked is None else asked)

        self._sampling = sampling
        self._seed = seed % 2**64
        self._temperature = setting(sampling.temperature, "temp", 0.8)
        self._top_k = int(setting(sampling.top_k, "top_k", 40))
        self._top_p = setting(sampling.top_p, "top_p", 0.95)
        self._min_p = setting(sampling.min_p, "min_p", 0.05)
        if not all(0 <= token < vocabulary.size for token in sampling.logit_bias):
            raise BadRequestError(f"logit_bias takes token ids from 0 to {vocabulary.size - 1}.")
        bias = sampling.logit_bias | dict.fromkeys(vocabulary.suppressed(), -np.inf)
        self._biased = np.fromiter(bias, np.intp)
        self._bias = np.fromiter(bias.values(), np.float32)

    def adjust(self, logits: Logits, written: Sequence[int]) -> None:
        """Apply the bias and the penalties, in place."""
        sampling = self._sampling
        if self._biased.size:
            logits[self._biased] += self._bias
        if written and sampling.repeat_penalty != 1:
            recent = np.unique(written[-_REPEAT_WINDOW:])
            logits[recent] *= sampling.repeat_penalty ** -np.sign(logits[recent])
        if written and (sampling.presence_penalty or sampling.frequency_penalty):
            seen, counts = np.unique(written, return_counts=True)
            logits[seen] -= sampling.presence_penalty + sampling.frequency_penalty * counts

    def draw(self, logits: Logits, position: int, attempt: int = 0) -> int:
        """A token whose logit is minus infinity is never drawn."""
        if self._temperature <= 0 or self._top_k == 1:
            return int(logits.argmax())
        tokens = self._candidates(logits)
        scores = (logits[tokens] - logits[tokens[0]]).astype(np.float64)
        odds = np.exp(scores)
        mass = odds.cumsum()
        by_top_p = np.searchsorted(mass, self._top_p * mass[-1]) + 1
        kept = max(min(int(by_top_p), int(np.count_nonzero(odds >= self._min_p))), 1)
        weights = np.exp(scores[:kept] / max(self._temperature, 1e-6)).cumsum()
        point = xxhash.xxh3_64_intdigest(struct.pack("<QQQ", self._seed, position, attempt)) / 2**64
        return int(tokens[np.searchsorted(weights, point * weights[-1])])

    def _candidates(self, logits: Logits) -> NDArray[np.intp]:
        """The top k, best first, found without sorting the whole vocabulary."""
        blocks = len(logits) // _BLOCK
        if 0 < self._top_k <= blocks:
            # The k-th best of the blocks' maxima cannot beat the k-th best token.
            maxima = logits[: blocks * _BLOCK].reshape(_BLOCK, blocks).max(axis=0)
            floor = np.partition(maxima, -self._top_k)[-self._top_k]
        else:
            floor = -np.inf
        tokens = np.flatnonzero(logits >= max(floor, logits.max() - 30))  # e**-30 is as never
        return tokens[np.argsort(-logits[tokens], kind="stable")][: max(self._top_k, 0) or None]
