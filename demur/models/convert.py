"""Turns SmolLM2's published weights into a Q8_0 GGUF, since `tiny` is not published as one."""

import json
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy the bfloat16 that the weights use)
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    out = gguf.GGUFWriter(target, "llama")
    _add_shape(out, config)
    _add_tokenizer(out, source)
    _add_weights(out, source, config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def _add_shape(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    out.add_name("SmolLM2 135M Instruct")
    out.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    out.add_quantization_version(gguf.GGML_QUANT_VERSION)
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_vocab_size(config["vocab_size"])


def _add_tokenizer(out: gguf.GGUFWriter, source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    types = [gguf.TokenType.NORMAL] * len(vocabulary)
    for token in tokenizer["added_tokens"]:
        types[token["id"]] = gguf.TokenType.CONTROL
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(sorted(vocabulary, key=vocabulary.get))
    out.add_token_types(types)
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(out)
    out.add_add_bos_token(False)


def _add_weights(out: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    q8 = gguf.GGMLQuantizationType.Q8_0
    for name, stored in load_file(source / "model.safetensors").items():
        weight = stored.astype(np.float32)
        if (projection := name.split(".")[-2]) in heads:
            weight = _pair_rotary_halves(weight, heads[projection])
        renamed = f"{names[name.removesuffix('.weight')]}.weight"
        if weight.ndim == 1:
            out.add_tensor(renamed, weight)
        else:
            out.add_tensor(renamed, gguf.quants.quantize(weight, q8), raw_dtype=q8)


def _pair_rotary_halves(weight: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Transformers keeps each head's rotary pairs in two halves; llama.cpp wants them adjacent."""
    rows, columns = weight.shape
    return weight.reshape(heads, 2, -1, columns).swapaxes(1, 2).reshape(rows, columns)
