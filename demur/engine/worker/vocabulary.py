"""A model's tokenizer and chat template. Loading them takes neither weights nor VRAM."""

import ctypes
import re
from pathlib import Path

import numpy as np

from demur.engine.formats.history import TAGS
from demur.engine.formats.thoughts import THOUGHTS
from demur.engine.worker.llama import last_errors, lib, load_model
from demur.errors import BadModelError, DamagedModelError
from demur.models.header import read_header

_UNKNOWN_TYPE, _USER_DEFINED_TYPE = 2, 4  # and control tokens between them
_MARKERS = {*TAGS, *(marker for thought in THOUGHTS for marker in thought)}
_TAG = re.compile(r"<[^<>\s]+>|\[[^\[\]\s]+\]")
_BARRED_TAG = re.compile("<.*[|｜].*>")


class Vocabulary:
    def __init__(self, path: str, template: str | None = None) -> None:
        """A `template` takes the place of the file's own."""
        self.header = read_header(Path(path))
        self.template: str | None = template or self.header.metadata.get("tokenizer.chat_template")
        params = lib.llama_model_default_params()
        params.vocab_only = True
        model = load_model(path, params, devices=[])
        if not model:
            # A cut within the last tensor is one that the header's offsets do not show.
            if "within the file bounds" in (errors := last_errors()):
                raise DamagedModelError.of(path)
            raise BadModelError(
                f"llama.cpp cannot read {path} ({errors}). "
                "Download it again, or pick another model."
            )
        self.pointer = lib.llama_model_get_vocab(model)
        self.size: int = lib.llama_vocab_n_tokens(self.pointer)
        self.bos_token: int = lib.llama_vocab_bos(self.pointer)
        self.bos = self._text(self.bos_token)
        self.eos_token: int = lib.llama_vocab_eos(self.pointer)
        self.eos = self._text(self.eos_token)
        self.adds_bos: bool = lib.llama_vocab_get_add_bos(self.pointer)
        # Control tokens and tags, by name: they give a conversation its structure.
        self.special: dict[str, int] = {}
        self.control: set[int] = set()
        # Those that swallow the white space on one side.
        self.strips_before: set[str] = set()
        self.strips_after: set[str] = set()
        self._find_special()
        self._pieces: dict[int, bytes] = {}
        self._adds_space = b"".join(map(self.piece, self.tokenize("a"))).startswith(b" ")

    def tokenize(self, text: str, *, special: bool = False, continuing: bool = False) -> list[int]:
        """llama.cpp finds user-defined tokens in any text, and control tokens only if `special`.

        With `continuing`, the space that some tokenizers put before a text is left out.
        """
        if continuing and self._adds_space:
            lead, tokens = self.tokenize("\n"), self.tokenize("\n" + text, special=special)
            if tokens[: len(lead)] == lead:
                return tokens[len(lead) :]
        data = text.encode(errors="replace")
        room = len(data) + 8
        while True:
            buffer = (ctypes.c_int32 * room)()
            count = lib.llama_tokenize(self.pointer, data, len(data), buffer, room, False, special)
            if count >= 0:
                return buffer[:count]
            room = -count

    def spell(self, text: str) -> list[int] | None:
        """Tokens that give exactly this text, if there are any."""
        tokens = self.tokenize(text, special=True, continuing=True)
        exact = b"".join(map(self.piece, tokens)) == text.encode(errors="replace")
        return tokens if exact else None

    def piece(self, token: int) -> bytes:
        """A token's bytes, which need not be whole characters. A control token gives its name."""
        if (piece := self._pieces.get(token)) is None:
            buffer = ctypes.create_string_buffer(64)
            while (
                size := lib.llama_token_to_piece(self.pointer, token, buffer, len(buffer), 0, True)
            ) < 0:
                buffer = ctypes.create_string_buffer(-size)
            piece = self._pieces[token] = buffer.raw[:size]
        return piece

    def is_end(self, token: int) -> bool:
        return bool(lib.llama_vocab_is_eog(self.pointer, token))

    def suppressed(self) -> list[int]:
        """Tokens that the file says must never be generated."""
        return list(self.header.metadata.get("tokenizer.ggml.suppress_tokens", ()))

    def _find_special(self) -> None:
        """User-defined tokens are a mixture: tags such as `<think>`, and text such as `<table>`."""
        template = self.template or ""
        types = np.asarray(self.header.metadata.get("tokenizer.ggml.token_type", ()))
        typed = np.flatnonzero((types >= _UNKNOWN_TYPE) & (types <= _USER_DEFINED_TYPE)).tolist()
        # llama.cpp promotes some tokens that the file calls ordinary, so the template's are asked.
        written = " ".join({self.bos, self.eos, *_TAG.findall(template)})
        for token in {*typed, *self.tokenize(written, special=True)}:
            name, kind = self._text(token), lib.llama_vocab_get_attr(self.pointer, token)
            if kind & (lib.LLAMA_TOKEN_ATTR_CONTROL | lib.LLAMA_TOKEN_ATTR_UNKNOWN):
                self.control.add(token)
            elif not (kind & lib.LLAMA_TOKEN_ATTR_USER_DEFINED and _is_tag(name, template)):
                continue
            if name:
                self.special[name] = token
            if kind & lib.LLAMA_TOKEN_ATTR_LSTRIP:
                self.strips_before.add(name)
            if kind & lib.LLAMA_TOKEN_ATTR_RSTRIP:
                self.strips_after.add(name)

    def _text(self, token: int) -> str:
        if not 0 <= token < self.size:
            return ""
        text: bytes = lib.llama_vocab_get_text(self.pointer, token)
        return text.decode(errors="replace")


def _is_tag(name: str, template: str) -> bool:
    if name in _MARKERS or name == "</s>" or _BARRED_TAG.fullmatch(name):
        return True
    return len(name) > 2 and name[0] in "<[" and name in template
