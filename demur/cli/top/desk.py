"""Which question is in front of the person, and whether a key can be meant for it.

A key answers the question on show only if that question has stood still for a while: a press that
was meant for its predecessor, or for another window, must not approve it. A press that comes too
early starts the wait again, so a key that is held down never answers a second question.
"""

import math
from typing import Any

SETTLE_S = 1.0  # longer than the delay before a held key repeats

Question = dict[str, Any]


class Desk:
    def __init__(self, settle_s: float = SETTLE_S) -> None:
        self.settle_s = settle_s
        self.questions: list[Question] = []
        self.shown: Question | None = None
        self._still_since = math.inf  # until it has been drawn
        self._answered: set[str] = set()

    def update(self, questions: list[Question]) -> None:
        """The one on show stays, whatever comes or goes around it."""
        # A list that was fetched before an answer can arrive after it.
        self._answered &= {question["id"] for question in questions}
        self.questions = [q for q in questions if q["id"] not in self._answered]
        if self.shown not in self.questions:
            self._show(next(iter(self.questions), None))

    def turn(self, step: int) -> None:
        if self.shown and len(self.questions) > 1:
            index = self.questions.index(self.shown) + step
            self._show(self.questions[index % len(self.questions)])

    def moving(self) -> None:
        self._still_since = math.inf

    def drawn(self, now: float) -> None:
        """The question has just appeared on the screen, or moved on it."""
        self._still_since = now

    def settled(self, now: float) -> bool:
        return self.shown is not None and now - self._still_since >= self.settle_s

    def press(self, at: float) -> Question | None:
        """The question that a key pressed at this time is meant for."""
        if self.settled(at):
            return self.shown
        self.disturb(at)
        return None

    def disturb(self, at: float) -> None:
        self._still_since = max(self._still_since, at)

    def put_away(self, question: Question) -> None:
        self._answered.add(question["id"])
        self.questions.remove(question)
        self._show(next(iter(self.questions), None))

    def put_back(self, question: Question) -> None:
        """Its answer did not arrive. If it is still open, the next update brings it back."""
        self._answered.discard(question["id"])

    def _show(self, question: Question | None) -> None:
        self.shown = question
        self.moving()
