"""How many layers and how much context fit in the memory that is free."""

from typing import Any, NamedTuple

from demur.models.header import Header

# Left free on each card, for llama.cpp's compute buffers and for the desktop to grow into.
RESERVE_BYTES = 2**30
# Context gives way first, since a layer on the CPU slows every token. But an agent's first
# request alone can take 12,000 tokens, so below this the layers give way instead.
MIN_CONTEXT = 16_384
_MAX_CONTEXT_GPU, _MAX_CONTEXT_CPU = 131_072, 32_768
_CONTEXT_STEP = 1024
_BATCH_TOKENS = 512
_MASK_BYTES_PER_TOKEN = _BATCH_TOKENS * 6  # the attention mask, in 32 and in 16 bits


class Layer(NamedTuple):
    weight_bytes: int
    fixed_bytes: int = 0  # a recurrent state or a sliding window: the same for any context
    token_bytes: int = 0

    def size_bytes(self, context: int) -> int:
        return self.weight_bytes + self.fixed_bytes + self.token_bytes * context


class Fit(NamedTuple):
    gpu_layers: int  # counted from the output layer back, as llama.cpp offloads them
    context: int


def layers_of(header: Header) -> list[Layer]:
    """The model's blocks in order, then its output layer."""
    blocks: list[dict[str, int]] = [{} for _ in range(header.get("block_count", 0))]
    for name, size in header.tensor_bytes.items():
        if name.startswith("blk."):
            _, index, part = name.split(".", 2)
            blocks[int(index)][part] = size
    sizes = header.tensor_bytes
    output = Layer(sizes.get("output.weight") or sizes.get("token_embd.weight", 0))
    return [*(_layer(header, index, parts) for index, parts in enumerate(blocks)), output]


def _layer(header: Header, index: int, parts: dict[str, int]) -> Layer:
    def number(key: str, default: Any = 0) -> int:
        value = header.get(key, default)
        return int(value[index] if isinstance(value, memoryview) else value)

    weights = sum(parts.values())
    if "attn_output.weight" not in parts:
        state = number("ssm.inner_size") * (number("ssm.state_size") + number("ssm.conv_kernel"))
        return Layer(weights, fixed_bytes=4 * state)
    heads = number("attention.head_count") or 1
    # Where the file does not say which layers slide, each is counted in full, which is safe.
    pattern = header.get("attention.sliding_window_pattern")
    slides = isinstance(pattern, memoryview) and pattern[index]
    width = 0
    for side in ("key", "value"):
        length = number(f"attention.{side}_length", number("embedding_length") // heads)
        width += number(f"attention.{side}_length_swa", length) if slides else length
    token_bytes = 2 * width * number("attention.head_count_kv", heads)
    if slides:
        window = number("attention.sliding_window") + _BATCH_TOKENS
        return Layer(weights, fixed_bytes=token_bytes * window)
    return Layer(weights, token_bytes=token_bytes)


def largest_context(header: Header, *, gpu: bool) -> int:
    """The context that demur gives a model when memory is no object."""
    return min(
        int(header.get("context_length", 4096)), _MAX_CONTEXT_GPU if gpu else _MAX_CONTEXT_CPU
    )


def room_bytes(free_vram_bytes: int) -> int:
    return max(free_vram_bytes - RESERVE_BYTES, 0)


def fit(
    layers: list[Layer],
    *,
    free_vram_bytes: list[int],
    free_ram_bytes: int,
    contexts: range,
    gpu_layers: int | None = None,
) -> Fit:
    """As many layers on the GPU as possible, and then the largest context in `contexts`."""
    rooms = [room_bytes(free) for free in free_vram_bytes]
    room, masks = sum(rooms), sum(map(bool, rooms))  # each card in use has a mask of its own

    def fits_gpu(count: int, context: int) -> bool:
        needed = sum(layer.size_bytes(context) for layer in layers[len(layers) - count :])
        return count == 0 or needed + masks * _MASK_BYTES_PER_TOKEN * context <= room

    def fits_ram(count: int, context: int) -> bool:
        per_token = sum(layer.token_bytes for layer in layers[: len(layers) - count])
        return per_token * context <= free_ram_bytes // 2

    if gpu_layers is None or not free_vram_bytes:
        gpu_layers = next(n for n in range(len(layers), -1, -1) if fits_gpu(n, contexts[0]))
    count = min(gpu_layers, len(layers))
    fitting = (
        context
        for context in contexts[::-_CONTEXT_STEP]
        if fits_gpu(count, context) and fits_ram(count, context)
    )
    return Fit(count, next(fitting, contexts[0]))
