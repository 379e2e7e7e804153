"""GBNF for the strings that match a regular expression."""

import re
import warnings
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from demur.engine.formats.gbnf import ANY_CHARACTER, EMPTY, Ranges, Rules, choice, without
from demur.engine.formats.notation import Strings

_DATE = (
    r"[12]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    r"|2[0-9](0[48]|[2468][048]|[13579][26])-02-29|(19([2468][048]|[13579][26])|2000)-02-29"
)
_TIME = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)"
FORMATS = {
    "date": f"^({_DATE})$",
    "time": f"^{_TIME}$",
    "date-time": f"^({_DATE})T{_TIME}$",
    "uuid": r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$",
}
_CATEGORIES = {
    "DIGIT": [(48, 57)],
    "WORD": [(48, 57), (65, 90), (95, 95), (97, 122)],
    "SPACE": [(9, 13), (32, 32)],
}
_ANCHORS = {"start": (_parser.AT, _parser.AT_BEGINNING), "end": (_parser.AT, _parser.AT_END)}


class _InexpressibleError(Exception):
    pass


def matching(rules: Rules, strings: Strings, pattern: str) -> str | None:
    """None for what a grammar cannot say, such as a look-ahead, and for unknown syntax."""
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = _parser.parse(pattern)
        if parsed.state.flags & (re.IGNORECASE | re.MULTILINE):
            return None
        return _Translator(rules, strings).sequence(list(parsed), first=True, last=True)
    except (re.error, OverflowError, _InexpressibleError):
        return None


class _Translator:
    def __init__(self, rules: Rules, strings: Strings) -> None:
        self._rules, self._strings = rules, strings

    def sequence(self, items: list[Any], *, first: bool = False, last: bool = False) -> str:
        """At the pattern's `first` or `last` edge, anything may stand unless it is anchored."""
        if first and items[:1] == [_ANCHORS["start"]]:
            items, first = items[1:], False
        if last and items[-1:] == [_ANCHORS["end"]]:
            items, last = items[:-1], False
        if first and not items:
            return self._anything()
        parts = [
            self._item(str(kind), value, first and at == 0, last and at == len(items) - 1)
            for at, (kind, value) in enumerate(items)
        ]
        return self._rules.add(" ".join(parts) or (self._anything() if last else EMPTY))

    def _item(self, kind: str, value: Any, first: bool, last: bool) -> str:
        if kind == "BRANCH":
            return choice(self.sequence(list(one), first=first, last=last) for one in value[1])
        if kind == "SUBPATTERN" and not value[1]:
            return self.sequence(list(value[3]), first=first, last=last)
        if kind in ("MAX_REPEAT", "MIN_REPEAT"):
            least, most, inner = value
            if most > 1 and inner.getwidth()[0] == 0:  # to llama.cpp, that is left recursion
                raise _InexpressibleError
            core = self._rules.repeat(self.sequence(list(inner)), least, most)
        else:
            core = self._character(_ranges(kind, value))
        before, after = (self._anything() if edge else "" for edge in (first, last))
        return f"{before} {core} {after}".strip()

    def _anything(self) -> str:
        return self._rules.repeat(self._character(ANY_CHARACTER), 0, None)

    def _character(self, ranges: Ranges) -> str:
        if expression := self._strings.character(ranges):
            return expression
        raise _InexpressibleError


def _ranges(kind: str, value: Any) -> Ranges:
    match kind:
        case "LITERAL":
            return [(value, value)]
        case "RANGE":
            return [value]
        case "NOT_LITERAL":
            return without(ANY_CHARACTER, [(value, value)])
        case "ANY":
            return without(ANY_CHARACTER, [(10, 10), (13, 13)])
        case "CATEGORY":
            ranges = _CATEGORIES[str(value).rpartition("_")[2]]
            return without(ANY_CHARACTER, ranges) if "_NOT_" in str(value) else ranges
        case "IN":
            members = [(str(kind), item) for kind, item in value]
            listed = [r for member in members if member[0] != "NEGATE" for r in _ranges(*member)]
            others = without(ANY_CHARACTER, listed)
            return others if members[0][0] == "NEGATE" else without(ANY_CHARACTER, others)
    raise _InexpressibleError
