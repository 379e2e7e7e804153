"""Small GGUF files with random weights, in architectures that cannot simply drop a token.

They talk nonsense, but their logits depend on the whole history, so a cache fault shows.
"""

import functools

import gguf
import numpy as np

LAYERS, WIDTH, FFN, HEADS, HEAD = 4, 64, 128, 2, 64
STATE, KEY_HEADS, VALUE_HEADS, KERNEL = 32, 2, 4, 4
INNER = VALUE_HEADS * STATE
CONV = 2 * KEY_HEADS * STATE + INNER
WINDOW = 64


def write_model(path, architecture, donor, template, seed=0):
    """`architecture` is "qwen35" (every other layer recurrent) or "gemma3" (sliding window)."""
    out = gguf.GGUFWriter(path, architecture)
    out.add_block_count(LAYERS)
    out.add_context_length(8192)
    out.add_embedding_length(WIDTH)
    out.add_feed_forward_length(FFN)
    out.add_layer_norm_rms_eps(1e-6)
    out.add_head_count(HEADS)
    out.add_head_count_kv(1)
    out.add_key_length(HEAD)
    out.add_value_length(HEAD)
    if hybrid := architecture == "qwen35":
        out.add_full_attention_interval(2)
        out.add_rope_dimension_count(16)
        out.add_rope_dimension_sections([3, 3, 2, 0])
        out.add_ssm_conv_kernel(KERNEL)
        out.add_ssm_state_size(STATE)
        out.add_ssm_inner_size(INNER)
        out.add_ssm_group_count(KEY_HEADS)
        out.add_ssm_time_step_rank(VALUE_HEADS)
    else:
        out.add_sliding_window(WINDOW)
        out.add_sliding_window_pattern(2)
    vocabulary = _copy_tokenizer(out, donor)
    out.add_chat_template(template)

    random = np.random.default_rng(seed)
    shapes = {"token_embd.weight": (vocabulary, WIDTH), "output.weight": (vocabulary, WIDTH)}
    shapes["output_norm.weight"] = (WIDTH,)
    for layer in range(LAYERS):
        for name, shape in _block(hybrid, layer).items():
            shapes[f"blk.{layer}.{name}"] = shape
    for name, shape in shapes.items():
        if name.endswith("ssm_a"):
            values = -np.geomspace(1e-4, 1e-2, *shape)  # a slow decay, so that old tokens count
        elif len(shape) == 1:
            values = np.ones(shape)
        else:
            values = random.normal(scale=shape[1] ** -0.5, size=shape)
        out.add_tensor(name, values.astype(np.float32))
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    return str(path)


def _block(hybrid, layer):
    weights = {
        "attn_norm": (WIDTH,),
        "post_attention_norm": (WIDTH,),
        "ffn_gate": (FFN, WIDTH),
        "ffn_up": (FFN, WIDTH),
        "ffn_down": (WIDTH, FFN),
    }
    others = {}
    if not hybrid:
        weights |= {"ffn_norm": (WIDTH,), "post_ffw_norm": (WIDTH,)}
    if hybrid and layer % 2 == 0:
        weights |= {
            "attn_qkv": (CONV, WIDTH),
            "attn_gate": (INNER, WIDTH),
            "ssm_conv1d": (CONV, KERNEL),
            "ssm_alpha": (VALUE_HEADS, WIDTH),
            "ssm_beta": (VALUE_HEADS, WIDTH),
            "ssm_norm": (STATE,),
            "ssm_out": (WIDTH, INNER),
        }
        others = {"ssm_dt.bias": (VALUE_HEADS,), "ssm_a": (VALUE_HEADS,)}
    else:
        weights |= {
            "attn_q": (HEADS * HEAD * (2 if hybrid else 1), WIDTH),  # qwen35 adds a gate
            "attn_k": (HEAD, WIDTH),
            "attn_v": (HEAD, WIDTH),
            "attn_q_norm": (HEAD,),
            "attn_k_norm": (HEAD,),
            "attn_output": (WIDTH, HEADS * HEAD),
        }
    return {f"{name}.weight": shape for name, shape in weights.items()} | others


@functools.cache
def _tokenizer(donor):
    fields = gguf.GGUFReader(donor).fields
    keys = (key for key in fields if key.startswith("tokenizer.ggml"))
    return {key: (fields[key].contents(), *fields[key].types) for key in keys}


def _copy_tokenizer(out, donor):
    for key, value in _tokenizer(donor).items():
        out.add_key_value(key, *value)
    return len(_tokenizer(donor)["tokenizer.ggml.tokens"][0])
