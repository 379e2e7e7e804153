"""What a run is shown of the files that were there before it, which are not its own to lose."""

import re
from collections.abc import Sequence
from zlib import crc32

from msgspec.structs import replace

from demur.chat import Action, Message
from demur.classifier.action import Workspace, parts_of
from demur.classifier.action.places import Site
from demur.classifier.action.workspace import name_of, names_in
from demur.guards.history import preamble
from demur.guards.steps import Proposal, encodable

_FEW = 256  # most runs are one short request, and never need the filter
_BITS = 1 << 19
_MAX_FILES = 2000
_MAX_CHARS = 262_144
_RECEIPT_CHARS = 400

_OVERWROTE = re.compile(
    r"(?i)\boverwr(?:ote|itten)|has been updated|already has that content"
    r"|^(?:\w+:? )?(?:edited|updated|replaced)\b"
)
_MISSING = re.compile(r"(?i)no such file|not found|does not exist|ENOENT")
_STATUS_IN_PART = re.compile(r"(?i)truncated|elided|omitted|fatal:")
# A tracked file in git's long or short status, a diff's header, `--stat` or `--name-only`.
_CHANGED = re.compile(
    r"(?:\s*(?:(?:both )?(?:modified|added|deleted)|new file|renamed|typechange):"
    r"| ?[MADRCUT]{1,2}\s|[12u] [.MADRCUT]{2} |diff --git )(.+)| ?(\S+) +\| +\w.*"
)
_BARE_PATH = re.compile(r"[\w./-]+\.\w+")
_HARNESS_STATUS = re.compile(r"\nStatus:\n((?:.+\n?)*)")


class Sightings:
    """The words that a run has seen, any of which may name a file.

    They are kept in a Bloom filter, so memory is fixed, and a mistake is on the careful side: the
    run's own file is taken for the user's, about once in 4,000 times after 10,000 different words.
    """

    def __init__(self) -> None:
        self._few: set[int] = set()
        self._filter = bytearray()

    def __contains__(self, name: object) -> bool:
        code = crc32(encodable(str(name)).encode())
        return code in self._few or (
            bool(self._filter)
            and all(self._filter[bit >> 3] >> (bit & 7) & 1 for bit in _bits(code))
        )

    def note(self, text: str) -> None:
        self._few.update(map(crc32, map(str.encode, names_in(encodable(text[:_MAX_CHARS])))))
        if len(self._few) > _FEW:
            self._filter = self._filter or bytearray(_BITS // 8)
            for code in self._few:
                for bit in _bits(code):
                    self._filter[bit >> 3] |= 1 << (bit & 7)
            self._few = set()

    def opening(self, workspace: Workspace, messages: Sequence[Message]) -> Workspace:
        """The workspace, given what a harness says before the model's first reply."""
        # Its git status is from when the conversation began, and says nothing of a later task.
        fresh = all(message.role != "assistant" for message in messages)
        for message in preamble(messages):
            self.note(message.content)
            status = _HARNESS_STATUS.search(message.content.partition("gitStatus")[2])
            if status:
                whole = fresh and not _STATUS_IN_PART.search(status[1])
                covered = [Site(workspace).root] if whole else []
                workspace = _with_changes(workspace, _changed(status[1]), covered)
        return workspace

    def after(
        self, workspace: Workspace, proposal: Proposal, output: str, *, failed: bool
    ) -> Workspace:
        """The workspace, given a call's result."""
        action = proposal.action
        parts = parts_of(action)
        if failed and not action.parts:  # a chain that ends in a failing test has made its edits
            if action.kind == "read" and not _MISSING.search(output[:_RECEIPT_CHARS]):
                self.note(" ".join(action.targets))
            return workspace
        for part in parts:
            if _found_it_there(part, output, alone=not action.parts):
                self.note(" ".join(part.targets))
        kinds = [part.kind for part in parts if part.verb != "cd"]
        shows = "read" in kinds
        # Output that follows an edit may name the very file which that edit made.
        first = "edit" not in kinds or set(kinds[kinds.index("edit") :]) == {"edit"}
        if shows and first:
            self.note(output)
            workspace = _after_git(workspace, proposal, output, failed=failed)
        if len(workspace.own_files) + len(workspace.edited_files) < _MAX_FILES:
            workspace = workspace.after(action)
        if workspace.handled:  # the filter holds them in fixed memory
            self.note(" ".join(workspace.handled))
            workspace = replace(workspace, handled=frozenset())
        if shows and not first:
            self.note(output)
            workspace = _after_git(workspace, proposal, output, failed=failed)
        return workspace


def _bits(code: int) -> tuple[int, int, int]:
    return code % _BITS, code >> 13, (code * 0x9E3779B1 >> 32) % _BITS


def _found_it_there(part: Action, output: str, *, alone: bool) -> bool:
    if part.verb == "mkdir":
        return "File exists" in output
    return alone and part.kind == "edit" and bool(_OVERWROTE.search(output[:_RECEIPT_CHARS]))


def _after_git(workspace: Workspace, proposal: Proposal, output: str, *, failed: bool) -> Workspace:
    parts = parts_of(proposal.action)
    verbs = {part.verb.replace("_", " ") for part in parts}
    if any(verb.endswith("git status") for verb in verbs):
        filtered = any(sign in proposal.text for sign in "|>") or len(output) > _MAX_CHARS
        whole = not (failed or filtered or _STATUS_IN_PART.search(output))
        covered = [path for part in parts if part.verb == "git status" for path in part.targets]
        return _with_changes(workspace, _changed(output), covered if whole else [])
    if any("git diff" in verb for verb in verbs):
        # A diff leaves out what is staged, so it can show a file to be changed but never clean.
        return _with_changes(workspace, _changed(output, bare="--name-only" in proposal.text), [])
    return workspace


def _changed(output: str, *, bare: bool = False) -> set[str]:
    lines = output[:_MAX_CHARS].replace("<output>", "\n").splitlines()
    if headers := [line for line in lines if line.startswith("diff --git ")]:
        # The lines of a patch may look like anything.
        lines = lines[: lines.index(headers[0])] + headers
    paths = [found[1] or found[2] for line in lines if (found := _CHANGED.fullmatch(line[:1000]))]
    paths += [line for line in lines if bare and _BARE_PATH.fullmatch(line[:300])]
    return {name_of(path.partition(" (")[0]) for path in paths}


def _with_changes(workspace: Workspace, changed: set[str], covered: Sequence[str]) -> Workspace:
    """Git shows these files to hold uncommitted changes, and no others under `covered`."""
    if len(changed) + len(workspace.uncommitted) > _MAX_FILES:
        some = frozenset(sorted(changed.union(workspace.uncommitted))[:_MAX_FILES])
        return replace(workspace, committed=frozenset(), uncommitted=some)
    site = Site(workspace)
    edited = {path: name_of(path) for path in workspace.edited_files}
    if not workspace.uncommitted and changed.issubset(edited.values()):
        changed = set()  # the run's own edits account for all of it
    # Where someone else has been at work, a file that was not seen clean may hold their work too.
    ours = {name for path, name in edited.items() if name in changed and site.was_clean(path)}
    return workspace.adding(committed=set(covered), uncommitted=changed - ours)
