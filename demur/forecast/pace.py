"""Seconds for a stretch of reading or writing: a cost to start, for each token, and for depth.

Two things are learned apart. The *shape*, how the three costs compare, belongs to the model and the
device: a Kalman filter over their logarithms gathers it from every span, so that a long spell at
one depth forgets nothing about the others. The *level* belongs to the moment, since other programs
come and go: it is the median of the last few spans, which follows a change and ignores a hiccup.
"""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray

from demur.forecast.measures import Span

# Deviations, in logarithms. An assumed level may be far out, and an assumed shape less so.
_LEVEL_DOUBT = 2.0
_SHAPE_DOUBT = np.array([1.0, 0.3, 1.0])
_SHAPE_DRIFT = 0.003  # for each span
_FIRST_NOISE = 0.1
_LEAST_NOISE = 0.01
_JITTER_S = 0.002  # the scheduler's, which is much of a short span
_NOISE_MEMORY = 0.9
_SURPRISE = 2.0  # deviations; past this, a span tells of a new level and not of the shape
_LEVEL_SPANS = 5
_LEVEL_MEMORY = 0.85


class Pace:
    def __init__(self, start_s: float, token_s: float, depth_s: float) -> None:
        """The assumed costs. `depth_s` is added to each token's time by each token before it."""
        self.noise = _FIRST_NOISE  # the usual error of one span, as a logarithm
        self._costs = start_s, token_s, depth_s
        self._logs = np.log(self._costs)
        self._doubt = np.diag(_SHAPE_DOUBT**2) + _LEVEL_DOUBT**2
        self._recent: deque[Span] = deque(maxlen=_LEVEL_SPANS)

    @property
    def measured(self) -> bool:
        return bool(self._recent)

    def seconds(self, tokens: float, depth: float) -> float:
        if tokens <= 0:
            return 0.0
        start_s, token_s, depth_s = self._costs
        return start_s + tokens * (token_s + depth_s * (depth + tokens / 2))

    def learn(self, span: Span) -> None:
        if span.tokens <= 0 or span.seconds <= 0:
            return
        if self.measured:
            error = abs(math.log(span.seconds / self.seconds(span.tokens, span.depth)))
            self.noise += (1 - _NOISE_MEMORY) * (min(error, 4 * self.noise) - self.noise)
            self.noise = max(self.noise, _LEAST_NOISE)
        self._learn_shape(span)
        self._recent.append(span)
        shape = np.exp(self._logs)
        self._costs = tuple((shape * self._level(shape)).tolist())

    def _learn_shape(self, span: Span) -> None:
        amounts, seen = _amounts(span), math.log(span.seconds)
        noise = self.noise**2 + (_JITTER_S / span.seconds) ** 2
        # A number added to the whole matrix is doubt about the level: all three costs as one.
        doubt = self._doubt + np.eye(3) * _SHAPE_DRIFT**2 + self.noise**2 / 4
        expected, shares = _predict(self._logs, amounts)
        usual = _SURPRISE**2 * (shares @ doubt @ shares + noise)
        if (seen - expected) ** 2 > usual:
            doubt += (seen - expected) ** 2
        logs = self._logs
        for _ in range(3):  # the shares depend on the answer
            expected, shares = _predict(logs, amounts)
            gain = doubt @ shares / (shares @ doubt @ shares + noise)
            logs = self._logs + gain * (seen - expected - shares @ (self._logs - logs))
        kept = np.eye(3) - np.outer(gain, shares)
        self._logs, self._doubt = logs, kept @ doubt @ kept.T + noise * np.outer(gain, gain)

    def _level(self, shape: NDArray[np.float64]) -> float:
        votes = []
        for age, span in enumerate(reversed(self._recent)):
            expected_s = float(shape @ _amounts(span))
            votes.append(
                (span.seconds / expected_s, min(expected_s, 1) ** 0.5 * _LEVEL_MEMORY**age)
            )
        ratios, weights = zip(*sorted(votes), strict=True)
        passed = np.cumsum(weights)
        return float(ratios[np.searchsorted(passed, passed[-1] / 2)])


def _amounts(span: Span) -> NDArray[np.float64]:
    return np.array([1, span.tokens, span.tokens * (span.depth + span.tokens / 2)])


def _predict(
    logs: NDArray[np.float64], amounts: NDArray[np.float64]
) -> tuple[float, NDArray[np.float64]]:
    """The logarithm of a span's time, and each cost's share of it."""
    parts = np.exp(logs) * amounts
    total = parts.sum()
    return math.log(total), parts / total
