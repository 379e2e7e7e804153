"""A model's tokenizer and chat template. Loading them takes neither weights nor VRAM."""

import ctypes
from pathlib import Path

from demur.engine.worker.llama import last_errors, lib, load_model
from demur.errors import BadModelError
from demur.models.header import read_header

_CONTROL_TYPE, _USER_DEFINED_TYPE = 3, 4


class Vocabulary:
    def __init__(self, path: str) -> None:
        self.header = read_header(Path(path))
        params = lib.llama_model_default_params()
        params.vocab_only = True
        model = load_model(path, params, devices=[])
        if not model:
            raise BadModelError(
                f"llama.cpp cannot read {path} ({last_errors()}). "
                "Download it again, or pick another model."
            )
        self.pointer = lib.llama_model_get_vocab(model)
        self.size: int = lib.llama_vocab_n_tokens(self.pointer)
        self.template: str | None = self.header.metadata.get("tokenizer.chat_template")
        self.bos = self._text(lib.llama_vocab_bos(self.pointer))
        self.eos = self._text(lib.llama_vocab_eos(self.pointer))
        self.adds_bos: bool = lib.llama_vocab_get_add_bos(self.pointer)
        types = self.header.metadata.get("tokenizer.ggml.token_type", ())
        marked = [(t, kind) for t, kind in enumerate(types) if kind != 1]
        # Control tokens structure a conversation. User-defined ones are a mixture: tags such as
        # `<think>`, and plain text such as a run of spaces.
        self.control = {self._text(t): t for t, kind in marked if kind == _CONTROL_TYPE}
        self.user_defined = {self._text(t): t for t, kind in marked if kind == _USER_DEFINED_TYPE}

    def tokenize(self, text: str, *, special: bool = False) -> list[int]:
        """llama.cpp finds user-defined tokens in any text, and control tokens only if `special`."""
        data = text.encode()
        tokens = (ctypes.c_int32 * (len(data) + 8))()
        count = lib.llama_tokenize(
            self.pointer, data, len(data), tokens, len(tokens), False, special
        )
        return tokens[:count]

    def piece(self, token: int) -> bytes:
        """A token's bytes, which need not be whole characters. A control token gives its name."""
        buffer = ctypes.create_string_buffer(64)
        while (
            size := lib.llama_token_to_piece(self.pointer, token, buffer, len(buffer), 0, True)
        ) < 0:
            buffer = ctypes.create_string_buffer(-size)
        return buffer.raw[:size]

    def is_end(self, token: int) -> bool:
        return bool(lib.llama_vocab_is_eog(self.pointer, token))

    def suppressed(self) -> list[int]:
        """Tokens that the file says must never be generated."""
        return list(self.header.metadata.get("tokenizer.ggml.suppress_tokens", ()))

    def _text(self, token: int) -> str:
        if not 0 <= token < self.size:
            return ""
        text: bytes = lib.llama_vocab_get_text(self.pointer, token)
        return text.decode(errors="replace")
