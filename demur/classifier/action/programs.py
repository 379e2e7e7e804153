"""The table of what programs do: the shipped rules, and the user's in front of them."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from demur.classifier.action.command import Arguments
from demur.classifier.action.effects import EFFECTS, RANK
from demur.errors import ConfigError

# Keys whose verdict depends on the arguments, with the risk that settles a tie between rules.
_BY_ARGUMENTS = {
    "local": 1,  # the subcommand's verb says what it does
    "service": 2,  # the same, but any change is beyond this machine
    "script": 1,  # the operands name a project's own scripts or targets
    "wrapper": 1,  # what follows is a command
    "remote": 2,  # what follows is a command for another machine
    "copy": 1,  # writes to the last operand
    "remove": 2,  # deletes the operands
}
_RANKS = {key: RANK[effect.risk] for key, effect in EFFECTS.items()} | _BY_ARGUMENTS
del _RANKS["unparsed"]
_KEYS = (*_RANKS, "options", "outputs")

_WRAPPED = re.compile(r"\|\n\s*")

_Index = dict[str, list[tuple[str, str]]]  # a program to its keys and the rest of their patterns


class Rule(NamedTuple):
    key: str
    words: tuple[tuple[str, ...], ...]  # the choices for each leading operand
    options: tuple[tuple[str, ...], ...]  # one of each group must be given
    closed: bool  # no operand may follow

    def matches(self, arguments: Arguments) -> bool:
        spare = len(arguments.operands) - len(self.words)
        if spare < 0 or (spare and self.closed):
            return False
        for choices, operand in zip(self.words, arguments.operands, strict=False):
            if operand not in choices and not any(
                "*" in choice and fnmatchcase(operand, choice) for choice in choices
            ):
                return False
        return all(arguments.has(*group) for group in self.options)

    def verb(self, program: str, arguments: Arguments) -> str:
        pairs = zip(self.words, arguments.operands, strict=False)
        words = [operand for choices, operand in pairs if choices != ("*",)]
        options = [next(filter(arguments.has, group)) for group in self.options]
        return " ".join([program, *words, *options])


class Program(NamedTuple):
    rules: tuple[Rule, ...]  # the first that matches decides
    valued: frozenset[str]  # options that take a value
    outputs: tuple[str, ...]  # options whose value is a file to write

    def wraps(self) -> bool:
        """Whether its first operand starts a command, whose options are then not its own."""
        return any(rule.key == "wrapper" and not rule.words for rule in self.rules)

    def rule_for(self, arguments: Arguments) -> Rule | None:
        return next((rule for rule in self.rules if rule.matches(arguments)), None)


class Programs:
    """`Programs()` is the shipped table. Its format is in docs/actions.md."""

    def __init__(self) -> None:
        self._users: _Index = {}
        self._compiled: dict[str, tuple[Program, Program]] = {}

    def extended(self, text: str | bytes, source: str = "programs.toml") -> "Programs":
        """This table with the rules of a user's file, which win. `source` names it in errors."""
        try:
            text = text.decode("utf-8-sig") if isinstance(text, bytes) else text
            table = tomllib.loads(text.removeprefix("\ufeff"))
        except UnicodeDecodeError as error:
            raise ConfigError(f"{source} is not UTF-8 text. Save it as UTF-8.") from error
        except tomllib.TOMLDecodeError as error:
            raise ConfigError(
                f'{source} is not valid TOML: {error}. A rule looks like read = ["mytool status"].'
            ) from error
        extended = Programs()
        extended._users = _index(table, source)
        for name, entries in self._users.items():
            extended._users.setdefault(name, []).extend(entries)
        return extended

    def lookup(self, name: str) -> tuple[Program, Program] | None:
        """The user's rules for a program and the shipped ones, or None if neither knows it."""
        if name not in self._compiled:
            users, shipped = self._users.get(name, []), _shipped().get(name, [])
            if not users and not shipped:
                return None
            both = users + shipped
            self._compiled[name] = _compile(users, both), _compile(shipped, both)
        return self._compiled[name]


def read_table(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "tables" / name).read_text(encoding="utf-8"))


@cache
def _shipped() -> _Index:
    return _index(read_table("programs.toml"), "demur's table of programs")


def _index(table: Mapping[str, Any], source: str) -> _Index:
    index: _Index = {}
    for key, pattern in _patterns(table, source):
        # A long list of choices may be wrapped after any bar.
        words = " ".join(_WRAPPED.sub("|", pattern).split())
        names, _, rest = words.partition(" ")
        if not names or names[0] == "-" or "*" in names or "| " in words or " |" in words:
            raise ConfigError(
                f"{source}: {pattern!r} under `{key}` is not a rule. Start with a program's name, "
                'and put no spaces around a bar, as in "mytool status|list".'
            )
        for name in names.split("|"):
            index.setdefault(name.rpartition("/")[2], []).append((key, rest))
    return index


def _patterns(table: Mapping[str, Any], source: str) -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):  # a heading, which only groups rules
            yield from _patterns(value, source)
        elif key not in _KEYS:
            raise ConfigError(f"{source}: `{key}` is not an effect. Use one of {', '.join(_KEYS)}.")
        elif isinstance(value, list) and all(isinstance(item, str) for item in value):
            yield from ((key, item) for item in value)
        else:
            raise ConfigError(
                f'{source}: `{key}` must be a list of strings, as in {key} = ["mytool status"].'
            )


def _compile(entries: list[tuple[str, str]], both: list[tuple[str, str]]) -> Program:
    def listed(wanted: str) -> list[str]:
        return [o for key, rest in both if key == wanted for o in rest.replace("|", " ").split()]

    rules = [_rule(key, rest) for key, rest in entries if key in _RANKS]
    rules.sort(key=_precedence, reverse=True)
    outputs = tuple(listed("outputs"))
    return Program(tuple(rules), frozenset([*listed("options"), *outputs]), outputs)


def _rule(key: str, pattern: str) -> Rule:
    groups = [tuple(word.split("|")) for word in pattern.split() if word != "$"]
    return Rule(
        key,
        words=tuple(group for group in groups if not group[0].startswith("-")),
        options=tuple(group for group in groups if group[0].startswith("-")),
        closed="$" in pattern.split(),
    )


def _precedence(rule: Rule) -> tuple[int, bool, bool, int]:
    """The longest pattern first, then the one that says most, then the riskiest."""
    length = len(rule.words) + len(rule.options)
    return length, bool(rule.options), rule.closed, _RANKS[rule.key]
