"""`change_too_large`: the run has changed more lines than a person expects to review."""

from collections import Counter
from collections.abc import Sequence

from demur.chat import Edit
from demur.classifier.action import parts_of
from demur.guards.steps import Proposal
from demur.guards.verdict import Verdict, ask
from demur.recent import Recent


class ChangeSize:
    def __init__(self, limit: int) -> None:
        self._limit = self._allowed = limit
        self._patched = 0
        self._written: Recent[str, int] = Recent(512)  # a file written twice counts once
        self._asked = 0

    def record(self, proposal: Proposal) -> None:
        for edit in proposal.action.edits:
            if edit.before is None:
                self._written[edit.path] = _lines(edit)
            else:
                self._patched += _lines(edit)
        for part in parts_of(proposal.action):
            if part.kind == "delete":
                for path in part.targets:
                    self._written.pop(path, None)

    def retract(self, proposal: Proposal) -> None:
        """The edit was refused."""
        for edit in proposal.action.edits:
            if edit.before is None:
                self._written.pop(edit.path, None)
            else:
                self._patched = max(self._patched - _lines(edit), 0)

    def check(self, proposals: Sequence[Proposal]) -> Verdict | None:
        edits = [edit for proposal in proposals for edit in proposal.action.edits]
        if not edits:
            return None
        written = {**self._written, **{e.path: _lines(e) for e in edits if e.before is None}}
        patched = self._patched + sum(_lines(e) for e in edits if e.before is not None)
        if (total := patched + sum(written.values())) <= self._allowed:
            return None
        self._asked = total
        return ask("change_too_large", f"With this edit the run will have changed {total} lines.")

    def extend(self) -> None:
        """A yes is good for as much again."""
        self._allowed = self._asked + max(self._limit, self._asked)


def _lines(edit: Edit) -> int:
    before, after = Counter((edit.before or "").splitlines()), Counter(edit.after.splitlines())
    return max((before - after).total(), (after - before).total())
