"""Reading and writing inside one folder."""

import os
import re
import tempfile
from pathlib import Path

_BOM = "\ufeff"
_LINE_END = re.compile(r"\r?\n")


class ToolError(Exception):
    """Told to the model, as the call's result."""


def inside(folder: Path, name: str) -> Path:
    """Where `name` really leads, symbolic links followed, provided that is within `folder`."""
    named = os.path.expanduser(name)  # noqa: PTH111  pathlib's raises for a file like `~notes`
    path = Path(os.path.realpath(folder / named))
    if not path.is_relative_to(folder):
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


def edited(before: str, old: str, new: str) -> str:
    """`before` with its one `old` replaced. A model sees neither line endings nor the mark."""
    lines = _LINE_END.split(old.removeprefix(_BOM))
    found = list(re.finditer(_LINE_END.pattern.join(map(re.escape, lines)), before))
    if len(found) != 1:
        raise ToolError(f"old_string occurs {len(found)} times, and must occur once.")
    start, end = found[0].span()
    # In a file with both endings, the place of the edit decides.
    nearest = _LINE_END.search(before, start) or _LINE_END.search(before)
    new = new.removeprefix(_BOM)
    return before[:start] + (_LINE_END.sub(nearest[0], new) if nearest else new) + before[end:]


def rewritten(before: str, content: str) -> str:
    """`content` with the byte-order mark and the commoner line ending of the text it replaces."""
    if endings := _LINE_END.findall(before):
        content = _LINE_END.sub(max("\n", "\r\n", key=endings.count), content)
    return _BOM + content.removeprefix(_BOM) if before.startswith(_BOM) else content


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
