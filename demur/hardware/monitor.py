"""Reads the cards on a thread of its own, since NVML can block for longer than a token takes."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from demur.hardware.nvidia import Card, Nvml, glance

_WORKING_S, _IDLE_S = 0.2, 1.0
_GLANCE_S = 0.5


class Sample(NamedTuple):
    at: float  # on the monotonic clock
    cards: list[Card]
    problem: str | None


class Monitor:
    """NVML is open from its creation until `close`. `deliver` is called on the monitor's thread."""

    def __init__(self, wanted: Callable[[Card], bool], deliver: Callable[[Sample], object]) -> None:
        self._wanted = wanted
        self._deliver = deliver
        self._interval_s = _WORKING_S
        self._closed = False
        self._changed = threading.Event()
        threading.Thread(target=self._run, name="nvml", daemon=True).start()

    def set_pace(self, *, working: bool) -> None:
        self._interval_s = _WORKING_S if working else _IDLE_S
        if working:
            self._changed.set()

    def close(self) -> None:
        """Returns at once, even if the driver hangs."""
        self._closed = True
        self._changed.set()

    def _run(self) -> None:
        with Nvml() as nvml:
            while not self._closed:
                cards = nvml.read(self._wanted)
                self._deliver(Sample(time.monotonic(), cards, nvml.problem(cards)))
                self._changed.wait(self._interval_s)
                self._changed.clear()


def busiest_load() -> float | None:
    """One look, given up if it is slow: a driver that is slow to open was not in use."""
    cards: list[Card] = []
    looking = threading.Thread(target=lambda: cards.extend(glance() or ()), daemon=True)
    looking.start()
    looking.join(_GLANCE_S)
    return max((c.load for c in cards if c.load is not None and visible(c)), default=None)


def visible(card: Card, chosen: Sequence[str] = ()) -> bool:
    """Whether CUDA may use it, going by the UUIDs chosen, or else by CUDA_VISIBLE_DEVICES.

    CUDA numbers cards in an order of its own, so a number rules no card out.
    """
    if not chosen and (variable := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        if variable.strip() in ("", "-1"):
            return False
        chosen = [name.strip() for name in variable.split(",")]
    if not chosen or card.uuid is None or not all(name.startswith("GPU-") for name in chosen):
        return True
    return card.uuid.lower().startswith(tuple(name.lower() for name in chosen))
