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
    return f'CMAKE_ARGS="-DGGML_CUDA=on" {build_line()}'


def build_line() -> str:
    """Compiles it afresh into this environment, with the tool that put it there."""
    installed, python = metadata.distribution("llama-cpp-python"), shlex.quote(sys.executable)
    wanted = f"--no-deps llama-cpp-python=={installed.version}"
    if (installed.read_text("INSTALLER") or "").strip() == "uv":
        return f"uv pip install --reinstall --no-cache {wanted} --python {python}"
    return f"{python} -m pip install --force-reinstall --no-cache-dir {wanted}"
