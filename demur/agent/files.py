"""Reading and writing inside one folder."""

import os
import tempfile
from pathlib import Path


class ToolError(Exception):
    """Told to the model, as the call's result."""


def inside(folder: Path, name: str) -> Path:
    """Where `name` really leads, symbolic links followed, provided that is within `folder`."""
    path = Path(os.path.realpath(folder / name))
    if not path.is_relative_to(folder) or name.startswith("~"):
        raise ToolError(f"{name} is outside the working folder.")
    return path


def read_text(path: Path) -> str:
    """With its line endings and byte-order mark, so that an edit changes nothing else."""
    if path.exists() and not path.is_file():
        raise ToolError(f"{path.name} is not a regular file.")
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise ToolError(f"{path.name} is not UTF-8 text.") from None


def write_atomically(path: Path, text: str, new_file_mode: int | None = None) -> None:
    """The file has its old content or its new, whatever happens meanwhile."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".demur-") as scratch:
        with (staged := Path(scratch, "new")).open("wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            staged.chmod(path.stat().st_mode)
        elif new_file_mode is not None:
            staged.chmod(new_file_mode)
        staged.replace(path)
