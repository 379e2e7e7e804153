"""Small vocabularies that have the special tokens of the real ones, and load at once."""

from array import array

import gguf

CONTROL = ["<|im_start|>", "<|im_end|>", "<bos>", "<|turn>", "<turn|>", "<|tool>", "<tool|>"]
CONTROL += ["<|think|>", "<start_of_turn>", "<end_of_turn>", "<|user|>", "<|assistant|>", "<|end|>"]
TAGS = ["<think>", "</think>", "<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"]
TAGS += ["<|tool_call>", "<tool_call|>", "<|tool_response>", "<tool_response|>", '<|"|>']
TAGS += ["<|channel>", "<channel|>"]
# The last ones run on past the end of a marker.
_MERGES = ["t h", "th e", "Ġ the", "i n", "Ċ Ċ", "< /", "> Ċ", "> x"]


def write_vocabulary(path, kind):
    """`tags` is byte-level BPE, `plain` is that with no tags, `spm` is Phi-3's SentencePiece."""
    out = gguf.GGUFWriter(path, "llama")
    out.add_name("phi3" if kind == "spm" else kind)  # whose tokens swallow the space after them
    types = gguf.TokenType
    if kind == "spm":
        out.add_tokenizer_model("llama")
        tokens = {"<unk>": types.UNKNOWN} | {f"<0x{byte:02X}>": types.BYTE for byte in range(256)}
        tokens |= dict.fromkeys(["▁", *"abcdefghijklmnopqrstuvwxyz", "▁a", "in"], types.NORMAL)
        tokens |= dict.fromkeys(["<s>", "</s>", "<|endoftext|>", "<|system|>"], types.CONTROL)
    else:
        out.add_tokenizer_model("gpt2")
        out.add_tokenizer_pre("qwen2")
        out.add_token_merges(_MERGES)
        merged = [merge.replace(" ", "") for merge in _MERGES]
        tokens = dict.fromkeys([*gguf.vocab.bytes_to_unicode().values(), *merged], types.NORMAL)
    tokens |= dict.fromkeys(CONTROL, types.CONTROL)
    if kind != "plain":
        tokens |= dict.fromkeys([*TAGS, "<table>"], types.USER_DEFINED)
    names = list(tokens)
    out.add_token_list(names)
    out.add_token_types(list(tokens.values()))
    out.add_token_scores([0.0] * len(names))
    out.add_bos_token_id(names.index("<bos>"))
    out.add_eos_token_id(names.index("<|im_end|>"))
    out.add_add_bos_token(kind == "spm")
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.close()
    return str(path)


def tokens_of(prompt):
    return array("i", prompt.tokens).tolist()


def spelled(vocabulary, tokens):
    return b"".join(map(vocabulary.piece, tokens)).decode()
