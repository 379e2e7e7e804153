"""GGUF files with random weights, in architectures that cannot simply drop a token.

They talk nonsense, but their logits depend on the whole history, so a cache fault shows.
"""

import functools
import math
from typing import NamedTuple

import gguf
import numpy as np
from gguf.vocab import bytes_to_unicode

KERNEL, WINDOW = 4, 64
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_Q4 = gguf.GGMLQuantizationType.Q4_0
_Q4_VALUES, _Q4_BYTES = gguf.GGML_QUANT_SIZES[_Q4]
_Q4_SPREAD = 4.6  # the standard deviation of a random 4-bit number


class Shape(NamedTuple):
    layers: int = 4
    width: int = 64
    ffn: int = 128
    heads: int = 2
    kv_heads: int = 1
    head: int = 64
    attention_every: int = 2
    state: int = 32
    key_heads: int = 2
    value_heads: int = 4
    vocabulary: int = 2048  # where there is no donor
    quantized: bool = False


SMALL = Shape()


def write_model(path, architecture, donor=None, template=CHATML, seed=0, shape=SMALL):
    """`architecture` is "qwen35" (some layers recurrent) or "gemma3" (sliding window).

    The tokenizer is that of the model at `donor`. With none, text is read one byte to a token.
    """
    out = gguf.GGUFWriter(path, architecture)
    out.add_block_count(shape.layers)
    out.add_context_length(8192)
    out.add_embedding_length(shape.width)
    out.add_feed_forward_length(shape.ffn)
    out.add_layer_norm_rms_eps(1e-6)
    out.add_head_count(shape.heads)
    out.add_head_count_kv(shape.kv_heads)
    out.add_key_length(shape.head)
    out.add_value_length(shape.head)
    if hybrid := architecture == "qwen35":
        out.add_full_attention_interval(shape.attention_every)
        out.add_rope_dimension_count(16)
        out.add_rope_dimension_sections([3, 3, 2, 0])
        out.add_ssm_conv_kernel(KERNEL)
        out.add_ssm_state_size(shape.state)
        out.add_ssm_inner_size(shape.value_heads * shape.state)
        out.add_ssm_group_count(shape.key_heads)
        out.add_ssm_time_step_rank(shape.value_heads)
    else:
        out.add_sliding_window(WINDOW)
        out.add_sliding_window_pattern(shape.attention_every)
    vocabulary = _copy_tokenizer(out, donor) if donor else _byte_tokenizer(out, shape.vocabulary)
    out.add_chat_template(template)

    sizes = dict.fromkeys(("token_embd.weight", "output.weight"), (vocabulary, shape.width))
    sizes["output_norm.weight"] = (shape.width,)
    for layer in range(shape.layers):
        for name, size in _block(shape, hybrid, layer).items():
            sizes[f"blk.{layer}.{name}"] = size
    _write_tensors(out, sizes, np.random.default_rng(seed), shape.quantized)
    return str(path)


def _write_tensors(out, sizes, random, quantized):
    """One at a time, so that a large model is never in memory whole."""
    packed = {name for name, size in sizes.items() if quantized and size[1:] and size[1] > KERNEL}
    for name, size in sizes.items():
        count, kind = math.prod(size), _Q4 if name in packed else None
        size_bytes = count // _Q4_VALUES * _Q4_BYTES if name in packed else 4 * count
        out.add_tensor_info(name, size, np.dtype(np.float32), size_bytes, kind)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_ti_data_to_file()
    for name, size in sizes.items():
        values = _q4_blocks(size, random) if name in packed else _floats(name, size, random)
        out.write_tensor_data(values)
    out.close()


def _floats(name, size, random):
    if name.endswith("ssm_a"):
        values = -np.geomspace(1e-4, 1e-2, *size)  # a slow decay, so that old tokens count
    elif len(size) == 1:
        values = np.ones(size)
    else:
        values = random.normal(scale=size[1] ** -0.5, size=size)
    return values.astype(np.float32)


def _q4_blocks(size, random):
    """Each is a half-precision scale, then its values. The scale's sign evens out their bias."""
    blocks = random.integers(256, size=(math.prod(size) // _Q4_VALUES, _Q4_BYTES), dtype=np.uint8)
    scales = blocks.view(np.uint16)[:, 0]
    scales &= 0x8000
    scales |= np.float16(size[1] ** -0.5 / _Q4_SPREAD).view(np.uint16)
    return blocks


def _block(shape, hybrid, layer):
    width, head = shape.width, shape.head
    weights = {
        "attn_norm": (width,),
        "post_attention_norm": (width,),
        "ffn_gate": (shape.ffn, width),
        "ffn_up": (shape.ffn, width),
        "ffn_down": (width, shape.ffn),
    }
    others = {}
    if not hybrid:
        weights |= {"ffn_norm": (width,), "post_ffw_norm": (width,)}
    if hybrid and (layer + 1) % shape.attention_every:
        inner = shape.value_heads * shape.state
        conv = 2 * shape.key_heads * shape.state + inner
        weights |= {
            "attn_qkv": (conv, width),
            "attn_gate": (inner, width),
            "ssm_conv1d": (conv, KERNEL),
            "ssm_alpha": (shape.value_heads, width),
            "ssm_beta": (shape.value_heads, width),
            "ssm_norm": (shape.state,),
            "ssm_out": (width, inner),
        }
        others = {"ssm_dt.bias": (shape.value_heads,), "ssm_a": (shape.value_heads,)}
    else:
        weights |= {
            "attn_q": (shape.heads * head * (2 if hybrid else 1), width),  # qwen35 adds a gate
            "attn_k": (shape.kv_heads * head, width),
            "attn_v": (shape.kv_heads * head, width),
            "attn_q_norm": (head,),
            "attn_k_norm": (head,),
            "attn_output": (width, shape.heads * head),
        }
    return {f"{name}.weight": size for name, size in weights.items()} | others


@functools.cache
def _tokenizer(donor):
    fields = gguf.GGUFReader(donor).fields
    keys = (key for key in fields if key.startswith("tokenizer.ggml"))
    return {key: (fields[key].contents(), *fields[key].types) for key in keys}


def _copy_tokenizer(out, donor):
    for key, value in _tokenizer(donor).items():
        out.add_key_value(key, *value)
    return len(_tokenizer(donor)["tokenizer.ggml.tokens"][0])


def _byte_tokenizer(out, size):
    """The end of a turn is token 0. Most tokens are filler that can be written but never read."""
    marks, letters = ["<|im_end|>", "<|im_start|>"], bytes_to_unicode()
    tokens = [*marks, *letters.values(), "~~"]
    tokens += (f"{letters[ord(' ')]}w{number}" for number in range(size - len(tokens)))
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("qwen2")
    out.add_token_list(tokens)
    out.add_token_types([3 if token in marks else 1 for token in tokens])  # control, normal
    out.add_token_merges(["~ ~"])  # llama.cpp wants at least one
    out.add_eos_token_id(0)
    out.add_add_bos_token(False)
    return size
