"""The length that a request asks for in so many words: "in one word", "a 2,000-word essay"."""

import re
from typing import NamedTuple

_TOKENS = {
    "character": 0.3,
    "token": 1.0,
    "word": 1.35,
    "line": 12.0,
    "sentence": 28.0,
    "bullet": 35.0,
    "stanza": 45.0,
    "paragraph": 110.0,
    "page": 550.0,
}
_ITEM_TOKENS = 50.0
_ITEMS = (
    "point item idea tip example reason way step question suggestion option fact name title "
    "joke thing"
)
_NUMERALS = "one two three four five six seven eight nine ten eleven twelve"
_COUNTS = {word: count for count, word in enumerate(_NUMERALS.split(), 1)}
_COUNTS |= {"a": 1, "single": 1, "couple": 2, "few": 3, "dozen": 12, "fifteen": 15, "twenty": 20}
_COUNTS |= {"thirty": 30, "fifty": 50, "hundred": 100, "thousand": 1000}
_UNITS = _TOKENS | dict.fromkeys(_ITEMS.split(), _ITEM_TOKENS)
_UNIT_WORDS = frozenset(_UNITS) | {f"{unit}s" for unit in _UNITS}
_FRAME_TOKENS = 2  # a full stop, and the end of the turn
_TRUST = 0.85
_ITEM_TRUST = 0.5  # an item may be a word or a page
_CODE = {"function", "code", "script", "program", "python", "regex", "string", "dataset"}

_NUMBER = rf"\d{{1,3}}(?:,\d{{3}})+|\d{{1,6}}k?|{'|'.join(_COUNTS)}"
# Each pattern is tried on the few characters around a unit, never on the whole text.
_COUNT = re.compile(
    rf"(?<![\w.,$])(?:(?P<from>{_NUMBER}) ?(?:-|\u2013|to|or|and) ?)?(?P<to>{_NUMBER})"
    rf"(?: (?P<times>hundred|thousand))?\+?(?: of)?"
    rf"(?P<kind>(?: (?!(?:{_NUMBER}|of|the|in|per|each)\b)[a-z]+){{0,2}})[ -]?$"
)
_ASKS = re.compile(
    r"\b(?:write|give|list|provide|generate|create|suggest|make|draft|compose|name|produce|"
    r"brainstorm|need|want|come up with)(?: me| us| down)?(?: an?| the)?"
    r"(?: about| around| exactly| only| just| top| at least| at most| up to)? \W?$"
)
_LIMITS = re.compile(
    r"\b(?:in|into|with|within|using|use|under|to|about|around|roughly|approximately|exactly|only|"
    r"just|least|most|than|exceed|max|maximum|minimum|limit|length|between)(?: of| an?)?:? \W?$"
)
_ANSWERS = re.compile(
    r"\b(?:answer|reply|respond|explain|summari[sz]e|describe)(?: \w+){0,2} (?:in|with|using)"
    r"(?: only| just| exactly| under| about| at most)?(?: a)? $"
)
_FOR_EACH = re.compile(r"s?(?: long)? (?:each|per|for each|for every|a day)\b")
_OF_EACH = re.compile(r"\b(?:each|every)\b[^.\n]*$")
_GIVEN = re.compile(r"\b(?:the|these|those|this|following|first|last|has|have|contains|up of) $")
_YES_OR_NO = re.compile(
    r"(?:only|just|answer|reply|with|simple) (?:yes or no|yes/no|true or false)"
)
_WANTS_MORE = {"explain", "why", "reason", "reasoning", "justify"}
_IDEOGRAPHS = re.compile(r"(\d{2,5}) ?\u4e2a?\u5b57")


class Stated(NamedTuple):
    tokens: float
    trust: float


def stated_length(text: str, words: frozenset[str]) -> Stated | None:
    """`text` is in lower case, and `words` are its words. The longest length asked for wins."""
    units = {word.removesuffix("s") for word in words & _UNIT_WORDS}
    lengths = [
        Stated(tokens, _ITEM_TRUST if unit not in _TOKENS else _TRUST)
        for unit in units
        for at in _places(text, unit)
        if (tokens := _length_at(text, at, unit, code=bool(words & _CODE)))
    ]
    if "\u5b57" in text:
        lengths += [Stated(int(count), _TRUST) for count in _IDEOGRAPHS.findall(text)]
    if lengths:
        tokens, trust = max(lengths, key=lambda length: (length.trust, length.tokens))
        return Stated(tokens + _FRAME_TOKENS, trust)
    if words & {"yes", "true"} and not words & _WANTS_MORE and _YES_OR_NO.search(text):
        return Stated(1 + _FRAME_TOKENS, _TRUST)
    return None


def _places(text: str, unit: str) -> list[int]:
    """The first and the last: an instruction comes before its material, or after it."""
    places = text.find(f" {unit}"), text.rfind(f" {unit}"), text.find(f"-{unit}")
    return [at + 1 for at in set(places) if at >= 0]


def _length_at(text: str, at: int, unit: str, *, code: bool) -> float | None:
    end = at + len(unit)
    if text[end : end + 2].removeprefix("s")[:1].isalpha() or _FOR_EACH.match(text, end):
        return None
    if not (found := _COUNT.search(text, max(at - 32, 0), at)):
        return None
    count = (_value(found["from"] or found["to"]) + _value(found["to"])) / 2
    count *= _COUNTS.get(found["times"], 1)
    before = text[max(found.start() - 40, 0) : found.start()]
    if _OF_EACH.search(before) or _GIVEN.search(before):
        return None
    if unit not in _TOKENS and count < 2:  # "give one example" is seldom all that is asked
        asked = False
    elif _ANSWERS.search(before):
        asked = True
    elif found["to"] == "a":  # "write a sentence" is a length, and "write a word game" is not
        led = bool(_ASKS.search(before)) or before.endswith(" in ")
        asked = led and unit in ("sentence", "paragraph")
    elif unit == "word" and 50 <= count <= 5000:  # hardly ever anything but an instruction
        asked = not found["kind"]
    elif unit == "character" and count < 50:  # those of a story or a string
        asked = False
    elif code and unit in ("word", "character", "token", "line"):  # what the code works on
        asked = unit == "line" and count >= 20 and bool(_ASKS.search(before))
    elif _ASKS.search(before):
        asked = True
    else:  # pages and things are mostly a part of the question
        asked = unit != "page" and unit in _TOKENS and (not before or bool(_LIMITS.search(before)))
    return count * _UNITS[unit] if asked else None


def _value(number: str) -> int:
    return _COUNTS.get(number) or int(number.replace(",", "").replace("k", "000"))
