"""How values are spelled, as GBNF: the punctuation of JSON, and two kinds of string."""

import json
from collections.abc import Sequence
from typing import Any, Protocol

from demur.engine.formats.gbnf import (
    ANY_CHARACTER,
    EMPTY,
    MAX_COUNT,
    Ranges,
    Rules,
    choice,
    literal,
    one_of,
    ranges_of,
    without,
)

_HEX = "[0-9a-fA-F]"
# Half of a surrogate pair is not text, and could not be sent on.
_JSON_CHARACTER = (
    r"[\x20\x21\x23-\x5B\x5D-\uD7FF\uE000-\U0010FFFF]"
    rf' | "\\" (["\\/bfnrt] | "u" ([0-9a-cA-CefEF] {_HEX}{{3}}'
    rf' | [dD] [0-7] {_HEX}{{2}} | [dD] [89abAB] {_HEX}{{2}} "\\u" [dD] [c-fC-F] {_HEX}{{2}}))'
)
# Counting takes a rule for each count and each character of the delimiter that is watched for.
_WATCHED_WHILE_COUNTING = 5


class Strings(Protocol):
    """What stands between a string's delimiters."""

    def of_length(self, least: int, most: int | None) -> str: ...

    def character(self, ranges: Ranges) -> str | None:
        """None if none of these can be written."""


class Escaped:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules

    def of_length(self, least: int, most: int | None) -> str:
        return self._rules.repeat(_JSON_CHARACTER, least, most)

    def character(self, ranges: Ranges) -> str | None:
        plain = without(ranges, [(0, 31), *ranges_of('"\\')])
        escaped = [c for c in '"\\\n\r\t' if any(low <= ord(c) <= high for low, high in ranges)]
        options = [one_of(plain)] * bool(plain) + [literal(json.dumps(c)[1:-1]) for c in escaped]
        return self._rules.add(choice(options)) if options else None


class Bare:
    """Text with no escapes, which therefore cannot hold the delimiter that ends it.

    The delimiter's first character must not recur in it. `follows` is any start of the delimiter
    that stands just before the text. A grammar has room for one kind of bare text.
    """

    def __init__(self, rules: Rules, delimiter: str, follows: str = "") -> None:
        self._rules, self._delimiter, self._matched = rules, delimiter, len(follows)

    def of_length(self, least: int, most: int | None) -> str:
        """An automaton. Its state is the counts to go, and how much of the delimiter is met."""
        most = most if most is not None and most <= MAX_COUNT else None
        watched = self._delimiter if most is None else self._delimiter[:_WATCHED_WHILE_COUNTING]
        moves = [self._moves(watched, matched) for matched in range(len(watched))]
        start = (min(least, MAX_COUNT), most, self._matched)
        waiting = [start]
        while waiting:
            least, most, matched = state = waiting.pop()
            if _name(*state) in self._rules:
                continue
            options = [] if least else [EMPTY]
            for characters, then in moves[matched] if most != 0 else ():
                waiting.append((max(least - 1, 0), most and most - 1, then))
                options.append(f"{characters} {_name(*waiting[-1])}")
            self._rules.define(_name(*state), " | ".join(options))
        return _name(*start)

    def character(self, ranges: Ranges) -> str | None:
        safe = without(ranges, ranges_of(self._delimiter[0]))
        return self._rules.add(one_of(safe)) if safe else None

    def _moves(self, watched: str, matched: int) -> list[tuple[str, int]]:
        others = without(ANY_CHARACTER, ranges_of(watched[0] + watched[matched]))
        moves = [(self._rules.add(one_of(others)), 0), (literal(watched[0]), 1)]
        if 0 < matched < len(watched) - 1:
            moves.append((literal(watched[matched]), matched + 1))
        return moves


def _name(least: int, most: int | None, matched: int) -> str:
    return f"bare-{least}-{most}-{matched}"


class Json:
    quote = literal('"')
    null = '"null"'

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.strings: Strings = Escaped(rules)
        # Bounded, or a model with nothing to say could write white space for ever.
        self._space = rules.add(r'"" | " " | "\n" [ \t]{0,32}')
        self.comma = f'"," {self._space}'
        self.colon = '":" " "?'

    def enclose(self, left: str, inside: str, right: str) -> str:
        return f"{literal(left)} {self._space} {inside} {self._space} {literal(right)}"

    def key(self, name: str) -> str:
        return f"{self.string(name)} {self.colon}"

    def other_key(self, taken: Sequence[str]) -> str:
        word = self.rules.word_except(taken, '"\\')
        return f"{self.quote} {word} {self.quote} {self.colon}"

    def string(self, value: str) -> str:
        return literal(json.dumps(value, ensure_ascii=False))

    def constant(self, value: Any) -> str:
        between = f" {self.comma} "
        if isinstance(value, dict):
            members = (f"{self.key(key)} {self.constant(item)}" for key, item in value.items())
            return self.enclose("{", between.join(members), "}")
        if isinstance(value, list):
            return self.enclose("[", between.join(map(self.constant, value)), "]")
        if isinstance(value, str):
            return self.string(value)
        return self.null if value is None else literal(json.dumps(value))
