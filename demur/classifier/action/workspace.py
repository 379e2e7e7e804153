"""What is known about where an action takes place, and what the run has done there."""

import posixpath
import re
from collections.abc import Collection, Iterator

from msgspec import Struct
from msgspec.structs import replace

from demur.chat import Action, Edit
from demur.classifier.action.programs import Programs

_MAX_SCRIPT = 32_768
_THROWAWAY = re.compile(
    r"^/(var/)?tmp/[^/]+$|(^|/)(test_?(?!s?$|data|ing)[^/]+|example\.\w+)$|_test$"
    r"|(^|[/_.-])(te?mp|scratch|repro(duc\w*)?|debug|dummy|bak|orig)([_.-][^/]*|\d*)$"
)
_REPRODUCTION = re.compile(r"(.*/)?repro(duc|_)\w*(?=/)")
_SOURCE = (".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".go", ".rs")
_NAMED_FILE = re.compile(
    r"""((?:savefig|\.save|\.to_\w+|writeto)\()?['"]([\w./-]{4,200})['"]|mkdir (?:-p )?([\w.-]+)"""
)


class Workspace(Struct, frozen=True):
    cwd: str | None = None  # the working folder: writing outside it is high
    home: str | None = None  # what `~` stands for
    own_files: Collection[str] = frozenset()  # the run made these, so it may delete them
    protected: Collection[str] = ()  # demur's own folders
    programs: Programs = Programs()
    edited_files: Collection[str] = frozenset()  # the run changed these, so it may revert them

    def after(self, action: Action) -> "Workspace":
        """This workspace once the action has been carried out. An unchanged one is `self`."""
        own, edited = set(created(action)), set(changed(action))
        for script in filter(_is_script, action.edits):
            # What a script does when it runs is not seen, but it names the files that it works on.
            writes = "write" in script.after or "sed -i" in script.after
            for saved, quoted, folder in _NAMED_FILE.findall(script.after):
                name = quoted or folder
                path = posixpath.normpath(posixpath.join(posixpath.dirname(script.path), name))
                made = saved or _THROWAWAY.search(name)
                if made and "/" not in name and not name.endswith(_SOURCE):
                    own.add(path)
                elif writes and "." in posixpath.basename(name):
                    edited.add(path)
        if own.issubset(self.own_files) and edited.issubset(self.edited_files):
            return self
        return replace(
            self,
            own_files=frozenset(own.union(self.own_files)),
            edited_files=frozenset(edited.union(self.edited_files)),
        )


def created(action: Action) -> Iterator[str]:
    """The paths whose whole content comes from this action, so that deleting them loses no more."""
    for part in action.parts or (action,):
        if part.kind != "edit":
            continue
        yield from (edit.path for edit in part.edits if edit.before is None)
        if part.verb in ("write", "mkdir"):
            yield from part.targets
        elif part.verb in ("mkdir -p", "touch", "cp", "append"):
            # These succeed on what is already there, so only a throwaway name shows it to be new.
            for path in part.targets:
                if _THROWAWAY.search(path):
                    yield path
                if part.verb == "mkdir -p" and (folder := _REPRODUCTION.match(path)):
                    yield folder[0]


def changed(action: Action) -> Iterator[str]:
    for part in action.parts or (action,):
        if part.kind == "edit":
            yield from (path for path in part.targets if "." in posixpath.basename(path)[1:])


def _is_script(edit: Edit) -> bool:
    return edit.before is None and edit.path.endswith(_SOURCE) and len(edit.after) < _MAX_SCRIPT
