"""The daemon's parts, put together, and its account of itself."""

import os
from collections.abc import Callable
from typing import Any

from msgspec import structs

from demur import __version__
from demur.daemon.accounts import Accounts
from demur.daemon.enforcer import Enforcer
from demur.daemon.events import Events
from demur.daemon.guard_api import GuardApi
from demur.daemon.intake import Intake
from demur.daemon.live_settings import LiveSettings
from demur.daemon.notifier import Notifier
from demur.daemon.pipeline import Pipeline
from demur.daemon.questions import Questions
from demur.daemon.quoting import Quoter
from demur.daemon.runs import Runs
from demur.daemon.scheduled import Scheduled
from demur.daemon.sharing import Sharing
from demur.daemon.systemd import notify, watchdog_interval_s
from demur.daemon.task_quote import TaskQuoter
from demur.daemon.turns import Turns
from demur.engine.cache_folder import prune
from demur.engine.outside.engine import OutsideEngine
from demur.engine.process import WorkerEngine
from demur.engine.protocol import Engine
from demur.engine.wire import CacheLimits
from demur.fingerprint import Fingerprinter
from demur.guards.watch import Watch
from demur.ledger.store import Ledger
from demur.models.library import ModelFile, Server
from demur.paths import Paths
from demur.scheduler.host import Host
from demur.scheduler.timers import Timers
from demur.status import status_line

_TIDY_EVERY_S = 3600.0
_BETWEEN_FOLDS_S = 0.05
_SHORTEST_HEARTBEAT_S = 0.05


class Daemon:
    def __init__(self, paths: Paths) -> None:
        self.settings = LiveSettings(paths)
        self.ledger = Ledger(paths.ledger)
        self._timers = Timers()
        self._fingerprint = Fingerprinter.stored_at(paths.key)
        self.events = Events()
        self.questions = Questions(self.ledger, self.events)
        self.notifier = Notifier(self.settings, self.questions)
        self.port: int | None = None
        self.enforcer = Enforcer(self.settings, self.questions, self.ledger, self.events)
        self.runs = Runs(self._fingerprint, self._make_watch, self.ledger.run)
        self.host = Host(
            self._make_engine,
            self._timers,
            idle_ttl_s=lambda: self.settings.current.idle_ttl,
            on_change=self._model_changed,
        )
        accounts = Accounts(self.settings, self.ledger)
        quoter = Quoter(self.host, self.ledger)
        self.sharing = Sharing(self.host, self.events, self.notifier)
        self._turns = Turns(
            settings=self.settings,
            host=self.host,
            enforcer=self.enforcer,
            accounts=accounts,
            ledger=self.ledger,
            events=self.events,
            quoter=quoter,
            sharing=self.sharing,
        )
        self.task_quoter = TaskQuoter(self.settings, self.runs, quoter, self.enforcer, self.ledger)
        self.scheduled = Scheduled(
            settings=self.settings,
            ledger=self.ledger,
            timers=self._timers,
            questions=self.questions,
            notifier=self.notifier,
            events=self.events,
            user_at_work=self._turns.user_at_work,
            pause=self.host.pause,
        )
        self.intake = Intake()
        self.pipeline = Pipeline(
            settings=self.settings,
            intake=self.intake,
            runs=self.runs,
            quoter=quoter,
            turns=self._turns,
            enforcer=self.enforcer,
            ledger=self.ledger,
            events=self.events,
            fingerprint=self._fingerprint,
        )
        self.guard_api = GuardApi(
            settings=self.settings,
            runs=self.runs,
            enforcer=self.enforcer,
            accounts=accounts,
            ledger=self.ledger,
            fingerprint=self._fingerprint,
        )
        self._announced = self.host.status()
        self.host.pause.on_change = self._pause_changed
        self.questions.restore()
        self.settings.on_change = self._apply_settings
        self._apply_settings()
        self._timers.every("tidy", _TIDY_EVERY_S, self._tidy)
        if interval_s := watchdog_interval_s():
            self._timers.every("watchdog", interval_s, lambda: notify("WATCHDOG=1"))

    def status(self) -> dict[str, Any]:
        model, shift, last = self.host.status(), self._turns.shift, self.pipeline.last
        paused = self.host.pause.status()
        placement = model.placement and structs.asdict(model.placement)
        return {
            "pid": os.getpid(),
            "version": __version__,
            "port": self.port,
            "model": {
                "name": model.name or self.settings.library.default_name(),
                "state": model.state,
                "pid": model.pid,
                **(placement or {}),
            },
            "queue": self.host.waiting,
            "pending": len(self.questions.pending()),
            "unload_in_s": self.host.unload_in_s(),
            "paused": paused and structs.asdict(paused),
            "gpus": self.sharing.cards.status(),
            "gpu_problem": self.sharing.problem,
            "working": shift and shift.status(),
            "last_task": last
            and {"run": last.run, "outcome": last.outcome, **structs.asdict(last.cost)},
            "config_error": self.settings.fault,
        }

    async def close(self) -> None:
        await self.scheduled.close()
        await self.intake.close()
        await self.host.unload()
        await self.notifier.close()
        await self.sharing.close()
        self._timers.close()
        self.ledger.close()

    def _make_engine(self, source: ModelFile | Server, on_exit: Callable[[], None]) -> Engine:
        if isinstance(source, Server):
            return OutsideEngine(source, on_exit)
        return WorkerEngine(source, self._cache_limits(), on_exit)

    def _make_watch(self, folder: str | None, now: float) -> Watch:
        settings = self.settings.current
        workspace = structs.replace(self.settings.workspace, cwd=folder)
        return Watch(settings.guards, settings.rules, self._fingerprint, workspace, now)

    def _cache_limits(self) -> CacheLimits:
        cache = self.settings.current.cache
        max_bytes = min(int(cache.max_size), 2**62) if cache.enabled else 0
        return CacheLimits(str(self.settings.paths.prompts), max_bytes, float(cache.max_age))

    def _apply_settings(self) -> None:
        if heartbeat_s := self.settings.current.heartbeat:
            self._timers.every("heartbeat", max(heartbeat_s, _SHORTEST_HEARTBEAT_S), self._beat)
        else:
            self._timers.cancel("heartbeat")
        self._tidy()
        self.host.expire()
        self.scheduled.apply_settings()

    def _tidy(self) -> None:
        prune(self._cache_limits())
        if self.ledger.tidy(self.settings.current.ledger.max_size):
            self._timers.after("fold", _BETWEEN_FOLDS_S, self._tidy)

    def _beat(self) -> None:
        self.ledger.catch_up()
        if not self.host.busy:
            status = self.status()
            self.events.publish("heartbeat", state=status["model"]["state"], **status)
            notify(f"STATUS={status_line(status)}")

    def _pause_changed(self) -> None:
        self.host.expire()
        self.events.publish("pause", paused=self.host.pause.status())
        notify(f"STATUS={status_line(self.status())}")

    def _model_changed(self) -> None:
        self.sharing.model_changed()
        model = self.host.status()
        if model == self._announced:
            return
        self._announced = model
        self.events.publish("model", name=model.name, state=model.state, pid=model.pid)
        notify(f"STATUS={status_line(self.status())}")
