"""Builds grammars in llama.cpp's notation, GBNF. An expression is a string."""

import re
from collections.abc import Iterable, Sequence

# llama.cpp refuses to repeat anything more often than this.
MAX_COUNT = 2000
EMPTY = '""'

Ranges = Sequence[tuple[int, int]]  # of code points, inclusive, sorted and apart
ANY_CHARACTER: Ranges = ((1, 0xD7FF), (0xE000, 0x10FFFF))

_NEEDS_ESCAPE = re.compile(r'[^ -~]|["\\]')
_NAME = re.compile(r"[\w-]+")


class Rules:
    def __init__(self) -> None:
        self._bodies: dict[str, str] = {}
        self._names: dict[str, str] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._bodies

    def add(self, expression: str) -> str:
        """A name for the expression. Equal expressions share one."""
        if _NAME.fullmatch(expression):
            return expression
        if expression not in self._names:
            self._names[expression] = self.define(self.reserve(), expression)
        return self._names[expression]

    def reserve(self) -> str:
        """A name to `define` later, for a rule that refers to itself."""
        return self.define(f"r{len(self._bodies)}", EMPTY)

    def define(self, name: str, expression: str) -> str:
        self._bodies[name] = expression
        return name

    def repeat(self, item: str, least: int, most: int | None, separator: str = "") -> str:
        """A count beyond `MAX_COUNT` is held only to that many, or as a maximum not at all."""
        if most == 0:
            return EMPTY
        if separator:
            item = self.add(item)
            rest = self.repeat(f"{separator} {item}", max(least - 1, 0), most and most - 1)
            return f"{item} {rest}" if least else f"({item} {rest})?"
        limit = "" if most is None or most > MAX_COUNT else most
        return self.add(f"{self.add(item)}{{{min(least, MAX_COUNT)},{limit}}}")

    def word_except(self, words: Iterable[str], forbidden: str) -> str:
        """One or more printable characters, none `forbidden`, that are none of the `words`."""
        allowed = without(ANY_CHARACTER, [(0, 31), *ranges_of(forbidden)])
        rest = self.repeat(one_of(allowed), 0, None)

        def after(tails: set[str], may_end: bool) -> str:
            firsts = sorted({tail[0] for tail in tails if tail} - set(forbidden))
            options = [f"{one_of(without(allowed, ranges_of(firsts)))} {rest}"]
            for first in firsts:
                later = {tail[1:] for tail in tails if tail.startswith(first)}
                options.append(f"{literal(first)} {after(later, '' not in later)}")
            return self.add(choice(options + [EMPTY] * may_end))

        return after(set(words), may_end=False)

    def text(self, root: str) -> str:
        lines = (f"{name} ::= {body}\n" for name, body in self._bodies.items())
        return f"root ::= {root}\n{''.join(lines)}"


def literal(text: str) -> str:
    return f'"{_NEEDS_ESCAPE.sub(lambda found: _escape(ord(found[0])), text)}"'


def choice(options: Iterable[str]) -> str:
    return f"({' | '.join(dict.fromkeys(options))})"


def one_of(ranges: Ranges) -> str:
    return f"[{''.join(f'{_escape(low)}-{_escape(high)}' for low, high in ranges)}]"


def ranges_of(characters: Iterable[str]) -> Ranges:
    return [(code, code) for code in sorted(set(map(ord, characters)))]


def without(ranges: Ranges, removed: Iterable[tuple[int, int]]) -> Ranges:
    for start, end in removed:
        halves = (((low, min(high, start - 1)), (max(low, end + 1), high)) for low, high in ranges)
        ranges = [(low, high) for pair in halves for low, high in pair if low <= high]
    return ranges


def _escape(code: int) -> str:
    return f"\\x{code:02X}" if code < 0x100 else f"\\U{code:08X}"
