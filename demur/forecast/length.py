"""How long a reply will be: a range that holds about four replies in five."""

import math
import statistics
from collections.abc import Sequence

from msgspec import Struct

from demur.chat import Size

_TYPICAL_TOKENS: dict[Size, int] = {"routine": 250, "moderate": 500, "complex": 1000}
_THINKING_FACTOR = 4
_PRIOR_REPLIES = 4  # the assumption counts as this many replies
_PRIOR_SPREAD = 0.7  # the deviation of log length


class Range(Struct, frozen=True):
    low: float
    typical: float
    high: float


class Length(Struct, frozen=True):
    """A finished reply."""

    tokens: int
    size: Size
    thinking: bool


def reply_tokens(
    past: Sequence[Length], size: Size, *, thinking: bool, written: int, ceiling: int
) -> Range:
    """The tokens still to come, of a reply that has `written` and can have `ceiling` in all."""
    ratios = [max(p.tokens, 1) / _assumed(p.size, p.thinking) for p in past]
    lengths = log_normal(ratios, _assumed(size, thinking))
    passed = lengths.cdf(math.log(written)) if written else 0.0

    def remaining(share: float, at_least: float) -> float:
        # Far out in the tail, the best guess is that a reply goes on in proportion to its length.
        total = math.exp(lengths.inv_cdf(min(passed + share * (1 - passed), 0.999)))
        return max(min(max(total, written * at_least), ceiling) - written, 1)

    return Range(remaining(0.1, 1.05), remaining(0.5, 1.4), remaining(0.9, 2.5))


def log_normal(ratios: Sequence[float], assumed: float) -> statistics.NormalDist:
    """The distribution of a figure's logarithm, given how earlier ones compared to `assumed`."""
    errors = list(map(math.log, ratios))
    count = len(errors) + _PRIOR_REPLIES
    shift = sum(errors) / count
    variance = (sum((e - shift) ** 2 for e in errors) + _PRIOR_REPLIES * _PRIOR_SPREAD**2) / count
    return statistics.NormalDist(math.log(assumed) + shift, variance**0.5)


def _assumed(size: Size, thinking: bool) -> int:
    return _TYPICAL_TOKENS[size] * (_THINKING_FACTOR if thinking else 1)
