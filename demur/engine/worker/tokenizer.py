"""From a prompt's text to its tokens: the template's special tokens, and plain text between them.

llama.cpp splits at special tokens too, so the result is the same as if it had read the whole text.
An agent sends its whole history with every turn, so the plain stretches are remembered.
"""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

from demur.engine.formats.marks import HIDE, Shield
from demur.engine.worker.vocabulary import Vocabulary

_TOKEN_BYTES = 4
_REMEMBERED_CHARACTERS = 4_000_000  # in each of two generations
_ENTRY_OVERHEAD_CHARACTERS = 100
# llama.cpp is quadratic in the user-defined tokens of one text, such as runs of spaces. So long
# text is cut: where tokenizers never merge, or failing that, anywhere.
_CHUNK_CHARACTERS, _LONGEST_CHUNK_CHARACTERS = 16_384, 131_072
_SEAM = re.compile(r"(?<=\S\n)(?=[A-Za-z])|(?<=[a-z])(?= [a-z])")
# A place this near a special token is moved to it: that boundary is the same in every prompt.
_NEAR_CHARACTERS = 40
_SPACE = " \t\n\v\f\r"


class Tokenizer:
    """Not for two threads at once."""

    def __init__(self, vocabulary: Vocabulary, shield: Shield, tags: Iterable[str]) -> None:
        """`tags` are broken up where they occur in a request's text, be they tokens or not."""
        self._vocabulary = vocabulary
        self._candidates = shield.candidates
        self._special = {name: array("i", [t]).tobytes() for name, t in vocabulary.special.items()}
        self._tags = re.compile("|".join(_breaking(tag) for tag in sorted(set(tags))))
        self._recent: dict[str, bytes] = {}
        self._older: dict[str, bytes] = {}
        self._size = 0

    def read(self, text: str) -> "Reading":
        found = self._candidates.finditer(text)
        specials = [(one[0], *one.span()) for one in found if one[0] in self._special]
        reading, previous, at = Reading(self, text), "", 0
        for name, start, end in [*specials, ("", len(text), len(text))]:
            stretch = text[at:start]
            if previous in self._vocabulary.strips_after:
                stretch = stretch.lstrip(_SPACE)
            if name in self._vocabulary.strips_before:
                stretch = stretch.rstrip(_SPACE)
            reading.add(self.plain(stretch), self._special.get(name, b""), start, end)
            previous, at = name, end
        return reading

    def plain(self, text: str) -> bytes:
        if (tokens := self._recent.get(text)) is not None:
            return tokens
        if (tokens := self._older.get(text)) is None:
            found = array("i")
            for index, piece in enumerate(self._pieces(text)):
                found.extend(self._vocabulary.tokenize(piece, continuing=index > 0))
            tokens = found.tobytes()
        if len(text) <= _REMEMBERED_CHARACTERS:
            self._size += len(text) + _ENTRY_OVERHEAD_CHARACTERS
            if self._size > _REMEMBERED_CHARACTERS:
                self._older, self._recent, self._size = self._recent, {}, len(text)
            self._recent[text] = tokens
        return tokens

    def spelled_length(self, tokens: bytes) -> int:
        return sum(len(self._vocabulary.piece(token)) for token in array("i", tokens))

    def _pieces(self, text: str) -> Iterator[str]:
        """Tokenized apart, these give no tag."""
        starts = [0, *(found.end() for found in self._tags.finditer(text))]
        for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
            yield from _chunks(text[start:end].replace(HIDE, ""))


class Reading:
    """A prompt's tokens, and the way from a place in its text to a place among them."""

    def __init__(self, tokenizer: Tokenizer, text: str) -> None:
        self._tokenizer, self._text = tokenizer, text
        self._parts: list[bytes] = []
        # For each special token, and for the end: its span in the text, and the tokens through it.
        self._starts: list[int] = []
        self._ends = [0]
        self._counts = [0]

    def add(self, plain: bytes, special: bytes, start: int, end: int) -> None:
        self._parts.append(plain + special)
        self._starts.append(start)
        self._ends.append(end)
        self._counts.append(self._counts[-1] + len(self._parts[-1]) // _TOKEN_BYTES)

    def tokens(self) -> bytes:
        return b"".join(self._parts)

    def before(self, place: int) -> int:
        """A count of tokens that depend on no text from `place` on."""
        index = min(bisect_right(self._ends, place), len(self._parts)) - 1
        if place - self._ends[index] <= _NEAR_CHARACTERS:
            return self._counts[index]
        shared, _ = self._shared(index, place)
        return self._counts[index] + max(shared // _TOKEN_BYTES - 1, 0)

    def after(self, place: int) -> int:
        """A count of tokens that cover the text up to `place`, and little more."""
        index = bisect_left(self._starts, place)
        if index < len(self._parts) - 1 and self._starts[index] - place <= _NEAR_CHARACTERS:
            return self._counts[index + 1]
        end, missing = self._shared(index, place)
        part = self._parts[index]
        while missing > 0 and end < len(part):
            missing -= self._tokenizer.spelled_length(part[end : end + _TOKEN_BYTES])
            end += _TOKEN_BYTES
        return self._counts[index] + end // _TOKEN_BYTES

    def _shared(self, index: int, place: int) -> tuple[int, int]:
        """How much of a part would be the same if it ended at `place`, and the text bytes left."""
        alone = self._tokenizer.plain(self._text[self._ends[index] : place])
        low, high = 0, len(alone) // _TOKEN_BYTES
        while low < high:
            middle = (low + high + 1) // 2
            if self._parts[index].startswith(alone[: middle * _TOKEN_BYTES]):
                low = middle
            else:
                high = middle - 1
        return low * _TOKEN_BYTES, self._tokenizer.spelled_length(alone[low * _TOKEN_BYTES :])


def _breaking(tag: str) -> str:
    """A pattern for a shielded tag, whose match ends inside the tag's first word.

    A cut there gives other tokens even for a tag that is no token itself.
    """
    head = re.match(r"\W*\w(?=.)|.", tag, re.DOTALL)
    assert head
    marked = [f"{re.escape(character)}{HIDE}*" for character in tag]
    marked[0] = f"{re.escape(tag[0])}(?=.{{0,2}}{HIDE}){HIDE}*"  # what demur wrote has no mark
    return f"{''.join(marked[: head.end()])}(?={''.join(marked[head.end() :])})"


def _chunks(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > 2 * _CHUNK_CHARACTERS:
        limit = start + _LONGEST_CHUNK_CHARACTERS
        seam = _SEAM.search(text, start + _CHUNK_CHARACTERS, limit)
        end = seam.start() if seam else min(limit, len(text))
        yield text[start:end]
        start = end
    yield text[start:]
