"""Whether llama-cpp-python was compiled for a GPU, found out without importing it."""

import shlex
import sys
from importlib import metadata
from pathlib import Path

_GPU_BACKENDS = ("cuda", "hip", "vulkan", "sycl")


def has_gpu_backend() -> bool:
    libraries = Path(str(metadata.distribution("llama-cpp-python").locate_file("llama_cpp/lib")))
    return any((libraries / f"libggml-{name}.so").exists() for name in _GPU_BACKENDS)


def cuda_build_line() -> str:
    return (
        'CMAKE_ARGS="-DGGML_CUDA=on" uv pip install --reinstall --no-cache --no-deps '
        f"llama-cpp-python=={metadata.version('llama-cpp-python')} "
        f"--python {shlex.quote(sys.executable)}"
    )
