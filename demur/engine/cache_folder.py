"""Keeps the prompt cache's folder within its limits. The daemon and the worker both call it."""

import contextlib
import time
from pathlib import Path

from demur.engine.wire import CacheLimits

_MAX_FILES = 64


def prune(limits: CacheLimits, making_room_for: int = 0) -> None:
    """Delete what is too old, then the least recently used until the rest fits."""
    files = []
    for path in Path(limits.folder).glob("*"):
        with contextlib.suppress(OSError):
            found = path.stat()
            files.append((found.st_mtime, found.st_size, path))
    room = limits.max_bytes - making_room_for
    for rank, (used_at, size, path) in enumerate(sorted(files, reverse=True)):
        if size <= room and rank < _MAX_FILES and time.time() - used_at < limits.max_age_s:
            room -= size
        else:
            with contextlib.suppress(OSError):
                path.unlink()
