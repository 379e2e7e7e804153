"""The shipped weights, the corpus and scikit-learn agree."""

from collections import Counter

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from demur.classifier.message.features import features, read
from demur.classifier.message.model import WEIGHTS, Model, shipped_model
from training.examples import Labels, read_corpus
from training.fit import Head, as_row, build_dataset, export, fit_regression
from training.train import save

STALE = "run `uv run python -m training.train`"


@pytest.fixture(scope="module")
def data():
    return build_dataset(read_corpus())


@pytest.fixture(scope="module")
def heads(data):
    """Fitted anew, but with the shipped temperatures, which take most of the training time."""
    with np.load(WEIGHTS) as arrays, threadpool_limits(1):
        return [
            Head(fit_regression(data, head), temperature)
            for head, temperature in enumerate(arrays["temperatures"])
        ]


def test_the_shipped_weights_are_what_the_corpus_trains(data, heads):
    rebuilt, shipped = export(data, heads), shipped_model()
    assert list(rebuilt.rows) == list(shipped.rows), STALE
    np.testing.assert_allclose(shipped.weights, rebuilt.weights, atol=0.01, err_msg=STALE)
    np.testing.assert_allclose(shipped.bias, rebuilt.bias, atol=0.01, err_msg=STALE)


def test_the_daemon_s_scorer_gives_scikit_learn_s_probabilities(data, heads):
    texts = [(example.text, example.previous) for example in read_corpus()[::20]]
    found = [features(read(*each)) for each in [*texts, ("zorble the quux and push", None)]]
    matrix = data.vectorizer.transform(map(as_row, found))
    model = export(data, heads)
    ours = [model.predict(each) for each in found]
    for index, head in enumerate(heads):
        theirs = head.regression.predict_proba(matrix) ** (1 / head.temperature)
        theirs /= theirs.sum(axis=1, keepdims=True)
        np.testing.assert_allclose([each[index] for each in ours], theirs, atol=1e-5)


def test_saved_weights_load_as_they_were(data, heads, tmp_path):
    model = export(data, heads)
    save(model, heads, tmp_path / "weights.npz")
    loaded = Model.load(tmp_path / "weights.npz")
    assert loaded.rows == model.rows
    np.testing.assert_allclose(loaded.weights, model.weights, atol=0.005)


def test_no_message_is_in_the_corpus_twice():
    counts = Counter((example.text, example.previous) for example in read_corpus())
    assert [message for message, count in counts.items() if count > 1] == []


def test_a_header_labels_the_lines_below_it(tmp_path):
    (tmp_path / "a.txt").write_text("# note\n[action high]\nPush? >> yes\\ndo\n")
    assert read_corpus(tmp_path) == [("yes\ndo", "Push?", Labels(0, 2, None, 0))]


@pytest.mark.parametrize("content", ["[action urgent]\npush\n", "push\n"])
def test_a_malformed_corpus_is_refused_with_its_place(tmp_path, content):
    (tmp_path / "a.txt").write_text(content)
    with pytest.raises(ValueError, match=r"a\.txt:1"):
        read_corpus(tmp_path)
