"""The weights and their memory of one sequence of tokens."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.engine.protocol import Placement
from demur.engine.worker.llama import Gpu, last_errors, lib, load_model
from demur.errors import EngineError
from demur.models.fit import Fit, room_bytes

Tokens = NDArray[np.int32]
Logits = NDArray[np.float32]
State = NDArray[np.uint8]

_GPU_BATCH_TOKENS = 512
# A batch cannot be interrupted, and a CPU is no faster with a larger one.
_CPU_BATCH_TOKENS = 256


class LoadInterruptedError(Exception):
    pass


class Context:
    def __init__(
        self, path: str, fit: Fit, gpus: list[Gpu], threads: int, go_on: Callable[[float], bool]
    ) -> None:
        """`go_on` is told the fraction loaded, and returns False to give up."""
        # llama.cpp puts buffers on every card that it is given, even one that has no layer.
        shares = _shares(gpus) if fit.gpu_layers else {}
        self.size = fit.context
        self.batch_tokens = _GPU_BATCH_TOKENS if shares else _CPU_BATCH_TOKENS
        self._model = self._load_weights(path, fit, shares, go_on)
        params = lib.llama_context_default_params()
        params.n_ctx = fit.context
        params.n_batch = params.n_ubatch = self.batch_tokens
        params.n_outputs_max = 1  # room for a whole batch's logits would take 500 MB of VRAM
        params.n_threads = params.n_threads_batch = threads
        params.swa_full = False
        self._context = lib.llama_init_from_model(self._model, params)
        if not self._context:
            lib.llama_model_free(self._model)
            raise _no_room(fit)
        self._memory = lib.llama_get_memory(self._context)
        self._vocabulary_size = lib.llama_vocab_n_tokens(lib.llama_model_get_vocab(self._model))
        # As llama.cpp counts them for offloading: with those for drafting, and the output.
        layers = (
            lib.llama_model_n_layer(self._model) + lib.llama_model_n_layer_nextn(self._model) + 1
        )
        cards = tuple(filter(None, (gpu.address() for gpu in shares)))
        self.placement = Placement(fit.context, min(fit.gpu_layers, layers), layers, cards)
        # Recurrent layers cannot forget a token, and a sliding window has dropped its old ones.
        self.rewinds = not (
            lib.llama_model_is_hybrid(self._model)
            or lib.llama_model_is_recurrent(self._model)
            or lib.llama_model_n_swa(self._model)
        )

    def decode(self, tokens: Tokens) -> None:
        """Append at most `batch_tokens` tokens."""
        pointer = tokens.ctypes.data_as(ctypes.POINTER(ctypes.c_int32))
        if lib.llama_decode(self._context, lib.llama_batch_get_one(pointer, len(tokens))):
            raise EngineError(f"llama.cpp could not run the model ({last_errors()}). Try again.")
        lib.llama_synchronize(self._context)

    def logits(self) -> Logits:
        """For the token after the last one decoded. They are overwritten by the next decode."""
        pointer = lib.llama_get_logits_ith(self._context, -1)
        return np.ctypeslib.as_array(pointer, (self._vocabulary_size,))

    def clear(self) -> None:
        lib.llama_memory_clear(self._memory, False)

    def truncate(self, length: int) -> bool:
        return bool(lib.llama_memory_seq_rm(self._memory, 0, length, -1))

    def save(self, *, partial: bool = False) -> State:
        """Everything, or with `partial` only the layers that cannot rewind."""
        size = lib.llama_state_seq_get_size_ext(self._context, 0, _flags(partial))
        state = np.empty(size, np.uint8)
        lib.llama_state_seq_get_data_ext(self._context, _bytes(state), size, 0, _flags(partial))
        return state

    def restore(self, state: State, *, partial: bool = False) -> bool:
        read = lib.llama_state_seq_set_data_ext(
            self._context, _bytes(state), len(state), 0, _flags(partial)
        )
        return bool(read == len(state))

    @staticmethod
    def _load_weights(
        path: str, fit: Fit, shares: dict[Gpu, int], go_on: Callable[[float], bool]
    ) -> Any:
        params = lib.llama_model_default_params()
        params.n_gpu_layers = fit.gpu_layers
        if len(shares) > 1:
            params.tensor_split = (ctypes.c_float * lib.llama_max_devices())(*shares.values())
        params.progress_callback = lib.llama_progress_callback(lambda done, _: go_on(done))
        if model := load_model(path, params, list(shares)):
            return model
        raise _no_room(fit) if go_on(0.0) else LoadInterruptedError()


def _shares(gpus: list[Gpu]) -> dict[Gpu, int]:
    """llama.cpp's own split goes by free memory, and would eat into a smaller card's reserve."""
    rooms = {gpu: room for gpu in gpus if (room := room_bytes(gpu.free_bytes()))}
    return rooms or dict.fromkeys(gpus, 1)  # the config asks for layers that have no room


def _no_room(fit: Fit) -> EngineError:
    return EngineError(
        f"llama.cpp could not load the model with {fit.gpu_layers} layers on the GPU and a context "
        f"of {fit.context:,} tokens ({last_errors()}). Free some memory, or lower the model's "
        "context or gpu_layers in the config."
    )


def _flags(partial: bool) -> int:
    return int(lib.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY) if partial else 0


def _bytes(state: State) -> Any:
    return state.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))
