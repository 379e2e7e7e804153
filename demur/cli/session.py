"""One run of demur's own, from the terminal's side: its requests, its stop and its cost."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from demur.cli.follow import Follower
from demur.client import Connection
from demur.display import preview
from demur.errors import DemurError
from demur.guards.card import HEADING

Json = dict[str, Any]

_PATIENCE_S = 5.0
_RECONNECT_S = 0.5


class Session:
    """`finish`, `stop`, `fail` and `record` return whatever has become of the daemon."""

    def __init__(
        self, daemon: Connection, client: str, *, run: str | None, allow_s: float, wait: bool
    ) -> None:
        self.run = run or os.urandom(6).hex()
        self._daemon = daemon
        self._wait = wait
        self._headers = {
            "User-Agent": client,
            "X-Demur-Run": self.run,
            "X-Demur-Allow": f"{allow_s:f}",
            "X-Demur-Wait": "yes" if wait else "no",
            "X-Demur-Notes": "no",
        }

    def start(self, task: str, **terms: object) -> None:
        self._guard("start", task=task, cwd=str(Path.cwd()), session=f"own {self.run}", **terms)

    def follow(self, path: str, body: Json, *, echo: bool, quotes: bool) -> Json:
        follower = Follower(self._daemon, wait=self._wait, echo=echo, quotes=quotes)
        return follower.follow(self._daemon.events(path, body | {"stream": True}, self._headers))

    def finish(self, ending: str) -> None:
        _if_answered(lambda: self._guard("finish", ending=ending))

    def stop(self, reason: str, sentence: str, draft: str = "") -> Json:
        """If it was stopped already, the earlier reason and card come back."""
        body = {"reason": reason, "sentence": sentence, "draft": draft}
        path = f"/v1/runs/{quote(self.run, safe='')}/stop"
        stopped: Json | None = _if_answered(lambda: self._daemon.post(path, body))
        card = f"{HEADING}\nReason: {reason}. {sentence}"
        return stopped or {"stop_reason": reason, "card": card}

    def cancel(self) -> Json:
        return self.stop("cancelled", "A person stopped the run.")

    def fail(self, error: Exception) -> None:
        self.stop("error", f"The run failed: {preview(str(error), 400)}")

    def record(self) -> Json | None:
        path = f"/v1/runs?session={quote(f'own {self.run}', safe='')}"
        rows: list[Json] | None = _if_answered(lambda: self._daemon.get(path))
        return rows[-1] if rows else None

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        """Within this, `demur stop` and SIGTERM do what Ctrl-C does."""
        within, main = threading.Lock(), threading.get_ident()

        def interrupt(*_: object) -> None:
            if within.locked():
                within.release()  # once: a second one would cut the cleaning up short
                raise KeyboardInterrupt

        def watch() -> None:
            daemon = Connection(self._daemon.paths, start=False)
            while within.locked():  # the daemon may be restarted in mid-run
                with contextlib.suppress(DemurError, OSError):
                    for event in daemon.events("/v1/events"):
                        if (event["type"], event.get("run"), event.get("reason")) == cancelled:
                            signal.pthread_kill(main, signal.SIGINT)
                time.sleep(_RECONNECT_S)

        cancelled = "stop", self.run, "cancelled"
        within.acquire()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, interrupt)
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            if within.locked():
                within.release()

    def _guard(self, step: str, **fields: object) -> None:
        self._daemon.post(f"/v1/guard/{step}", {"run": self.run, **fields}, self._headers)


def _if_answered(request: Callable[[], Any]) -> Any:
    """None if the daemon is gone, refuses or hangs."""
    answers = []

    def ask() -> None:
        with contextlib.suppress(DemurError, OSError):
            answers.append(request())

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(_PATIENCE_S)
    return answers[0] if answers else None
