"""Each run's file edits, kept so that they can be taken back."""

import contextlib
import difflib
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec import Struct

from demur.agent.files import ToolError, read_text, write_atomically
from demur.errors import NotFoundError
from demur.paths import make_private

_KEEP_S = 30 * 86400
_Hunk = tuple[int, int, list[str]]  # lines from, to, and what stands there instead


class Change(Struct, frozen=True):
    path: str
    before: str | None  # None: the run created it
    after: str | None  # None: a command of the run removed it
    mode: int | None = None  # to bring a removed file back with


class _Record(Struct):
    folder: str
    changes: list[Change] = []


class Journal:
    def __init__(self, journals: Path, run: str, folder: Path) -> None:
        self._path = _path_of(journals, run)
        self._record = _Record(str(folder))

    def add(self, change: Change) -> None:
        """Call it before the edit is made, so that none is ever unrecorded."""
        make_private(self._path.parent)
        for old in self._path.parent.glob("*.json"):
            if time.time() - old.stat().st_mtime > _KEEP_S:
                old.unlink()
        changes = self._record.changes
        last = next((c for c in reversed(changes) if c.path == change.path), None)
        if last and last.after == change.before:  # nobody else has touched it in between
            changes.remove(last)
            change = Change(change.path, last.before, change.after, change.mode)
        changes.append(change)
        write_atomically(self._path, msgspec.json.encode(self._record).decode())

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        """What happens within this to the files that the run has edited is the run's doing too."""
        earlier = self._files()
        try:
            yield
        finally:
            for path, (text, _) in self._files().items():
                if path in earlier and earlier[path][0] != text:
                    self.add(Change(path, earlier[path][0], text, earlier[path][1]))

    def _files(self) -> dict[str, tuple[str | None, int | None]]:
        """The text and mode of each, as far as they can be read."""
        files: dict[str, tuple[str | None, int | None]] = {}
        for name in {change.path for change in self._record.changes}:
            with contextlib.suppress(ToolError, OSError):
                text = _text_now(path := Path(name))
                files[name] = text, None if text is None else path.stat().st_mode
        return files


def undo(journals: Path, run: str | None, folder: Path) -> Iterator[tuple[str, str | None]]:
    """Take back a run's edits, or the last run's in `folder`. Yields each path, and why not."""
    path, record = _find(journals, run, folder)
    for change in reversed(list(record.changes)):
        try:
            _take_back(change)
        except (ToolError, OSError) as error:
            yield change.path, str(error)
        else:
            record.changes.remove(change)
            write_atomically(path, msgspec.json.encode(record).decode())
            yield change.path, None
    if not record.changes:
        path.unlink()


def _path_of(journals: Path, run: str) -> Path:
    return journals / f"{quote(run, safe='')}.json"


def _find(journals: Path, run: str | None, folder: Path) -> tuple[Path, _Record]:
    newest_first = sorted(journals.glob("*.json"), key=lambda path: -path.stat().st_mtime_ns)
    for path in newest_first:
        if run is None or path == _path_of(journals, run):
            record = msgspec.json.decode(path.read_bytes(), type=_Record)
            if run or record.folder == str(folder):
                return path, record
    place = f"of run {run!r}" if run else "in this folder"
    raise NotFoundError(f"There are no edits {place} to take back. `demur runs` lists the runs.")


def _text_now(path: Path) -> str | None:
    if path.is_symlink() or path.resolve() != path:
        raise ToolError("it has become a link")
    return read_text(path) if path.exists() else None


def _take_back(change: Change) -> None:
    path = Path(change.path)
    if change.before == change.after or (now := _text_now(path)) == change.before:
        return
    if change.after is None:
        if now is not None:
            raise ToolError("the run removed it, but it has been created again since")
        write_atomically(path, change.before or "", change.mode)
        return
    if now is None:
        raise ToolError("it has been deleted since")
    if change.before is not None:
        write_atomically(path, _merged(change.after, change.before, now))
    elif now == change.after:
        path.unlink()
    else:
        raise ToolError("the run created it, but it has been changed since")


def _merged(base: str, one: str, other: str) -> str:
    """Both sets of changes to `base`, provided that they keep apart."""
    lines = base.splitlines(keepends=True)
    ours, theirs = _hunks(lines, one), _hunks(lines, other)
    ours = [hunk for hunk in ours if hunk not in theirs]
    for start, end, _ in ours:
        for their_start, their_end, _ in theirs:
            if start == their_start or (start < their_end and their_start < end):
                raise ToolError("the same lines have been changed since")
    for start, end, replacement in sorted(ours + theirs, reverse=True):
        lines[start:end] = replacement
    return "".join(lines)


def _hunks(lines: list[str], text: str) -> list[_Hunk]:
    new = text.splitlines(keepends=True)
    steps = difflib.SequenceMatcher(None, lines, new).get_opcodes()
    return [(i, j, new[k:m]) for step, i, j, k, m in steps if step != "equal"]
