"""What is known about where an action takes place, and what the run has done there."""

import posixpath
import re
from collections.abc import Collection, Container, Iterator

from msgspec import Struct
from msgspec.structs import replace

from demur.chat import Action, Edit
from demur.classifier.action.effects import parts_of
from demur.classifier.action.programs import Programs

_MAX_SCRIPT = 32_768
_REVERTS = ("git checkout", "git restore")
_MOVES = ("mv", "git mv", "move_file")
_THROWAWAY = re.compile(
    r"^(test_?(?!s?$|data|ing)[^/]+|example\.\w+)$|_test$"
    r"|(^|[_.-])(te?mp|scratch|repro(duc\w*)?|debug|dummy|bak|orig)([_.-]|\d*$)"
)
_REPRODUCTION = re.compile(r"(.*/)?repro(duc|_)\w*(?=/)")
_SOURCE = (".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".go", ".rs")
_NAMED_FILE = re.compile(
    r"""((?:savefig|\.save|\.to_\w+|writeto)\()?['"]([\w./-]{4,200})['"]|mkdir (?:-p )?([\w.-]+)"""
)
_SEPARATORS = str.maketrans(dict.fromkeys("/\\:;,!?\"'`()<>[]{}*|=@", " "))


class Workspace(Struct, frozen=True):
    cwd: str | None = None  # the working folder: writing outside it is high
    home: str | None = None  # what `~` stands for
    own_files: Collection[str] = frozenset()  # the run made these, so it may delete them
    protected: Collection[str] = ()  # demur's own folders
    programs: Programs = Programs()
    edited_files: Collection[str] = frozenset()  # the run changed these
    # Files are known by `name_of` from here on: a listing seldom says which folder it is of.
    handled: Collection[str] = frozenset()  # the run read these, or changed them in place
    seen: Container[str] = frozenset()  # the task or a result named these
    committed: Collection[str] = frozenset()  # paths with no uncommitted work under them, but for:
    uncommitted: Collection[str] = frozenset()  # these, which git has shown to hold some

    def after(self, action: Action) -> "Workspace":
        """This workspace once the action has been carried out. An unchanged one is `self`."""
        workspace = self
        for part in parts_of(action):
            if part.kind == "edit":
                workspace = workspace._after_edit(part)
            elif part.kind == "read":
                workspace = workspace.adding(handled=set(map(name_of, part.targets)))
            elif part.verb in _REVERTS:
                # Whatever was uncommitted has gone, so to revert again loses only the run's work.
                workspace = workspace.adding(committed=set(part.targets))
        return workspace

    def adding(self, **members: set[str]) -> "Workspace":
        grown = {
            field: frozenset(new.union(getattr(self, field)))
            for field, new in members.items()
            if not new.issubset(getattr(self, field))
        }
        return replace(self, **grown) if grown else self

    def _after_edit(self, part: Action) -> "Workspace":
        own, edited = set(_created(part)), set(_changed(part))
        for script in filter(_is_script, part.edits):
            # What a script does when it runs is not seen, but it names the files that it works on.
            writes = "write" in script.after or "sed -i" in script.after
            for saved, quoted, folder in _NAMED_FILE.findall(script.after):
                name = quoted or folder
                path = posixpath.normpath(posixpath.join(posixpath.dirname(script.path), name))
                made = saved or _is_throwaway(name)
                if made and "/" not in name and not name.endswith(_SOURCE):
                    own.add(path)
                elif writes and "." in posixpath.basename(name):
                    edited.add(path)
        own = {path for path in own if not self._was_there(name_of(path))}
        handled = {name_of(path) for path in part.targets if path not in own}
        workspace = self.adding(own_files=own, edited_files=edited, handled=handled)
        return workspace._after_move(part.targets) if part.verb in _MOVES else workspace

    def _was_there(self, name: str) -> bool:
        return name in self.handled or name in self.seen

    def _after_move(self, paths: tuple[str, ...]) -> "Workspace":
        """What has taken in the only copy of someone's file is no longer the run's to delete."""
        holders = [{mine for mine in self.own_files if inside(path, mine)} for path in paths]
        if all(holders):
            return self
        return replace(self, own_files=frozenset(self.own_files).difference(*holders))


def names_in(text: str) -> list[str]:
    """Every word of a text that could be the name of a file or folder."""
    return f"{text} ".translate(_SEPARATORS).replace(". ", " ").replace(".\n", " ").split()


def name_of(path: str) -> str:
    """The word by which `names_in` would give this path away."""
    return "".join(names_in(path)[-1:])


def inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _created(part: Action) -> Iterator[str]:
    """The paths whose whole content comes from this edit, whether or not they were there before."""
    yield from (edit.path for edit in part.edits if edit.before is None)
    if part.verb in ("write", "mkdir"):
        yield from part.targets
    elif part.verb in ("mkdir -p", "touch", "cp", "append"):
        # These succeed on what is already there, so only a throwaway name shows it to be new.
        for path in part.targets:
            if _is_throwaway(path):
                yield path
            if part.verb == "mkdir -p" and (folder := _REPRODUCTION.match(path)):
                yield folder[0]


def _is_throwaway(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return bool(name and (folder in ("/tmp", "/var/tmp") or _THROWAWAY.search(name)))


def _changed(part: Action) -> Iterator[str]:
    return (path for path in part.targets if "." in posixpath.basename(path)[1:])


def _is_script(edit: Edit) -> bool:
    return edit.before is None and edit.path.endswith(_SOURCE) and len(edit.after) < _MAX_SCRIPT
