"""Secrets that demur makes for itself, each in a file that only the user can read."""

import contextlib
import os
from pathlib import Path

from demur.paths import make_private


def new_key() -> str:
    return f"demur-{os.urandom(24).hex()}"


def stored_key(path: Path) -> str:
    """The key in `path`, made on first use. Two processes that race to make it get the same."""
    if not path.exists():
        staged = _staged_key(path)
        with contextlib.suppress(FileExistsError):
            path.hardlink_to(staged)
        staged.unlink()
    # A crash, or a person, can leave the file empty.
    return path.read_text(errors="replace").strip() or replace_key(path)


def replace_key(path: Path) -> str:
    """In one step, so that a reader finds the old key or the new."""
    _staged_key(path).replace(path)
    return path.read_text()


def _staged_key(path: Path) -> Path:
    make_private(path.parent)
    (staged := path.with_suffix(f".{os.getpid()}")).touch(mode=0o600)
    staged.write_text(new_key())
    return staged
