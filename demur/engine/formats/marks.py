"""Marks that travel through a chat template inside the text, and are taken out before it is read.

They are lone surrogates, which no valid text contains.
"""

import re
from collections.abc import Iterable
from typing import Any

# Breaks up whatever looks like a special token, so that only the template can write one.
HIDE = "\udb70"
# Where the first user's text starts, where the last user's starts and ends, and where all ends.
FIRST_USER, LAST_USER, TURN_END, HISTORY_END = PLACES = ("\udb71", "\udb72", "\udb73", "\udb74")

_ESCAPE = "\\udb7"  # how a mark starts once a template has put it through repr()
_ESCAPED = re.compile(r"\\udb7([0-4])")
_BRACKETED = {"<": rf"<[^<>\s{HIDE}]{{1,64}}>", "[": rf"\[[^\[\]\s{HIDE}]{{1,64}}\]"}


class Shield:
    """Keeps the names of special tokens, where they occur in a request, from being taken as such.

    Every opening bracket is marked, not only whole names: a template may cut and join text.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = frozenset(name for name in names if len(name) > 1)
        brackets = sorted({"<"} | {name[0] for name in self._names if name[0] in _BRACKETED})
        shapes = [_BRACKETED[bracket] for bracket in brackets]
        usual = re.compile("|".join(shapes))
        odd = sorted((n for n in self._names if not usual.fullmatch(n)), key=lambda n: (-len(n), n))
        self._starts = [*brackets, *(name for name in odd if name[0] not in brackets), _ESCAPE]
        # A vocabulary can have thousands of names, so they are found by shape and then looked up.
        self.candidates = re.compile("|".join([*map(re.escape, odd), *shapes]))

    def text(self, text: str) -> str:
        for start in self._starts:
            text = text.replace(start, start[0] + HIDE + start[1:])
        return text

    def value(self, value: Any) -> Any:
        """A copy of some JSON, with every string shielded."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self._key(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        return value

    def _key(self, key: str) -> str:
        """Some templates write a key as a tag, and so supply the brackets themselves."""
        tag = key.partition(">")[0]
        if f"<{tag}>" in self._names or f"</{tag}>" in self._names:
            return key[:1] + HIDE + self.text(key[1:])
        return self.text(key)


def at_start(text: str, mark: str) -> str:
    """Inside any white space, which the template may want to trim."""
    rest = text.lstrip()
    return text[: len(text) - len(rest)] + mark + rest if rest else mark + text


def at_end(text: str, mark: str) -> str:
    rest = text.rstrip()
    return rest + mark + text[len(rest) :]


def locate(rendered: str) -> tuple[str, dict[str, int]]:
    """The text without its `PLACES`, and where each of them last stood."""
    if _ESCAPE in rendered:
        rendered = _ESCAPED.sub(lambda found: chr(ord(HIDE) + int(found[1])), rendered)
    found = []
    for mark in PLACES:
        at = -1
        while (at := rendered.find(mark, at + 1)) >= 0:
            found.append((at, mark))
    parts, places, start = [], {}, 0
    for removed, (at, mark) in enumerate(sorted(found)):
        parts.append(rendered[start:at])
        places[mark], start = at - removed, at + 1
    return "".join([*parts, rendered[start:]]), places
