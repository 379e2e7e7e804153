"""The models that demur knows by name, and which of them suits a machine."""

from typing import NamedTuple

GIB = 2**30
TINY = "tiny"


class Entry(NamedTuple):
    name: str
    title: str
    source: str
    download_bytes: int  # roughly; the hub is asked for the real size before a download
    vram_bytes: int  # the smallest card that holds it with a context that agents can use
    ram_bytes: int | None  # the same without a card; None where a CPU would be too slow


# Best first.
CATALOGUE = {
    entry.name: entry
    for entry in (
        Entry(
            "qwen3.5-9b",
            "Qwen3.5 9B Q4_K_M",
            "lmstudio-community/Qwen3.5-9B-GGUF:Q4_K_M",
            5_600_000_000,
            int(7.5 * GIB),
            None,
        ),
        Entry(
            "qwen3.5-4b",
            "Qwen3.5 4B Q4_K_M",
            "unsloth/Qwen3.5-4B-GGUF:Q4_K_M",
            2_700_000_000,
            5 * GIB,
            11 * GIB,
        ),
        Entry(
            "qwen3.5-0.8b",
            "Qwen3.5 0.8B Q4_K_M",
            "lmstudio-community/Qwen3.5-0.8B-GGUF:Q4_K_M",
            530_000_000,
            2 * GIB,
            0,
        ),
        Entry(
            TINY,
            "SmolLM2 135M, only for trying demur out",
            "HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0",
            270_000_000,
            0,
            0,
        ),
    )
}


def recommend(vram_bytes: int, ram_bytes: int) -> Entry:
    return next(
        entry
        for entry in CATALOGUE.values()
        if entry.vram_bytes <= vram_bytes
        or (entry.ram_bytes is not None and entry.ram_bytes <= ram_bytes)
    )
