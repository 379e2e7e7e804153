"""What the agent can do. Each tool is a method, and its signature is what the model is shown."""

import difflib
import inspect
import itertools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import msgspec

from demur.agent.files import ToolError, edited, inside, read_text, rewritten, write_atomically
from demur.agent.journal import Change, Journal
from demur.agent.search import search_files
from demur.agent.shell import Ran, Shell
from demur.arguments import decode
from demur.footprint import Footprint

_READING = ("read_file", "search", "ask_user")
_CHANGING = ("edit_file", "write_file", "shell")
_PAGE_CHARS = 8000


class Person(Protocol):
    def show(self, text: str) -> None: ...

    def ask(self, question: str) -> str:
        """Raises if there is nobody to answer."""


class Toolbox:
    def __init__(self, folder: Path, journal: Journal, person: Person, *, read_only: bool) -> None:
        self.changes: list[str] = []  # what has been done, for the closing report
        self.in_flight: str | None = None  # a command that has begun and not ended
        self.ended: list[str] = []  # commands whose background jobs `close` had to end
        self.footprint = Footprint()
        self._shell = Shell(folder, self.footprint)
        self._folder = folder
        self._journal = journal
        self._person = person
        names = _READING if read_only else _READING + _CHANGING
        self._tools: dict[str, Callable[..., str]] = {name: getattr(self, name) for name in names}

    def definitions(self) -> list[dict[str, Any]]:
        definitions = []
        for name, tool in self._tools.items():
            schema = msgspec.json.schema(_arguments_of(tool))["$defs"]["Arguments"]
            del schema["title"]
            function = {"name": name, "description": inspect.getdoc(tool), "parameters": schema}
            definitions.append({"type": "function", "function": function})
        return definitions

    def call(self, name: str, arguments: str) -> str:
        if (tool := self._tools.get(name)) is None:
            return f"Error: there is no tool {name!r} in this run. Use {', '.join(self._tools)}."
        try:
            given = msgspec.convert(decode(arguments), _arguments_of(tool))
            return tool(*msgspec.structs.astuple(given))
        except (ToolError, OSError, ValueError, re.error, msgspec.DecodeError) as error:
            return f"Error: {error}"

    def check(self, command: str) -> Ran:
        """Run the person's own command, which is no step of the agent's."""
        return self._shell.run(command, keep_background=False)

    def close(self) -> None:
        self.ended += self._shell.close()

    def read_file(self, path: str, first_line: int = 1) -> str:
        """Read a file, or list a folder."""
        self._person.show(f"read {path}")
        if (place := inside(self._folder, path)).is_dir():
            lines = [f"{p.name}{'/' * p.is_dir()}\n" for p in sorted(place.iterdir())]
        else:
            lines = read_text(place).splitlines(keepends=True)
        start = max(first_line - 1, 0)
        sizes = itertools.accumulate(map(len, lines[start:]))
        end = start + max(sum(size <= _PAGE_CHARS for size in sizes), 1)
        page = "".join(lines[start:end])
        if len(page) > _PAGE_CHARS:
            page = f"{page[:_PAGE_CHARS]}\n[the rest of this long line is left out]\n"
        more = f"[{len(lines) - end} more lines: read on with first_line={end + 1}]"
        return page + more if end < len(lines) else page or "(empty)"

    def search(self, pattern: str, path: str = ".") -> str:
        """Find the lines that match a regular expression, in a file or below a folder."""
        self._person.show(f"search {pattern} in {path}")
        return search_files(pattern, self._folder, inside(self._folder, path))

    def edit_file(self, path: str, old_string: str, new_string: str) -> str:
        """Replace a text that occurs exactly once in a file."""
        before = read_text(place := inside(self._folder, path))
        return self._change(place, before, edited(before, old_string, new_string))

    def write_file(self, path: str, content: str) -> str:
        """Create a file, or replace all of one."""
        place = inside(self._folder, path)
        before = read_text(place) if place.exists() else None
        return self._change(place, before, rewritten(before or "", content))

    def shell(self, command: str) -> str:
        """Run a bash command in the working folder. Change files with the other tools."""
        self._person.show(f"$ {command}")
        self.in_flight = command
        with self._journal.following():
            ran = self._shell.run(command, keep_background=True)
        self.in_flight = None
        ending = "timed out, perhaps half done" if ran.code is None else f"exit code {ran.code}"
        self.changes.append(f"ran `{command}` ({ending})")
        return str(ran)

    def ask_user(self, question: str) -> str:
        """Ask the user, when you cannot go on without their answer."""
        return self._person.ask(question)

    def _change(self, place: Path, before: str | None, after: str) -> str:
        name = str(place.relative_to(self._folder))
        if before == after:
            return f"{name} already has that content."
        if place.exists() and not os.access(place, os.W_OK):
            raise ToolError(f"{name} is read-only.")
        self._journal.add(Change(str(place), before, after))
        write_atomically(place, after)
        self.footprint.wrote[str(place)] = place.stat().st_mtime_ns
        self.changes.append(done := f"{'created' if before is None else 'edited'} {name}")
        sides = (before or "").splitlines(), after.splitlines()
        self._person.show("\n".join(difflib.unified_diff(*sides, name, name, lineterm="")))
        return f"Done: {done}."


def _arguments_of(tool: Callable[..., str]) -> Any:
    fields: list[Any] = [
        (p.name, p.annotation) if p.default is p.empty else (p.name, p.annotation, p.default)
        for p in inspect.signature(tool).parameters.values()
    ]
    return msgspec.defstruct("Arguments", fields)
