from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from demur.chat import Sampling
from demur.engine.worker.sampler import Sampler

SIZE = 20_001
ODDS = {20_000: 0.5, 3: 0.3, 131: 0.15, 9_000: 0.05}
OPEN = {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0}


def sampler(metadata=None, **fields):
    header = SimpleNamespace(metadata=metadata or {})
    return Sampler(
        Sampling(**fields), 1, SimpleNamespace(size=SIZE, header=header, suppressed=list)
    )


def logits():
    values = np.full(SIZE, -np.inf, np.float32)
    values[list(ODDS)] = np.log(list(ODDS.values()))
    return values


def shares(sampler):
    values = logits()
    counts = Counter(sampler.draw(values, position) for position in range(3000))
    return [counts[token] / 3000 for token in ODDS]


@pytest.mark.parametrize(
    ("fields", "weights"),
    [
        ({}, [0.5, 0.3, 0.15, 0.05]),
        ({"top_k": 40}, [0.5, 0.3, 0.15, 0.05]),
        ({"top_k": 2}, [0.5, 0.3, 0, 0]),
        ({"top_p": 0.9}, [0.5, 0.3, 0.15, 0]),
        ({"min_p": 0.5}, [0.5, 0.3, 0, 0]),
        ({"temperature": 0.5}, [0.25, 0.09, 0.0225, 0.0025]),
        ({"temperature": 0}, [1, 0, 0, 0]),
    ],
)
def test_tokens_are_drawn_in_proportion(fields, weights):
    expected = [weight / sum(weights) for weight in weights]
    assert shares(sampler(**OPEN | fields)) == pytest.approx(expected, abs=0.025)


def test_the_models_file_gives_the_defaults():
    assert shares(sampler({"general.sampling.top_k": 1})) == [1, 0, 0, 0]


def test_penalties_and_bias_move_only_their_tokens():
    values = np.full(SIZE, 2, np.float32)
    values[6] = -2
    fields = {"presence_penalty": 0.5, "frequency_penalty": 0.25, "repeat_penalty": 2.0}
    sampler(logit_bias={7: 3}, **fields).adjust(values, [5, 5, 6])
    assert values[4:8].tolist() == [2, 0, -4.75, 5]
