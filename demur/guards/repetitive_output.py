"""`repetitive_output`: a reply, its reasoning or its tool calls have become a loop of text.

Two signs are watched: the text has an exact period, or its sentences have all been said several
times before, in any order. Tables, lists and code repeat by nature, so they get far more room.
"""

import re
from abc import ABC, abstractmethod
from typing import NamedTuple

from demur.guards.verdict import Verdict
from demur.recent import Recent

# Text is examined in blocks of a fixed size, so that the cut does not depend on how it arrives.
_BLOCK_CHARS = 128
_WINDOW_CHARS = 32_768
_PROBE_CHARS = 64
_PERIODS = 4
_PROSE_CHARS = 2_000  # of exact repetition, before it is a loop
_DATA_CHARS = 12_000
_CALL_CHARS = 32_000

_TIMES_SAID = 3
_RESAID_CHARS = 4_000
_RENUMBERED_CHARS = 16_000  # the same sentences, but for a counter
_MAX_SENTENCE_CHARS = 2_000

_BREAK = re.compile(r"\n|(?<=[^\W\d][.!?]) |(?<=[。！？])")
_STRUCTURE = re.compile(r"\s*(?:[-*+•|#<{\[\"]|\d+[.)] )|\s{4}|\t|.*[;{},]\s*$")
_NUMBER = re.compile(r"\d+")
_LETTERS = re.compile(r"[^\W\d_]+")

_LOOP = Verdict("stop", "repetitive_output", "The model kept writing the same text over and over.")


class _Stretch(NamedTuple):
    """How much prose has gone by with no new sentence."""

    resaid: int = 0
    renumbered: int = 0


class Watcher(ABC):
    """Watches one stream."""

    def __init__(self) -> None:
        self._pending = ""
        self._window = ""
        self._looping = False

    def feed(self, text: str) -> Verdict | None:
        self._pending += text
        if len(self._pending) >= _BLOCK_CHARS:
            whole = len(self._pending) - len(self._pending) % _BLOCK_CHARS
            blocks = (self._pending[at : at + _BLOCK_CHARS] for at in range(0, whole, _BLOCK_CHARS))
            self._looping = self._looping or any(map(self._take, blocks))
            self._pending = self._pending[whole:]
        return _LOOP if self._looping else None

    def _take(self, block: str) -> bool:
        self._window = self._window[-_WINDOW_CHARS:] + block
        return self._loops_after(block)

    @abstractmethod
    def _loops_after(self, block: str) -> bool: ...


class CallWatcher(Watcher):
    """For a reply's tool calls. They hold files, which may repeat in any way but without end."""

    def _loops_after(self, block: str) -> bool:
        return _period(self._window, _CALL_CHARS) is not None


class TextWatcher(Watcher):
    """For a reply's text, or its reasoning."""

    def __init__(self) -> None:
        super().__init__()
        self._sentence = ""
        self._said: Recent[int, int] = Recent(2048)
        self._stretch = _Stretch()
        self._fenced = False

    def _loops_after(self, block: str) -> bool:
        *sentences, rest = _BREAK.split(self._sentence + block)
        self._sentence = rest[-_MAX_SENTENCE_CHARS:]
        for sentence in filter(str.strip, sentences):
            self._stretch = self._after(sentence)
        resaid, renumbered = self._stretch
        return resaid >= _RESAID_CHARS or renumbered >= _RENUMBERED_CHARS or self._is_periodic()

    def _after(self, sentence: str) -> _Stretch:
        if sentence.lstrip().startswith("```"):
            self._fenced = not self._fenced
            return self._stretch
        prose = not self._fenced and _is_prose(sentence)
        length = len(sentence) if prose else 0
        resaid, renumbered = self._stretch
        if self._says_again(hash(sentence)):
            return _Stretch(resaid + length, renumbered + length)
        if prose and self._says_again(hash((_NUMBER.sub("", sentence),))):
            return _Stretch(0, renumbered + length)
        return _Stretch()

    def _says_again(self, key: int) -> bool:
        self._said[key] = times = self._said.get(key, 0) + 1
        return times > _TIMES_SAID

    def _is_periodic(self) -> bool:
        text = self._window
        if (period := _period(text, _PROSE_CHARS)) is None:
            return False
        lines = text[-max(2 * period, _PROBE_CHARS) :].split("\n")
        if not self._fenced and any(map(_is_prose, lines[1:-1] or lines)):
            return True
        return _repeats(text, period, _DATA_CHARS)


def _period(text: str, at_least: int) -> int | None:
    """The length of what the text ends by repeating, if that has gone on for so many characters."""
    if len(text) < at_least:
        return None
    before = text.rfind(text[-_PROBE_CHARS:], -_WINDOW_CHARS // _PERIODS, -1)
    period = len(text) - _PROBE_CHARS - before
    return period if before >= 0 and _repeats(text, period, at_least) else None


def _repeats(text: str, period: int, at_least: int) -> bool:
    span = max(_PERIODS * period, at_least)
    return span <= len(text) and text[-span:-period] == text[period - span :]


def _is_prose(text: str) -> bool:
    letters = sum(map(len, _LETTERS.findall(text)))
    return letters > 0.6 * len(text) and "|" not in text and not _STRUCTURE.match(text)
