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


class _Properties(ctypes.Structure):
    """`ggml_backend_dev_props`. Its capabilities come last, and have room to grow."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("description", ctypes.c_char_p),
        ("memory_free", ctypes.c_size_t),
        ("memory_total", ctypes.c_size_t),
        ("type", ctypes.c_int),
        ("device_id", ctypes.c_char_p),
        ("capabilities", ctypes.c_byte * 256),
    )


class Gpu(NamedTuple):
    name: str
    handle: int

    def free_bytes(self) -> int:
        """This opens a CUDA context, which takes VRAM: call it only on the way to loading."""
        return int(self._properties().memory_free)

    def address(self) -> str | None:
        """On the PCI bus, which is how NVML finds the same card. This opens a context too."""
        found: bytes | None = self._properties().device_id
        return found.decode().partition("-")[0] if found else None  # "-v1" marks a virtual one

    def _properties(self) -> _Properties:
        properties = _Properties()
        _ggml("get_props", None, *[ctypes.c_void_p] * 2)(self.handle, ctypes.byref(properties))
        return properties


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
