"""Gives the GPU back: to its user, to another program, and before a suspend."""

import asyncio
import logging

from demur.daemon.cards import Cards
from demur.daemon.events import Events
from demur.daemon.logind import Logind
from demur.daemon.notifier import Notifier
from demur.display import preview
from demur.scheduler.host import Host

_log = logging.getLogger(__name__)
_SAVING_SHARE = 0.8  # of logind's patience. The rest is for the driver to free the card.


class Sharing:
    def __init__(self, host: Host, events: Events, notifier: Notifier) -> None:
        self.cards = Cards(self._make_way)
        self._host = host
        self._events = events
        self._notifier = notifier
        self._logind = Logind(self._before_sleep, self._after_sleep)
        self._overdue: asyncio.TimerHandle | None = None
        self._shortfall: str | None = None
        self._announced: str | None = None

    @property
    def problem(self) -> str | None:
        return " ".join(filter(None, (self._shortfall, self.cards.problem))) or None

    async def pause(self, seconds: float | None) -> None:
        """Returns once the card is free."""
        self._host.pause.begin("user", seconds)
        await self._host.vacate()

    def resume(self) -> None:
        self._host.pause.end("user", "suspend")

    def placed(self, shortfall: str | None) -> None:
        """Weights were loaded. A model that is too large for its card is announced only once."""
        self._shortfall = shortfall
        if shortfall and shortfall != self._announced:
            _log.warning("%s", shortfall)
            self._events.publish("gpu", text=shortfall)
            self._notifier.announce("GPU", shortfall)
        self._announced = shortfall

    def model_changed(self) -> None:
        self._logind.delay_sleep(self._host.occupied)
        if self._host.status().state == "unloaded":
            self._shortfall = None
            self.cards.close()

    async def close(self) -> None:
        self.cards.close()
        await self._logind.close()

    def _make_way(self, rival: str) -> None:
        if self._host.leave_if_idle():
            text = f"The model is leaving the GPU, since {preview(rival)} wants it."
            _log.info("%s", text)
            self._events.publish("gpu", text=text)

    def _before_sleep(self, within_s: float) -> None:
        self._after_sleep()
        self._host.pause.begin("suspend")
        # A prompt that has to be read again costs less than a driver that needs a restart.
        loop = asyncio.get_running_loop()
        self._overdue = loop.call_later(_SAVING_SHARE * within_s, self._kill_if_paused)

    def _kill_if_paused(self) -> None:
        if self._host.pause.status():
            self._host.kill_worker()

    def _after_sleep(self) -> None:
        if self._overdue:
            self._overdue.cancel()
        self._host.pause.end("suspend")
