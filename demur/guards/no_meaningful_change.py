"""`no_meaningful_change`: the run rewrites its own edit by a hair, or undoes it, unprompted."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from demur.chat import Edit
from demur.fingerprint import Fingerprinter
from demur.guards.steps import Proposal, encodable
from demur.guards.verdict import Fault

_MEANINGFUL = 0.05
_MAX_COMPARED_CHARS = 16_000
_SECOND_THOUGHTS = 2

_UNCHANGED = "This edit writes what the file already holds."
_RESTORED = "This edit restores what the run has just changed."
_SLIGHT = "This edit rewrites the last one, and differs from it by under 5%."


class _Written(NamedTuple):
    path: str
    before: str | None  # a fingerprint, as are `path` and `after`
    after: str
    text: str | None  # of a whole file: a difference cannot be measured from a fingerprint


class NoMeaningfulChange:
    def __init__(self, fingerprint: Fingerprinter) -> None:
        self._fingerprint = fingerprint
        self._written: deque[_Written] = deque(maxlen=8)  # since something was last learned
        self._trivial = 0

    def learned(self) -> None:
        self._written.clear()
        self._trivial = 0

    def record(self, proposal: Proposal) -> bool:
        """The call has been carried out. Says whether it was such a rewrite."""
        trivial = self.check([proposal]) is not None
        self._trivial = self._trivial + 1 if trivial else 0
        self._written.extend(map(self._reduce, proposal.action.edits[-8:]))
        return trivial

    def check(self, proposals: Sequence[Proposal]) -> Fault | None:
        edits = [edit for proposal in proposals for edit in proposal.action.edits]
        findings = [self._finding(edit) for edit in edits[:16]] if self._written else []
        if not findings or not all(findings):
            return None
        advice = "Nothing was learned in between. Test what is there, or move on."
        # A second thought, or a typo mended, is good work. The same text again cannot be.
        firm = self._trivial >= _SECOND_THOUGHTS or findings[0] == _UNCHANGED
        return Fault("no_meaningful_change", findings[0], advice, firm=firm)

    def _finding(self, edit: Edit) -> str:
        new = self._reduce(edit)
        earlier = [written for written in self._written if written.path == new.path]
        for old in reversed(earlier):
            if edit.before is None and old.before is None:
                if new.after == old.after:
                    return _UNCHANGED if old is earlier[-1] else _RESTORED
                if old is earlier[-1] and old.text and _barely_differ(old.text, edit.after):
                    return _SLIGHT
            elif edit.before and new.before == old.after:
                if new.after == old.before:
                    return _RESTORED
                if _barely_differ(edit.before, edit.after):
                    return _SLIGHT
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
    from rapidfuzz.distance import Indel  # 3 MB that most daemons never need

    return Indel.normalized_distance(one, other, score_cutoff=_MEANINGFUL) < _MEANINGFUL
