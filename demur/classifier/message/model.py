"""Four logistic regressions over one set of features, scored with numpy alone."""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self, get_args

import numpy as np
from numpy.typing import NDArray

from demur.chat import Intent, Risk, Size
from demur.classifier.message.features import Features

WEIGHTS = Path(__file__).with_name("weights.npz")

INTENTS: tuple[Intent, ...] = get_args(Intent)
RISKS: tuple[Risk, ...] = get_args(Risk)
SIZES: tuple[Size, ...] = get_args(Size)


class Probabilities(NamedTuple):
    """One distribution for each head, in the order of the weights' columns."""

    intent: list[float]
    risk: list[float]  # given that something is to be done
    size: list[float]
    fault: list[float]  # no, yes


class Model:
    def __init__(
        self, names: list[str], weights: NDArray[np.floating], bias: NDArray[np.floating]
    ) -> None:
        self.rows = {name: row for row, name in enumerate(names)}
        self.weights = weights.astype(np.float32)
        self.bias = bias.astype(np.float32)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path, allow_pickle=False) as arrays:
            names = arrays["names"].tobytes().decode().split("\n")
            return cls(names, arrays["weights"], arrays["bias"])

    def predict(self, features: Features) -> Probabilities:
        wording = self._sum(features.wording) * wording_value(features)
        logits = (self._sum(features.structure) + wording + self.bias).tolist()
        return Probabilities(
            _softmax(logits[0:3]),
            _softmax(logits[3:6]),
            _softmax(logits[6:9]),
            _softmax(logits[9:11]),
        )

    def _sum(self, names: set[str]) -> NDArray[np.float32]:
        # Sorted, so that the sum does not depend on a set's order in this process.
        rows = sorted(row for row in map(self.rows.get, names) if row is not None)
        total: NDArray[np.float32] = self.weights.take(rows, axis=0).sum(axis=0)
        return total


def wording_value(features: Features) -> float:
    """What each wording feature counts for, where a structural one counts for 1."""
    return 1 / math.sqrt(len(features.wording) or 1)


@cache
def shipped_model() -> Model:
    return Model.load(WEIGHTS)


def _softmax(logits: list[float]) -> list[float]:
    top = max(logits)
    odds = [math.exp(logit - top) for logit in logits]
    total = sum(odds)
    return [each / total for each in odds]
