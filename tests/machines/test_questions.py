"""Questions, under any order of askers, answers, departures, timeouts and restarts."""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from demur.daemon.events import Events
from demur.daemon.questions import Asking, Questions
from demur.errors import NotFoundError
from demur.guards.verdict import Verdict
from demur.ledger.store import Ledger
from tests.machines.stepped import SEEDED, Stepped

WITHIN_S = 600
TICKS = st.sampled_from([0, 1, 5])
PICK = st.integers(0, 7)


class Consent(Stepped):
    def __init__(self):
        super().__init__()
        self.folder = TemporaryDirectory()
        self.subjects = {}  # of every question that was ever raised, by its id
        self.answered = set()
        self.given, self.used = Counter(), Counter()  # yeses, by subject
        self.askers = []
        self.open_up()

    def open_up(self):
        self.ledger = Ledger(Path(self.folder.name, "demur.db"))
        self.questions = Questions(self.ledger, Events())
        self.step(self.questions.restore)

    @rule(
        subject=st.sampled_from("abc"), run=st.sampled_from("xy"), wait=st.booleans(), ticks=TICKS
    )
    def ask(self, subject, run, wait, ticks):
        verdict, kept = Verdict("ask", "high_stakes", "It pushes.", "git push"), subject == "c"
        asking = Asking(verdict, run, "Push.", subject, ("yes", "no"), WITHIN_S, kept=kept)
        self.ledger.put("runs", {"id": run, "task": "Push."})

        async def ask():
            def tell(question):
                self.subjects[question.id] = subject

            answer = await self.questions.ask(asking, wait=wait, tell=tell)
            assert answer in (("yes", "no", "timeout") if wait else ("yes", None))
            self.used[subject] += answer == "yes"

        self.askers.append(self.start(ask(), ticks))

    @rule(pick=PICK, choice=st.sampled_from(["yes", "no"]), ticks=TICKS)
    def answer(self, pick, choice, ticks):
        if not self.subjects:
            return
        chosen = list(self.subjects)[-1 - pick % len(self.subjects)]

        def answer():
            if chosen not in {question.id for question in self.questions.pending(lapsed=True)}:
                with pytest.raises(NotFoundError):
                    self.questions.answer(chosen, choice)
                return
            assert chosen not in self.answered  # the first answer wins
            self.questions.answer(chosen, choice)
            self.answered.add(chosen)
            self.given[self.subjects[chosen]] += choice == "yes"

        self.step(answer, ticks)

    @rule(pick=PICK, ticks=TICKS)
    def an_asker_leaves(self, pick, ticks):
        if waiting := [asker for asker in self.askers if not asker.done()]:
            self.step(waiting[pick % len(waiting)].cancel, ticks)

    @rule(run=st.sampled_from("xy"))
    def a_run_is_stopped(self, run):
        self.step(lambda: self.questions.withdraw(run))

    @rule(seconds=st.sampled_from([WITHIN_S / 2, WITHIN_S]), ticks=TICKS)
    def time_passes(self, seconds, ticks):
        self.loop.now += seconds
        self.step(ticks=ticks)

    @rule()
    def the_daemon_is_killed(self):
        self.step()
        self.questions._record = lambda *_, **__: None  # the dead write nothing
        self.ledger.close()
        for asker in self.askers:
            asker.cancel()
        self.step()
        self.open_up()
        assert {self.subjects[question.id] for question in self.questions.pending()} <= {"c"}

    @invariant()
    def every_yes_was_given_for_that_subject_and_is_used_once(self):
        assert self.used <= self.given
        for asker in self.askers:
            assert not asker.done() or asker.cancelled() or asker.result() is None

    @invariant()
    def the_ledger_has_the_same_open_questions(self):
        recorded = {row["id"] for row in self.ledger.rows("questions") if row["answer"] is None}
        assert recorded == {question.id for question in self.questions.pending()}

    def teardown(self):
        """Nobody waits for ever."""
        try:
            self.step()
            self.time_passes(25 * 3600, 5)
            assert all(asker.done() for asker in self.askers)
            assert self.questions.pending() == []
        finally:
            super().teardown()
            self.ledger.close()
            self.folder.cleanup()


TestConsent = Consent.TestCase
TestConsent.settings = settings(SEEDED, max_examples=60)
