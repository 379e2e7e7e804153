"""Keyed fingerprints: equal things can be matched, and nothing can be read or guessed back."""

import hashlib
import os
from pathlib import Path

import msgspec
from xxhash import xxh3_128_digest

from demur.keys import stored_key

_KEY_BYTES = 32


class Fingerprinter:
    def __init__(self, key: bytes | None = None) -> None:
        self._key = key or os.urandom(_KEY_BYTES)

    @classmethod
    def stored_at(cls, path: Path) -> "Fingerprinter":
        return cls(stored_key(path).encode())

    def __call__(self, *values: object) -> str:
        digest = xxh3_128_digest(msgspec.json.encode(values))
        return hashlib.blake2b(digest, key=self._key, digest_size=12).hexdigest()
