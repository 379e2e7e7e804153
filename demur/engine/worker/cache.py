"""The conversations that are not in the context now: a few in memory, the rest on disk."""

import contextlib
import logging
import os
from collections.abc import Callable
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from demur.engine.cache_folder import prune
from demur.engine.wire import CacheLimits
from demur.engine.worker.background import Background
from demur.engine.worker.context import Tokens
from demur.engine.worker.snapshot import Outline, Snapshot
from demur.engine.worker.snapshot_file import SnapshotFile, set_aside
from demur.paths import make_private

_log = logging.getLogger(__name__)  # not `print`, which fails when the log's disk is full
Entry = Snapshot | SnapshotFile

_MAX_IN_MEMORY = 8
# A batch of short prompts passes through memory without wearing the disk.
_WORTH_SPILLING_TOKENS = 512


class PromptCache:
    """`best` may be called from another thread, so the entries are replaced, never changed."""

    def __init__(self, limits: CacheLimits, identity: str) -> None:
        self.memory_bytes = 0  # how much may be held in memory
        self._limits = limits
        self._identity = identity
        self._prefix = xxh3_64_hexdigest(identity.encode())
        self._ahead: tuple[SnapshotFile, Background[Snapshot | None]] | None = None
        prune(limits)
        paths = Path(limits.folder).glob(f"{self._prefix}-*.kv")
        opened = (SnapshotFile.open(path, identity) for path in paths)
        self._entries: tuple[Entry, ...] = tuple(filter(None, opened))  # oldest first

    def best(self, tokens: Tokens) -> tuple[Entry | None, int]:
        """The entry that spares the most of `tokens`, and how many. The shorter wins a tie."""
        scored = [(entry, entry.outline.reusable(tokens)) for entry in self._entries]
        return max(
            (pair for pair in scored if isinstance(pair[0], Snapshot) or pair[0].path.exists()),
            key=lambda pair: (pair[1], -len(pair[0].outline.tokens), pair[0].outline.parked),
            default=(None, 0),
        )

    def read_ahead(self, tokens: Tokens) -> None:
        """Start reading the file that `tokens` will need, while the weights load."""
        entry, reusable = self.best(tokens)
        if isinstance(entry, SnapshotFile) and reusable:
            self._ahead = entry, Background(entry.read)

    def recall(self, entry: Entry, restore: Callable[[Snapshot], bool]) -> bool:
        """Hand an entry to `restore`. One that cannot be read or restored is set aside."""
        restored = restore(entry) if isinstance(entry, Snapshot) else self._try(entry, restore)
        self._entries = (*self._others(entry), entry) if restored else self._others(entry)
        return restored

    def keep(self, snapshot: Snapshot) -> None:
        for entry in self._entries:
            if entry.outline.outdated_by(snapshot.outline.tokens):
                self.drop(entry)
        self._entries = (*self._entries, snapshot)

    def drop(self, entry: Entry) -> None:
        self._entries = self._others(entry)
        if isinstance(entry, SnapshotFile):
            with contextlib.suppress(OSError):
                entry.path.unlink()

    def trim(self) -> None:
        """Bring what is held in memory within its limits."""
        held, self._ahead = self._in_memory(), None
        while len(held) > _MAX_IN_MEMORY or sum(s.size_bytes for s in held) > self.memory_bytes:
            oldest = held.pop(0)
            self._evict(oldest, save=_worth_spilling(oldest.outline))

    def flush(self) -> None:
        for snapshot in self._in_memory():
            self._evict(snapshot, save=True)

    def _in_memory(self) -> list[Snapshot]:
        return [entry for entry in self._entries if isinstance(entry, Snapshot)]

    def _others(self, entry: Entry) -> tuple[Entry, ...]:
        return tuple(other for other in self._entries if other is not entry)

    def _evict(self, snapshot: Snapshot, *, save: bool) -> None:
        saved = self._write(snapshot) if save else None
        self._entries = (*filter(None, [saved]), *self._others(snapshot))

    def _write(self, snapshot: Snapshot) -> SnapshotFile | None:
        size = snapshot.size_bytes + snapshot.outline.tokens.nbytes + 4096
        if size > self._limits.max_bytes:
            return None
        folder = Path(self._limits.folder)
        try:
            make_private(folder)
            prune(self._limits, making_room_for=size)
            path = folder / f"{self._prefix}-{os.urandom(8).hex()}.kv"
            return SnapshotFile.write(path, self._identity, snapshot)
        except OSError as error:
            _log.warning("The prompt cache was not saved: %s", error)
            return None

    def _try(self, file: SnapshotFile, restore: Callable[[Snapshot], bool]) -> bool:
        ahead, self._ahead = self._ahead, None
        try:
            snapshot = ahead[1].result() if ahead and ahead[0] is file else file.read()
            # Under another name meanwhile: should it bring the process down, it is not tried again.
            trying = file.path.rename(file.path.with_suffix(".trying"))
            if snapshot and restore(snapshot):
                trying.rename(file.path).touch()
                return True
            set_aside(trying)
        except (OSError, ValueError):
            pass
        return False


def _worth_spilling(outline: Outline) -> bool:
    return outline.parked or len(outline.tokens) >= _WORTH_SPILLING_TOKENS
