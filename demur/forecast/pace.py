"""Seconds for each token, as a straight line over the depth of the context."""

from collections.abc import Sequence
from typing import NamedTuple

from demur.forecast.measures import Span

_MEMORY = 0.95  # a span's weight in the line, against the one after it
_LEVEL_MEMORY = 0.5  # the same for the line's level, which has to follow a machine that slows
_FULL_WEIGHT_S = 2.0  # shorter spans are noisier, and count for less
_TRUSTED_SPREAD = 300.0  # depths must differ by about this much to outweigh the assumed slope


class Pace(NamedTuple):
    base_s: float
    slope_s: float  # added to each token's time by each token before it

    def seconds(self, tokens: float, depth: float) -> float:
        return tokens * (self.base_s + self.slope_s * (depth + tokens / 2))

    def learn(self, spans: Sequence[Span]) -> "Pace":
        """The line through `spans`, oldest first. This one gives the shape where they cannot."""
        points = [
            (age, span.depth + span.tokens / 2, span.seconds / span.tokens, _worth(span))
            for age, span in enumerate(reversed(spans))
            if span.tokens and span.seconds > 0
        ]
        if not points:
            return self
        weighted = [(x, y, worth * _MEMORY**age) for age, x, y, worth in points]
        total = sum(w for _, _, w in weighted)
        mean_x = sum(x * w for x, _, w in weighted) / total
        mean_y = sum(y * w for _, y, w in weighted) / total
        spread = sum((x - mean_x) ** 2 * w for x, _, w in weighted) / total
        joint = sum((x - mean_x) * (y - mean_y) * w for x, y, w in weighted) / total
        assumed = mean_y * self.slope_s / (self.base_s + self.slope_s * mean_x)
        slope = (joint + assumed * _TRUSTED_SPREAD**2) / (spread + _TRUSTED_SPREAD**2)
        slope = min(max(slope, 0.0), 0.95 * mean_y / mean_x)
        base = mean_y - slope * mean_x
        recent = [
            (y / (base + slope * x), worth * _LEVEL_MEMORY**age) for age, x, y, worth in points
        ]
        level = sum(ratio * w for ratio, w in recent) / sum(w for _, w in recent)
        return Pace(base * level, slope * level)


def _worth(span: Span) -> float:
    # A batch of a few tokens costs far more for each than a full one, and says little about it.
    return min(span.seconds, _FULL_WEIGHT_S) * min(span.tokens / 64, 1.0)
