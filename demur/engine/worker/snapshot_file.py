"""Snapshots on disk.

llama.cpp aborts on some damaged states and silently accepts others, so nothing reaches it that
has not matched its checksum and the identity of the model and the engine.

A file is: magic, the index's length and checksum, the index, then the state and each checkpoint.
"""

import contextlib
import logging
import struct
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest as checksum

from demur.engine.worker.snapshot import Outline, Snapshot

_log = logging.getLogger(__name__)
_MAGIC = b"demurkv1"
_LEAD = struct.Struct("<8sIQ")


class _Index(msgspec.Struct):
    identity: str
    tokens: bytes
    stops: tuple[int, ...] | None
    turn_end: int
    parked: bool
    parts: list[tuple[int, int]]  # size and checksum


class SnapshotFile(NamedTuple):
    path: Path
    outline: Outline
    offset: int
    parts: list[tuple[int, int]]

    @classmethod
    def open(cls, path: Path, identity: str) -> "SnapshotFile | None":
        try:
            with path.open("rb") as file:
                magic, size, expected = _LEAD.unpack(file.read(_LEAD.size))
                data = file.read(min(size, path.stat().st_size))
            if magic != _MAGIC or checksum(data) != expected:
                raise ValueError
            index = msgspec.msgpack.decode(data, type=_Index)
        except OSError:
            return None
        except (ValueError, struct.error, msgspec.DecodeError):
            set_aside(path)
            return None
        if index.identity != identity:
            return None
        tokens = np.frombuffer(index.tokens, np.int32)
        outline = Outline(tokens, index.stops, index.turn_end, index.parked)
        return cls(path, outline, _LEAD.size + size, index.parts)

    @classmethod
    def write(cls, path: Path, identity: str, snapshot: Snapshot) -> "SnapshotFile":
        outline = snapshot.outline
        states = [snapshot.state, *(snapshot.checkpoints[stop] for stop in outline.stops or ())]
        parts = [(len(state), checksum(state.data)) for state in states]
        index = msgspec.msgpack.encode(
            _Index(
                identity,
                outline.tokens.tobytes(),
                outline.stops,
                outline.turn_end,
                outline.parked,
                parts,
            )
        )
        (partial := path.with_suffix(".partial")).touch(mode=0o600)
        try:
            with partial.open("wb") as file:
                file.write(_LEAD.pack(_MAGIC, len(index), checksum(index)) + index)
                file.writelines(state.data for state in states)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        return cls(path, outline, _LEAD.size + len(index), parts)

    def read(self) -> Snapshot | None:
        states, at = [], self.offset
        for size, expected in self.parts:
            states.append(state := np.fromfile(self.path, np.uint8, size, offset=at))
            if len(state) != size or checksum(state.data) != expected:
                return None
            at += size
        checkpoints = dict(zip(self.outline.stops or (), states[1:], strict=True))
        return Snapshot(self.outline, states[0], checkpoints)


def set_aside(path: Path) -> None:
    """It may still hold a conversation, so it stays in the folder and within the cache's limits."""
    with contextlib.suppress(OSError):
        aside = path.rename(path.with_suffix(".damaged"))
        _log.warning("A saved prompt was damaged, and is now %s", aside)
