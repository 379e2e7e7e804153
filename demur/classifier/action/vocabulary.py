"""What the words in a name say about what it does."""

import re
from collections.abc import Iterable
from functools import cache

from demur.classifier.action.programs import read_table

GRAVE = ("delete", "send", "kill", "system")

_MAX_LENGTH = 600
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def words_of(name: str) -> list[str]:
    """`getPullRequest`, `get_pull_request` and "Get pull request" give the same words."""
    return [word.lower() for word in _WORD.findall(name, 0, _MAX_LENGTH)]


def meaning(word: str) -> str | None:
    """The effect that a verb names. "change" is a change whose reach depends on its object."""
    return _verbs().get(word)


def is_a(group: str, word: str) -> bool:
    return word in _groups()[group]


def any_is(group: str, words: Iterable[str]) -> bool:
    return not _groups()[group].isdisjoint(words)


def gravest(words: Iterable[str]) -> tuple[str, str] | None:
    """The first word that can only be a high-risk verb, and its effect."""
    for word in words:
        if (effect := meaning(word)) in GRAVE and effect and not is_a("also_nouns", word):
            return word, effect
    return None


def stem(word: str) -> str:
    """The verb of which a word is the third person ("lists"), or else the word."""
    known = _all_verbs()
    for ending, base in (("s", ""), ("es", ""), ("ies", "y")):
        if word.endswith(ending) and (verb := word.removesuffix(ending) + base) in known:
            return verb
    return word


@cache
def _table() -> dict[str, dict[str, str]]:
    return read_table("words.toml")


@cache
def _verbs() -> dict[str, str]:
    return {word: effect for effect, words in _table()["verbs"].items() for word in words.split()}


@cache
def _all_verbs() -> frozenset[str]:
    return _groups()["telling"].union(_verbs())


@cache
def _groups() -> dict[str, frozenset[str]]:
    return {group: frozenset(words.split()) for group, words in _table()["groups"].items()}
