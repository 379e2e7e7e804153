"""`cooldown`: the same lines, or the same high-risk target, again with nothing learned."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from demur.fingerprint import Fingerprinter
from demur.guards.sketch import likeness
from demur.guards.steps import Outcome, Proposal, encodable
from demur.guards.verdict import Fault
from demur.recent import Recent

_REWORDED = 0.75
_MAX_EDITS = 16


class _Touch(NamedTuple):
    outcome: Outcome
    at: float
    fruitful: bool  # doing it again gave another answer, as turning a page does
    varied: bool  # it has been sent different things, as in a batch


class Cooldown:
    def __init__(self, seconds: float, fingerprint: Fingerprinter) -> None:
        self._seconds = seconds
        self._fingerprint = fingerprint
        self._touched: Recent[str, _Touch] = Recent(64)

    def learned(self) -> None:
        self._touched.clear()

    def record(self, proposal: Proposal, outcome: Outcome, now: float) -> None:
        """The call has been carried out."""
        if outcome.call.risk != "high":  # there is something new to push or send
            for place in [p for p, t in self._touched.items() if t.outcome.call.risk == "high"]:
                del self._touched[place]
        for place in self._places(proposal, done=True):
            last = self._touched.get(place)
            fruitful = last is not None and last.outcome.key != outcome.key
            varied = last is not None and last.outcome.call.key != outcome.call.key
            self._touched[place] = _Touch(outcome, now, fruitful, varied)

    def check(self, proposals: Sequence[Proposal], now: float) -> Fault | None:
        for proposal in proposals:
            call = proposal.call
            for place in self._places(proposal, done=False):
                last = self._touched.get(place)
                if last is None or now - last.at >= self._seconds or call.waits:
                    continue
                if call.risk != "high":
                    finding = f"`{call.name}` changes the lines that were changed a moment ago."
                    advice = "Look at the file or run a test before changing them again."
                    return Fault("cooldown", finding, advice, firm=False)
                same = call.key == last.outcome.call.key
                reworded = likeness(call.words, last.outcome.call.words) >= _REWORDED
                if not last.fruitful and (same or (reworded and not last.varied)):
                    finding = f"`{call.name}` was carried out on the same target a moment ago."
                    advice = "It did not fail. Check its effect instead of doing it again."
                    return Fault("cooldown", finding, advice, firm=same and last.outcome.confirmed)
        return None

    def _places(self, proposal: Proposal, *, done: bool) -> Iterator[str]:
        action = proposal.action
        if action.risk == "high":
            if action.kind != "unparsed":
                yield proposal.call.places if action.targets else proposal.call.key
            return
        for edit in action.edits[:_MAX_EDITS]:
            # The lines are those that the last edit wrote, or the whole file both times.
            lines = edit.after if done and edit.before is not None else edit.before
            if lines is None or lines.strip():
                yield self._fingerprint(encodable(edit.path), lines and encodable(lines.strip()))
