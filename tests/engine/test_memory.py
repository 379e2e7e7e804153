"""Whatever is reused, the logits are those of a fresh read."""

import random
import sys

import numpy as np
import pytest

from demur.engine.protocol import Prompt
from demur.engine.wire import CacheLimits
from demur.engine.worker.cache import PromptCache
from demur.engine.worker.context import Context
from demur.engine.worker.memory import Memory
from demur.models.fit import Fit

# Batches of another size round differently. One wrong token moves logits much further.
TOLERANCE = 5e-3


class Logits:
    def __init__(self, memory):
        self.values = memory.context.logits().copy()

    def __eq__(self, other):
        return np.allclose(self.values, other.values, rtol=0, atol=TOLERANCE)


def open_memory(model, folder, identity="model", max_bytes=10**9):
    cache = PromptCache(CacheLimits(str(folder), max_bytes, 3600), identity)
    cache.memory_bytes = 10**9
    return Memory(Context(model, Fit(0, 2048), [], 1, lambda _: True), cache), cache


def read(memory, tokens, anchors=()):
    """How many tokens were reused, and the logits after the last."""
    tokens = np.array(tokens, np.int32)
    anchors = (*anchors, len(tokens) - 2)
    reused = memory.seek(tokens, Prompt(tokens.tobytes(), anchors, anchors[-1], ""))
    list(memory.read(tokens))
    return reused, Logits(memory)


def unload(memory, cache):
    memory.put_away()
    cache.flush()


def text(seed, length):
    return random.Random(seed).choices(range(100, 40_000), k=length)


@pytest.fixture(params=["qwen35", "gemma3"])
def model(request, random_model):
    return random_model(request.param)


@pytest.fixture
def hybrid(random_model):
    return random_model("qwen35")


@pytest.fixture
def fresh(tmp_path):
    memories = {}

    def logits(model, tokens):
        if model not in memories:
            memories[model] = open_memory(model, tmp_path / "none")[0]
        memory = memories[model]
        memory.clear()
        list(memory.read(np.array(tokens, np.int32)))
        return Logits(memory)

    return logits


def test_the_comparison_notices_one_wrong_token_far_back(model, fresh, tmp_path):
    tokens = text(0, 100)
    assert read(open_memory(model, tmp_path)[0], tokens)[1] != fresh(model, [7, *tokens[1:]])


@pytest.mark.parametrize("seed", range(2))
def test_any_order_of_conversations_edits_and_unloads(model, fresh, tmp_path, seed):
    chance, system = random.Random(seed), text(99, 150)
    memory, cache = open_memory(model, tmp_path)
    conversations, reused_in_all, read_in_all = [[], [], []], 0, 0
    for step in range(25):
        turns = chance.choice(conversations)
        if turns and chance.random() < 0.3:
            del turns[chance.randrange(len(turns)) :]  # an edit, or a rewritten history
        if not turns or chance.random() < 0.9:
            turns.append(text(f"{seed} {step}", chance.randrange(3, 120)))
        tokens = [token for part in (system, *turns) for token in part]
        reused, logits = read(memory, tokens, (len(system), len(tokens) - len(turns[-1])))
        assert logits == fresh(model, tokens)
        reused_in_all, read_in_all = reused_in_all + reused, read_in_all + len(tokens)
        memory.append(text(step, 5))  # a reply that the client does not send back as it was
        if chance.random() < 0.25:
            unload(memory, cache)
            memory, cache = open_memory(model, tmp_path)
    assert reused_in_all > 0.6 * read_in_all


def test_a_prefix_that_two_runs_shared_is_there_for_the_third(hybrid, tmp_path):
    memory, shared = open_memory(hybrid, tmp_path)[0], text(0, 400)
    reused = [read(memory, shared + text(day, 50))[0] for day in (1, 2, 3)]
    assert reused == [0, 0, 400]


def flip(position):
    def damage(data):
        data[int(position * (len(data) - 1))] ^= 1
        return data

    return damage


@pytest.mark.parametrize(
    "damage",
    [
        *map(flip, (0, 0.0001, 0.002, 0.5, 1)),
        lambda data: data[:-3],
        lambda data: data[:10],
        lambda data: b"",
        lambda data: data[:2000] + bytes(len(data) - 2000),
    ],
)
def test_a_damaged_file_costs_a_reread(hybrid, fresh, tmp_path, damage):
    tokens = text(0, 200)
    memory, cache = open_memory(hybrid, tmp_path)
    read(memory, tokens)
    unload(memory, cache)
    (saved,) = tmp_path.glob("*.kv")
    saved.write_bytes(damage(bytearray(saved.read_bytes())))
    assert read(open_memory(hybrid, tmp_path)[0], tokens) == (0, fresh(hybrid, tokens))
    assert list(tmp_path.iterdir()) == [saved.with_suffix(".damaged")]


def test_another_models_file_is_not_used_even_under_our_name(random_model, fresh, tmp_path):
    tokens, saved = text(0, 200), []
    for seed in (0, 1):
        memory, cache = open_memory(random_model("qwen35", seed), tmp_path / str(seed), f"m{seed}")
        read(memory, tokens)
        unload(memory, cache)
        saved += (tmp_path / str(seed)).iterdir()
    saved[1].replace(saved[0])
    model = random_model("qwen35", 0)
    assert read(open_memory(model, tmp_path / "0", "m0")[0], tokens) == (0, fresh(model, tokens))


def test_a_file_that_brought_the_process_down_is_not_tried_again(hybrid, tmp_path):
    tokens = np.array(text(0, 200), np.int32)
    memory, cache = open_memory(hybrid, tmp_path)
    read(memory, tokens)
    unload(memory, cache)
    with pytest.raises(SystemExit):
        cache.recall(cache.best(tokens)[0], lambda _: sys.exit())
    assert open_memory(hybrid, tmp_path)[1].best(tokens) == (None, 0)


def test_many_short_requests_do_not_push_a_long_conversation_out(hybrid, tmp_path):
    memory, long = open_memory(hybrid, tmp_path)[0], text(0, 600)
    read(memory, long)
    for seed in range(1, 30):
        read(memory, text(seed, 40))
    assert len(list(tmp_path.iterdir())) == 1
    assert read(memory, long + text(99, 10))[0] == 600


def test_the_folder_stays_within_its_size_and_keeps_the_latest(hybrid, tmp_path):
    memory, cache = open_memory(hybrid, tmp_path, max_bytes=500_000)
    for seed in range(6):
        read(memory, text(seed, 200))
    unload(memory, cache)
    assert 0 < sum(file.stat().st_size for file in tmp_path.iterdir()) <= 500_000
    memory = open_memory(hybrid, tmp_path)[0]
    assert [read(memory, text(seed, 200))[0] for seed in (5, 0)] == [198, 0]
