"""What each run, and all of today's, have spent against the hard limits."""

from datetime import date

from demur.daemon.live_settings import LiveSettings
from demur.daemon.run import Run
from demur.guards.spend import Purse, Spend, over_budget, tightest, unknown_pricing
from demur.guards.verdict import Verdict
from demur.ledger.store import Ledger


class Accounts:
    def __init__(self, settings: LiveSettings, ledger: Ledger) -> None:
        self._settings = settings
        self._ledger = ledger
        self._day, self._today = date.min, Spend()
        self._spent_today()

    def purses(self, run: Run) -> list[Purse]:
        limits = self._settings.current.limits
        return [
            Purse("this run", tightest(limits.run, run.limits), run.spent),
            Purse("today", limits.day, self._spent_today()),
        ]

    def check(self, run: Run, needed: Spend, paid_model: str | None = None) -> Verdict | None:
        purses = self.purses(run)
        if paid_model and paid_model not in self._settings.current.prices:
            return unknown_pricing(purses, paid_model) or over_budget(purses, needed)
        return over_budget(purses, needed)

    def charge(self, run: Run, spend: Spend) -> None:
        run.spent = run.spent.plus(spend)
        # A refund of yesterday's reservation is no credit for today.
        self._today = Spend(*(max(amount, 0) for amount in self._spent_today().plus(spend)))

    def _spent_today(self) -> Spend:
        # Read again for each new date, since a clock that is put right goes back to an earlier one.
        if self._day != (day := date.today()):
            self._day, self._today = day, self._ledger.spent_on(day)
        return self._today
