"""Keyed sketches of text: two can be compared for likeness, and neither can be read."""

import re
from collections.abc import Iterable

from xxhash import xxh32_intdigest

from demur.fingerprint import Fingerprinter

_BITS = 4096
_EDGE_CHARS = 2000
_WORD = re.compile(r"\w+")


class Sketcher:
    def __init__(self, fingerprint: Fingerprinter) -> None:
        self._seed = int(fingerprint("sketch")[:8], 16)

    def words(self, text: str) -> int:
        """The set of the text's words, as bits."""
        if len(text) > 2 * _EDGE_CHARS:
            text = f"{text[:_EDGE_CHARS]} {text[-_EDGE_CHARS:]}"
        return self.of(_WORD.findall(text))

    def of(self, items: Iterable[str]) -> int:
        bits = 0
        for item in set(items):
            bits |= 1 << xxh32_intdigest(item.encode(errors="replace"), self._seed) % _BITS
        return bits


def likeness(one: int, other: int) -> float:
    """The share of two sketches' words that both have."""
    either = (one | other).bit_count()
    return (one & other).bit_count() / either if either else 1.0
