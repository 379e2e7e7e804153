"""How forecasts have missed: a distribution of errors that takes no shape for granted."""

import numpy as np
from numpy.typing import NDArray

_ERRORS = np.linspace(-8, 8, 641)  # the edges of the bins, in the forecast's own deviations
_CENTRES = (_ERRORS[1:] + _ERRORS[:-1]) / 2
_ASSUMED = (1 + _CENTRES**2 / 4) ** -3  # Student's t: a few replies are always far out
_ASSUMED /= _ASSUMED.sum()
_ASSUMED_ERRORS = 8.0  # the assumption counts as this many
_MEMORY = 0.993
_TAIL = 0.1  # the share meant to fall on each side of the range
_CORRECTION = 0.01  # how far one error moves the range's ends, in shares


class Spread:
    def __init__(self) -> None:
        self._counts = _ASSUMED * _ASSUMED_ERRORS
        self._below = self._cumulative()
        # Adaptive conformal inference: a range that is missed too often widens until it is not.
        self.low_share, self.high_share = _TAIL, 1 - _TAIL

    def share_below(self, error: float) -> float:
        return float(np.interp(error, _ERRORS, self._below))

    def errors_at(self, *shares: float) -> list[float]:
        errors: list[float] = np.interp(shares, self._below, _ERRORS).tolist()
        return errors

    def learn(self, error: float, *, at_least: bool) -> None:
        """An error known only from below is shared among those above it, as in Kaplan-Meier."""
        share, place = self.share_below(error), int(np.searchsorted(_ERRORS[1:-1], error))
        self._counts *= _MEMORY
        if at_least:
            tail = self._counts[place:] + _ASSUMED[place:]
            self._counts[place:] += tail / tail.sum()
        else:
            self._counts[place] += 1
            self.low_share += _CORRECTION * (_TAIL - (share < self.low_share))
            self.high_share -= _CORRECTION * (_TAIL - (share > self.high_share))
            self.low_share = min(max(self.low_share, 0.02), 0.25)
            self.high_share = min(max(self.high_share, 0.75), 0.98)
        self._counts += _ASSUMED * (1 - _MEMORY)  # so that no error is ever thought impossible
        self._below = self._cumulative()

    def _cumulative(self) -> NDArray[np.float64]:
        return np.concatenate([[0], np.cumsum(self._counts) / self._counts.sum()])
