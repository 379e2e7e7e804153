"""Rebuilds the shipped weights from the corpus: `uv run python -m training.train`."""

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from demur.classifier.message.features import features
from demur.classifier.message.model import WEIGHTS
from training.examples import read_corpus


def main() -> None:
    examples = read_corpus()
    vectorizer = DictVectorizer(sparse=False)
    x = vectorizer.fit_transform([dict.fromkeys(features(e.text, e.previous), 1) for e in examples])
    weights, bias = [], []
    for head in range(4):
        rows = [i for i, e in enumerate(examples) if e.labels[head] is not None]
        fit = LogisticRegression(C=30).fit(x[rows], [examples[i].labels[head] for i in rows])
        if len(fit.classes_) == 2:
            weights.append(np.zeros_like(fit.coef_))
            bias.append(np.zeros(1))
        weights.append(fit.coef_)
        bias.append(fit.intercept_)
    np.savez_compressed(
        WEIGHTS,
        names=np.frombuffer("\n".join(vectorizer.feature_names_).encode(), np.uint8),
        weights=np.vstack(weights).T.astype(np.float16),
        bias=np.concatenate(bias),
    )


if __name__ == "__main__":
    main()
