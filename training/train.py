"""Rebuilds the shipped weights from the corpus: `uv run python -m training.train`."""

from pathlib import Path

import numpy as np
from sklearn.metrics import confusion_matrix

from demur.classifier.message.model import WEIGHTS, Model
from training.examples import Labels, read_corpus
from training.fit import FOLDS, Head, build_dataset, calibrate, export, fit_regression


def main() -> None:
    examples = read_corpus()
    data = build_dataset(examples)
    calibrations = [calibrate(data, head) for head in range(len(Labels._fields))]
    heads = [
        Head(fit_regression(data, head), calibration.temperature)
        for head, calibration in enumerate(calibrations)
    ]
    model = export(data, heads)
    save(model, heads, WEIGHTS)
    print(f"{len(examples)} messages, {len(data.labels)} rows, {len(model.rows)} features")
    for name, head in zip(Labels._fields, calibrations, strict=True):
        guesses = head.held_out.argmax(axis=1)
        right = np.mean(guesses == head.truth)
        print(f"\n{name}: {right:.1%} right in {FOLDS} folds, temperature {head.temperature}")
        print(confusion_matrix(head.truth, guesses))


def save(model: Model, heads: list[Head], path: Path) -> None:
    np.savez_compressed(
        path,
        names=np.frombuffer("\n".join(model.rows).encode(), np.uint8),
        weights=model.weights.astype(np.float16),
        bias=model.bias,
        # Already folded into the weights; kept so that they can be checked against the corpus.
        temperatures=np.array([head.temperature for head in heads]),
    )


if __name__ == "__main__":
    main()
