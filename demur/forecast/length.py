"""How long a reply will be: a range that holds about four replies in five.

The logarithm of the length is a Bayesian regression on the request's cues. It starts from
`BELIEFS` and learns from each reply. The range around it comes from its own past errors.
"""

import math
from typing import NamedTuple, get_args

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from demur.forecast.cues import BELIEFS, Basis, Belief, Cues
from demur.forecast.quote import Range
from demur.forecast.spread import Spread
from demur.recent import Recent

_HABIT = Belief(280, 0.8)  # the tokens of a reply to a request with no cue
_BASES: tuple[Basis, ...] = get_args(Basis)
_TERMS = {
    "habit": _HABIT,
    **BELIEFS,
    # How far the model keeps to each kind of anchor, and whether as much when it is far off.
    **{f"{basis}_offset": Belief(1, 0.3) for basis in _BASES},
    **{f"{basis}_reach": Belief(1, 0.15) for basis in _BASES},
}
_PLACES = {name: place for place, name in enumerate(_TERMS)}
_WEIGHTS = np.log([belief.factor for belief in _TERMS.values()])
_DOUBT = np.diag([belief.doubt**2 for belief in _TERMS.values()])
_NOISE: dict[Basis, float] = {  # the deviation of log length that no cue explains
    "topic": 0.6,
    "stated": 0.55,
    "rewrite": 0.55,
    "schema": 0.55,
    "turns": 0.65,
    "repeat": 0.35,
}
_THINKING_NOISE = 1.3
_FORGETTING = 0.0003  # with each reply, this much of the first doubt comes back
_OUTLIER = 1.5  # deviations; a reply further out, such as a loop, teaches no more than this
_REPEATS = 256  # how many requests are remembered
_REPLIES_OF_A_REPEAT = 8
_NEARLY_ALL = 0.97
_CUES_IN_REPLIES = 0.25  # what a request's cues are worth, against replies to that very request


class Length(Struct, frozen=True):
    """A reply. One that was `cut` would have been longer, by an amount that nobody knows."""

    cues: Cues
    tokens: int
    cut: bool = False


class Outlook(NamedTuple):
    tokens: Range
    may_fill: bool  # whether it has a fair chance of running to its ceiling


class _Guess(NamedTuple):
    terms: NDArray[np.float64]
    log_tokens: float
    deviation: float
    spread: Spread


class Lengths:
    def __init__(self) -> None:
        self._weights, self._doubt = _WEIGHTS.copy(), _DOUBT.copy()
        self._spreads = {(b, thinks): Spread() for b in _BASES for thinks in (False, True)}
        self._repeats: Recent[str, list[float]] = Recent(_REPEATS)

    def outlook(self, cues: Cues, *, written: int = 0, ceiling: int) -> Outlook:
        """The tokens still to come, of a reply that has `written` and can have `ceiling` in all."""
        _, log_tokens, deviation, spread = self._guess(cues)
        passed = spread.share_below((math.log(written) - log_tokens) / deviation) if written else 0
        shares = spread.low_share, 0.5, spread.high_share, _NEARLY_ALL
        errors = spread.errors_at(*(passed + share * (1 - passed) for share in shares))
        # Far out in the tail, the best guess is that a reply goes on in proportion to its length.
        growths = (1.05, 1.4, 2.5, 2.5) if passed > _NEARLY_ALL else (1, 1, 1, 1)
        low, typical, high, most = (
            max(min(max(math.exp(log_tokens + error * deviation), written * growth), ceiling), 1)
            for error, growth in zip(errors, growths, strict=True)
        )
        left = Range(*(max(round(total) - written, 1) for total in (low, typical, high)))
        return Outlook(left, may_fill=max(high, most) >= ceiling)

    def learn(self, length: Length) -> None:
        terms, log_tokens, deviation, spread = self._guess(length.cues)
        error = (math.log(max(length.tokens, 1)) - log_tokens) / deviation
        low, middle, high = spread.errors_at(0.16, 0.5, 0.84)
        whole, step, news = error, error, 1.0
        if length.cut:
            # It counts as the middle of what it may have been. A cut that came long before the
            # expected end is no news, and moves nothing.
            news = spread.share_below(error)
            whole = max(spread.errors_at((1 + news) / 2)[0], error)
            step = whole - middle
        reach = _OUTLIER * max((high - low) / 2, 0.5)
        gain = self._doubt @ terms / deviation
        self._weights += gain * min(max(step, -reach), reach)
        self._doubt -= news * np.outer(gain, gain)
        self._doubt += _FORGETTING * (_DOUBT - self._doubt)
        spread.learn(error, at_least=length.cut)
        if news > 0.5:
            key, log_whole = _key(length.cues), log_tokens + whole * deviation
            self._repeats[key] = [*self._repeats.get(key, ()), log_whole][-_REPLIES_OF_A_REPEAT:]

    def _guess(self, cues: Cues) -> _Guess:
        terms = np.zeros(len(_TERMS))
        terms[_PLACES["habit"]] = 1
        for name, value in cues.values.items():
            if name in BELIEFS:  # the ledger may hold those of another version
                terms[_PLACES[name]] = value
        basis, anchor = cues.basis, 0.0
        pulls = [(basis, math.log(cues.anchor_tokens), cues.trust)] if cues.trust else []
        if earlier := self._repeats.get(_key(cues)):
            trust = len(earlier) / (len(earlier) + _CUES_IN_REPLIES)
            pulls.append(("repeat", sum(earlier) / len(earlier), trust))
        for basis, log_tokens, trust in pulls:
            terms *= 1 - trust
            anchor += trust * (log_tokens - anchor)
            terms[_PLACES[f"{basis}_offset"]] = 1
            terms[_PLACES[f"{basis}_reach"]] = log_tokens - math.log(_HABIT.factor)
        thinks = "thinking" in cues.values
        noise = _NOISE[basis] * (_THINKING_NOISE if thinks else 1)
        deviation = math.sqrt(noise**2 + terms @ self._doubt @ terms)
        log_tokens = anchor + float(terms @ self._weights)
        return _Guess(terms, log_tokens, deviation, self._spreads[basis, thinks])


def _key(cues: Cues) -> str:
    return f"{cues.checksum} {cues.anchor_tokens} {sum(cues.values.values())}"
