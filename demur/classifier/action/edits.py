"""The text before and after, from a patch, search-and-replace blocks or a sed script."""

import re
from typing import NamedTuple

from demur.chat import Edit

_MAX_PATCH_LINES = 8000

_ENVELOPE = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): *(.+)")
_SEARCH = re.compile(r"^[<-]{7} SEARCH\n", re.MULTILINE)
_DIVIDER = re.compile(r"^={7}\n", re.MULTILINE)
_REPLACE = re.compile(r"^[>+]{7} REPLACE", re.MULTILINE)
_ADDRESS = r"(?:\d+(?:~\d+)?|\$|[+~]\d+|/(?:[^/\\\n]|\\.)*+/I?|\\([|#,@])[^\n]*?\{})"
_SED_COMMAND = re.compile(
    rf"[\s;{{}}]*+(?P<address>{_ADDRESS.format(2)}(?:\s*,\s*{_ADDRESS.format(3)})?)?"
    r"\s*+!?\s*+(?P<name>.?)",
    re.DOTALL,
)
_SED_PAIR = re.compile(r"(.)((?:\\.|(?!\1)[^\\])*+)\1((?:\\.|(?!\1)[^\\])*+)\1(\w*)", re.DOTALL)
_SED_TEXT = re.compile(r"(?:[^\\\n]|\\.)*+", re.DOTALL)
_SED_ARGUMENT = re.compile(r"[^;\n}]*+")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


class Patch(NamedTuple):
    written: list[str]
    deleted: list[str]
    edits: list[Edit]


class SedScript(NamedTuple):
    changes: list[tuple[str, str]]  # before and after; lines picked by address show only that
    written: list[str]  # by `w`
    opaque: bool  # it runs commands, or could not be followed


def read_patch(text: str) -> Patch | None:
    """A unified diff or an `apply_patch` envelope, one edit a hunk. None if it is too long."""
    lines = text.split("\n", _MAX_PATCH_LINES)
    if len(lines) > _MAX_PATCH_LINES:
        return None
    patch = Patch([], [], [])
    path, whole = "", False
    before: list[str] = []
    after: list[str] = []

    def end_hunk() -> None:
        if path and before != after:
            patch.edits.append(Edit(path, None if whole else "".join(before), "".join(after)))
        before.clear()
        after.clear()

    numbered = enumerate(lines)
    for at, line in numbered:
        mark = line[:1]
        if mark == "*" and (header := _ENVELOPE.match(line)):
            end_hunk()
            path, whole = header[2].strip(), header[1] == "Add File"
            (patch.deleted if header[1] == "Delete File" else patch.written).append(path)
        elif line.startswith("--- ") and "".join(lines[at + 1 : at + 2]).startswith("+++ "):
            end_hunk()
            old, new = _diff_path(line), _diff_path(next(numbered)[1])
            path, whole = old if new == "/dev/null" else new, old == "/dev/null"
            (patch.deleted if new == "/dev/null" else patch.written).append(path)
        elif mark == "@":
            end_hunk()
        elif mark in (" ", "-", "+"):
            if mark != "+":
                before.append(line[1:] + "\n")
            if mark != "-":
                after.append(line[1:] + "\n")
    end_hunk()
    return patch


def read_replacements(text: str) -> list[tuple[str, str]]:
    pairs, at = [], 0
    while (
        (start := _SEARCH.search(text, at))
        and (middle := _DIVIDER.search(text, start.end()))
        and (end := _REPLACE.search(text, middle.end()))
    ):
        pairs.append((text[start.end() : middle.start()], text[middle.end() : end.start()]))
        at = end.end()
    return pairs


def read_sed(script: str) -> SedScript:
    changes: list[tuple[str, str]] = []
    written: list[str] = []
    opaque, at = False, 0
    while (command := _SED_COMMAND.match(script, at)) and (name := command["name"]):
        address, at = command["address"] or "", command.end()
        if name in "sy":
            if not (pair := _SED_PAIR.match(script, at)):
                return SedScript(changes, written, opaque=True)
            changes.append((unescape(pair[2]), unescape(pair[3])))
            opaque |= "e" in pair[4]
            at = pair.end() - pair[4].endswith("w")  # `w` is read next, as a command
        elif name in "aicrRwWe#":
            text = _take(_SED_TEXT, script, at)
            at += len(text)
            if name in "aic":
                text = unescape(text.lstrip(" ").removeprefix("\\\n").removeprefix("\\"))
                changes.append((address if name == "c" else "", text + "\n"))
            elif name in "wW":
                written.append(text.strip())
            opaque |= name == "e"
        elif name in "dD":
            changes.append((address, ""))
        elif name in "btT:qQl":
            at += len(_take(_SED_ARGUMENT, script, at))
        elif name not in "{}=gGhHnNpPxzF":
            return SedScript(changes, written, opaque=True)
    return SedScript(changes, written, opaque)


def _take(pattern: re.Pattern[str], script: str, at: int) -> str:
    found = pattern.match(script, at)
    return found[0] if found else ""


def unescape(text: str) -> str:
    return _ESCAPE.sub(lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), text)


def _diff_path(line: str) -> str:
    path = line[4:].partition("\t")[0].strip().strip('"')
    return path[2:] if path.startswith(("a/", "b/")) else path
