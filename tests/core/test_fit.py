from pathlib import Path

import numpy as np
import pytest

from demur.engine.worker.context import Context
from demur.models.fit import Fit, Layer, fit, layers_of
from demur.models.header import read_header

GIB, MIB = 2**30, 2**20
# Shaped like Qwen3.5 9B Q4_K_M: one layer in four has attention.
BLOCKS = [Layer(125 * MIB, fixed_bytes=2 * MIB)] * 3 + [Layer(125 * MIB, token_bytes=4096)]
NINE_B = [*BLOCKS * 8, Layer(800 * MIB)]


def fit_in(*vram_gib, ram_gib=32, contexts=range(16_384, 131_073), **fields):
    free = [int(gib * GIB) for gib in vram_gib]
    return fit(
        NINE_B, free_vram_bytes=free, free_ram_bytes=ram_gib * GIB, contexts=contexts, **fields
    )


def test_context_gives_way_before_layers_do():
    assert fit_in(23) == fit_in(8, 8) == Fit(33, 131_072)
    assert fit_in(7.5).gpu_layers == 33
    assert 32_768 < fit_in(7.5).context < 65_536
    assert 10 < fit_in(4).gpu_layers < 20
    assert fit_in(0.5).gpu_layers == 0


def test_settings_win():
    assert fit_in(4, gpu_layers=99) == Fit(33, 16_384)
    assert fit_in(7.5, contexts=range(100_000, 100_001)).context == 100_000
    assert fit_in(7.5, contexts=range(100_000, 100_001)).gpu_layers < 33


def test_without_a_card_the_context_takes_at_most_half_of_free_memory():
    assert fit_in(ram_gib=2, gpu_layers=99) == Fit(0, 32_768)


@pytest.mark.parametrize("kind", ["tiny", "qwen35"])
def test_sizes_from_the_header_match_llama_cpps_own(kind, tiny, random_model):
    path = tiny if kind == "tiny" else random_model(kind)
    layers = layers_of(read_header(Path(path)))
    context = Context(path, Fit(0, 512), [], 1, lambda _: True)
    context.decode(np.arange(200, dtype=np.int32))
    predicted = sum(layer.size_bytes(200) - layer.weight_bytes for layer in layers)
    assert predicted == pytest.approx(len(context.save()), rel=0.05)
