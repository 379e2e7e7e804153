"""Fits and calibrates the model with scikit-learn."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from demur.classifier.message.features import Features, features, read
from demur.classifier.message.model import Model, wording_value
from training.augment import variants
from training.examples import Example, Labels

SEED = 7
FOLDS = 5
# Both were chosen by cross-validated log loss on the corpus.
INVERSE_PENALTY = 0.4
WORDING_SCALE = 4.0
# A feature has to occur in this many different messages.
MIN_MESSAGES = 2

Floats = NDArray[np.float64]


class Dataset(NamedTuple):
    """The corpus and its variants. The corpus comes first, in its own order."""

    vectorizer: Any
    matrix: Any
    labels: list[Labels]
    origins: NDArray[np.int64]  # the index of the example that each row came from
    wording: set[str]  # which features are wording, and so were scaled


class Head(NamedTuple):
    regression: Any
    temperature: float


class Calibration(NamedTuple):
    temperature: float
    held_out: Floats  # calibrated probabilities of each labelled example, from its own fold
    truth: NDArray[np.int64]


def as_row(found: Features) -> dict[str, float]:
    value = WORDING_SCALE * wording_value(found)
    return dict.fromkeys(found.wording, value) | dict.fromkeys(found.structure, 1.0)


def build_dataset(examples: list[Example]) -> Dataset:
    rows = [*enumerate(examples), *variants(examples, SEED)]
    found = [features(read(example.text, example.previous)) for _, example in rows]
    counts = Counter(name for each in found[: len(examples)] for name in as_row(each))
    kept = {name: 1 for name, count in counts.items() if count >= MIN_MESSAGES}
    vectorizer = DictVectorizer().fit([kept])
    return Dataset(
        vectorizer,
        vectorizer.transform(map(as_row, found)),
        [example.labels for _, example in rows],
        np.array([origin for origin, _ in rows]),
        {name for each in found for name in each.wording},
    )


def fit_regression(data: Dataset, head: int) -> Any:
    rows, truth = _labelled(data, head)
    return _regression().fit(data.matrix[rows], truth)


def calibrate(data: Dataset, head: int) -> Calibration:
    """The temperature that gives a head its least log loss on messages that it did not see."""
    rows, truth = _labelled(data, head)
    matrix, origins = data.matrix[rows], data.origins[rows]
    logits = np.zeros((len(rows), truth.max() + 1))
    # A message and its variants share a fold, or the folds would flatter the model.
    folds = GroupKFold(FOLDS, shuffle=True, random_state=SEED)
    for train, test in folds.split(matrix, truth, origins):
        weights, bias = _columns(_regression().fit(matrix[train], truth[train]))
        logits[test] = matrix[test] @ weights + bias
    # Variants are not how people write, so they have no say in the temperature.
    written = rows == origins
    logits, truth = logits[written], truth[written]

    def loss(temperature: float) -> float:
        return float(-log_softmax(logits / temperature, axis=1)[range(len(truth)), truth].mean())

    temperature = round(float(minimize_scalar(loss, bounds=(0.25, 4), method="bounded").x), 2)
    return Calibration(temperature, np.exp(log_softmax(logits / temperature, axis=1)), truth)


def export(data: Dataset, heads: list[Head]) -> Model:
    """The heads as the daemon's model, with the temperatures and the scale folded in."""
    names = list(data.vectorizer.feature_names_)
    columns = [(*_columns(head.regression), head.temperature) for head in heads]
    weights = np.hstack([weights / temperature for weights, _, temperature in columns])
    weights[[name in data.wording for name in names]] *= WORDING_SCALE
    return Model(
        names, weights, np.hstack([bias / temperature for _, bias, temperature in columns])
    )


def _labelled(data: Dataset, head: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The rows that a head learns from, and their classes."""
    rows = np.flatnonzero([labels[head] is not None for labels in data.labels])
    return rows, np.array([data.labels[row][head] for row in rows])


def _regression() -> Any:
    # Solved closely, so that another machine's arithmetic ends at the same weights.
    return LogisticRegression(C=INVERSE_PENALTY, solver="newton-cg", tol=1e-7, max_iter=200)


def _columns(regression: Any) -> tuple[Floats, Floats]:
    """A column for every class: scikit-learn leaves out the first of two."""
    weights, bias = regression.coef_.T, regression.intercept_
    if len(regression.classes_) == 2:
        return np.hstack([np.zeros_like(weights), weights]), np.hstack([0.0, bias])
    return weights, bias
