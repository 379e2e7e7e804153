"""`no_meaningful_change`: the run rewrites its own edit by a hair, or undoes it, unprompted."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz.distance import Indel

from demur.chat import Edit
from demur.fingerprint import Fingerprinter
from demur.guards.steps import Proposal, encodable
from demur.guards.verdict import Fault

_MEANINGFUL = 0.05
_MAX_COMPARED_CHARS = 16_000


class _Written(NamedTuple):
    path: str
    before: str | None  # a fingerprint, as are `path` and `after`
    after: str
    text: str | None  # of a whole file: a difference cannot be measured from a fingerprint


class NoMeaningfulChange:
    def __init__(self, fingerprint: Fingerprinter) -> None:
        self._fingerprint = fingerprint
        self._written: deque[_Written] = deque(maxlen=8)  # since something was last learned

    def learned(self) -> None:
        self._written.clear()

    def record(self, proposal: Proposal) -> None:
        self._written.extend(map(self._reduce, proposal.action.edits[-8:]))

    def check(self, proposals: Sequence[Proposal]) -> Fault | None:
        edits = [edit for proposal in proposals for edit in proposal.action.edits]
        findings = [self._finding(edit) for edit in edits[:16]] if self._written else []
        if not findings or not all(findings):
            return None
        advice = "Nothing was learned in between. Test what is there, or move on."
        return Fault("no_meaningful_change", findings[0], advice)

    def _finding(self, edit: Edit) -> str:
        new = self._reduce(edit)
        earlier = [written for written in self._written if written.path == new.path]
        for old in reversed(earlier):
            if edit.before is None and old.before is None:
                if new.after == old.after:
                    return "This edit writes what the file has already held."
                if old is earlier[-1] and old.text and _barely_differ(old.text, edit.after):
                    return "This edit rewrites the last one, and differs from it by under 5%."
            elif edit.before and new.before == old.after:
                if new.after == old.before:
                    return "This edit undoes the last one."
                if _barely_differ(edit.before, edit.after):
                    return "This edit rewrites the last one, and differs from it by under 5%."
        return ""

    def _reduce(self, edit: Edit) -> _Written:
        before = None if edit.before is None else self._key(edit.before)
        whole = edit.before is None and len(edit.after) <= _MAX_COMPARED_CHARS
        return _Written(
            self._key(edit.path), before, self._key(edit.after), edit.after if whole else None
        )

    def _key(self, text: str) -> str:
        return self._fingerprint(encodable(text.strip()))


def _barely_differ(one: str, other: str) -> bool:
    if max(len(one), len(other)) > _MAX_COMPARED_CHARS:
        return False
    return Indel.normalized_distance(one, other, score_cutoff=_MEANINGFUL) < _MEANINGFUL
