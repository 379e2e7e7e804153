"""llama.cpp's C interface, as llama-cpp-python binds it."""

import ctypes
import importlib.util
import sys
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple


def _bindings() -> Any:
    """Import the bindings alone. The package's own start-up is a tenth of a wake, all unused."""
    spec = importlib.util.find_spec("llama_cpp")
    if spec and "llama_cpp" not in sys.modules:
        sys.modules["llama_cpp"] = importlib.util.module_from_spec(spec)
    return importlib.import_module("llama_cpp.llama_cpp")


lib = _bindings()

_LOG_ERROR = 4
_GPU_TYPES = (1, 2)  # discrete, integrated
_errors: deque[str] = deque(maxlen=3)


def _log(level: int, text: bytes, _: object) -> None:
    if level == _LOG_ERROR:
        _errors.append(text.decode(errors="replace").strip())


_log_callback = lib.llama_log_callback(_log)
lib.llama_log_set(_log_callback, None)


def last_errors() -> str:
    """What llama.cpp has complained of since this was last called."""
    text = "; ".join(_errors)
    _errors.clear()
    return text or "no reason given"


def build_stamp() -> str:
    """Changes whenever llama.cpp is upgraded or compiled anew."""
    found = Path(lib._lib._name).stat()
    return f"{found.st_size}-{found.st_mtime_ns}"


def _ggml(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)((f"ggml_backend_dev_{name}", lib._lib))


class Gpu(NamedTuple):
    name: str
    handle: int

    def free_bytes(self) -> int:
        """This opens a CUDA context, which takes VRAM: call it only on the way to loading."""
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        memory = _ggml("memory", None, *[ctypes.c_void_p] * 3)
        memory(self.handle, ctypes.byref(free), ctypes.byref(total))
        return free.value


def gpus() -> list[Gpu]:
    """The discrete cards that this build can use, or else the integrated ones."""
    lib.llama_backend_init()
    device = _ggml("get", ctypes.c_void_p, ctypes.c_size_t)
    kind = _ggml("type", ctypes.c_int, ctypes.c_void_p)
    name = _ggml("description", ctypes.c_char_p, ctypes.c_void_p)
    handles = [device(index) for index in range(_ggml("count", ctypes.c_size_t)())]
    for wanted in _GPU_TYPES:
        if found := [Gpu(name(h).decode(), h) for h in handles if kind(h) == wanted]:
            return found
    return []


def load_model(path: str, params: Any, devices: list[Gpu]) -> Any:
    """Left to choose devices, llama.cpp opens a context on each even for a vocabulary."""
    handles = (ctypes.c_void_p * (len(devices) + 1))(*(gpu.handle for gpu in devices))
    params.devices = ctypes.cast(handles, ctypes.c_void_p)
    return lib.llama_model_load_from_file(path.encode(), params)
