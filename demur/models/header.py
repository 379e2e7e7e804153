"""A GGUF file's metadata and tensor sizes.

The `gguf` package's reader builds an array for every token and takes seconds. This runs at every
wake, so it steps over the lists of strings instead.
"""

import mmap
import re
import struct
from pathlib import Path
from typing import Any, NamedTuple

from demur.errors import BadModelError, DamagedModelError

_STRING, _ARRAY = 8, 9
_NUMBER_FORMATS = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}


class Header(NamedTuple):
    metadata: dict[str, Any]  # an array of numbers is a memoryview; one of strings is left out
    tensor_bytes: dict[str, int]

    def get(self, key: str, default: Any = None) -> Any:
        """A value of the model's own architecture: `block_count` for `llama.block_count`."""
        return self.metadata.get(f"{self.metadata.get('general.architecture')}.{key}", default)


def read_header(path: Path) -> Header:
    """The header of a file, or of all the shards that it is the first of."""
    header = _read_file(path)
    for shard in range(2, header.metadata.get("split.count", 0) + 1):
        name = re.sub(r"-\d{5}(?=-of-\d{5}\.gguf$)", f"-{shard:05}", path.name)
        header.tensor_bytes.update(_read_file(path.with_name(name)).tensor_bytes)
    return header


def _read_file(path: Path) -> Header:
    try:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise BadModelError(
                    f"{path} is not a GGUF file. Give the path of one, or try --model tiny."
                )
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return _Reader(data).header()
    except OSError as error:
        raise BadModelError(f"{path} cannot be read: {error.strerror}. Check its path.") from None
    except (struct.error, KeyError, ValueError, OverflowError, TypeError, RecursionError):
        raise DamagedModelError.of(path) from None


class _Reader:
    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self._at = 8  # past the magic and the version

    def header(self) -> Header:
        tensors, keys = self._number("Q"), self._number("Q")
        metadata = {self._string(): self._value(self._number("I")) for _ in range(keys)}
        offsets = {}
        for _ in range(tensors):
            name = self._string()
            self._take(8 * self._number("I") + 4)  # dimensions and type
            offsets[name] = self._number("Q")
        ordered = sorted(offsets, key=offsets.__getitem__)
        ends = [*(offsets[name] for name in ordered[1:]), len(self._data) - self._at]
        sizes = {name: end - offsets[name] for name, end in zip(ordered, ends, strict=False)}
        if min(sizes.values(), default=0) < 0:
            raise ValueError("a tensor starts past the end of the file")
        return Header(metadata, sizes)

    def _take(self, size: int) -> bytes:
        start, self._at = self._at, self._at + size
        if self._at > len(self._data):
            raise ValueError("past the end of the file")
        return self._data[start : self._at]

    def _number(self, code: str) -> Any:
        return struct.unpack(code, self._take(struct.calcsize(code)))[0]

    def _string(self) -> str:
        return self._take(self._number("Q")).decode(errors="replace")

    def _value(self, kind: int) -> Any:
        if kind == _STRING:
            return self._string()
        if kind != _ARRAY:
            return self._number(_NUMBER_FORMATS[kind])
        kind, count = self._number("I"), self._number("Q")
        if kind != _STRING:
            code: Any = _NUMBER_FORMATS[kind]
            return memoryview(self._take(count * struct.calcsize(code))).cast(code)
        data, at, length_at = self._data, self._at, struct.Struct("<Q").unpack_from
        for _ in range(count):
            at += 8 + length_at(data, at)[0]
        self._at = at
        return None
