"""llama.cpp's grammar matcher, behind an interface that cannot abort the process.

llama.cpp aborts on a token that the grammar forbids, so none reaches it unchecked.
"""

import ctypes
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.engine.worker.llama import last_errors, lib
from demur.engine.worker.vocabulary import Vocabulary
from demur.errors import BadRequestError

_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


class Grammar:
    """Compiled, and never changed: any thread may start a matcher from it."""

    def __init__(self, vocabulary: Vocabulary, text: str) -> None:
        self._sampler = lib.llama_sampler_init_grammar(vocabulary.pointer, text.encode(), b"root")
        if not self._sampler:
            raise BadRequestError(
                f"llama.cpp cannot enforce this request's schemas ({last_errors()[:300]}). "
                "Simplify them."
            )
        weakref.finalize(self, lib.llama_sampler_free, self._sampler)

    def matcher(self) -> "Matcher":
        return Matcher(lib.llama_sampler_clone(self._sampler))


class Matcher:
    """How far a text has got through a grammar."""

    def __init__(self, sampler: Any) -> None:
        self._sampler = sampler
        weakref.finalize(self, lib.llama_sampler_free, sampler)
        self._one = lib.llama_token_data()
        self._only = lib.llama_token_data_array(ctypes.pointer(self._one), 1, -1, False)
        self._approved: int | None = None

    def allows(self, token: int) -> bool:
        if token != self._approved:
            self._one.id, self._one.logit = token, 0.0
            lib.llama_sampler_apply(self._sampler, ctypes.byref(self._only))
            self._approved = token if self._one.logit == 0 else None
        return token == self._approved

    def allowed(self, tokens: NDArray[np.intp]) -> NDArray[np.intp]:
        candidates = np.zeros(len(tokens), _CANDIDATE)
        candidates["id"] = tokens
        pointer = candidates.ctypes.data_as(ctypes.POINTER(lib.llama_token_data))
        every = lib.llama_token_data_array(pointer, len(tokens), -1, False)
        lib.llama_sampler_apply(self._sampler, ctypes.byref(every))
        kept: NDArray[np.intp] = tokens[candidates["logit"] == 0]
        return kept

    def take(self, tokens: Iterable[int]) -> bool:
        """False at the first token that is not allowed."""
        for token in tokens:
            if not self.allows(token):
                return False
            lib.llama_sampler_accept(self._sampler, token)
            self._approved = None
        return True
