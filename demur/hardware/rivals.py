"""Whether another program wants the card that an idle model is on."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import psutil

from demur.hardware.nvidia import Card

_MIB = 2**20
_CLAIM_BYTES = 1024 * _MIB  # more than an ordinary window takes
_ANONYMOUS_CLAIM_BYTES = 2048 * _MIB  # more than a whole desktop grows by
_LITTLE_BYTES = 256 * _MIB
_HARD_AT_WORK, _HARD_SAMPLES = 0.7, 3  # the first sample may still show the model's own work
# How their names begin. These grow and shrink all day, and are rivals only on a full card.
_DESKTOP = (
    *("xorg", "xwayland", "gnome-", "mutter", "kwin", "plasmashell", "kscreenlocker", "cinnamon"),
    *("cosmic-", "hyprland", "sway", "niri", "picom", "xfwm", "xdg-desktop"),
    *("firefox", "librewolf", "thunderbird", "rdd process", "webkit", "chrom", "steamwebhelper"),
    *("mpv", "vlc"),
)


class Program(NamedTuple):
    name: str
    kind: Literal["ours", "desktop", "other"]


def identify(pid: int, worker: int | None) -> Program:
    try:
        process = psutil.Process(pid)
        name = process.name()
        if worker in (pid, *(parent.pid for parent in process.parents())):
            return Program(name, "ours")
        # Every browser and editor that is built on Chromium draws from such a process.
        desktop = name.lower().startswith(_DESKTOP) or "--type=gpu-process" in " ".join(
            process.cmdline()
        )
    except psutil.Error:
        return Program("another program", "other")
    return Program(name, "desktop" if desktop else "other")


class Rivals:
    """One card, from the model's load on. What was there before the model is no rival."""

    def __init__(self, program: Callable[[int], Program]) -> None:
        self._program = program
        self._least_held: dict[int, int] | None = None
        self._least_used: int | None = None
        self._hard_samples = 0

    def restart(self) -> None:
        """The model has worked, perhaps between two samples, and may have grown."""
        self._least_used, self._hard_samples = None, 0

    def see(self, card: Card, *, idle: bool) -> str | None:
        """Take the next sample. While the model is idle, gives the name of a rival."""
        held = {pid: size for pid, size in (card.processes or {}).items() if size is not None}
        others = {pid: size for pid, size in held.items() if self._program(pid).kind != "ours"}
        ours_bytes = sum(held.values()) - sum(others.values())
        before = others if self._least_held is None else self._least_held
        self._least_held = {pid: min(size, before.get(pid, 0)) for pid, size in others.items()}
        hard = idle and (card.load or 0) >= _HARD_AT_WORK
        self._hard_samples = self._hard_samples + 1 if hard else 0
        if not idle:
            return None
        if ours_bytes:
            grown = {pid: size - self._least_held[pid] for pid, size in others.items()}
            return self._named(grown) or _squeezed(card, sum(grown.values()))
        # In a container or under WSL, only the total is known. An idle model's share is constant.
        if (used := card.vram_used_bytes) is None:
            return None
        self._least_used = min(used, used if self._least_used is None else self._least_used)
        if used - self._least_used >= _ANONYMOUS_CLAIM_BYTES:
            return "another program"
        return _squeezed(card, used - self._least_used)

    def _named(self, grown: dict[int, int]) -> str | None:
        enough = _LITTLE_BYTES if self._hard_samples >= _HARD_SAMPLES else _CLAIM_BYTES
        claimants = (self._program(pid) for pid, size in grown.items() if size >= enough)
        return next((program.name for program in claimants if program.kind == "other"), None)


def _squeezed(card: Card, grown_bytes: int) -> str | None:
    full = card.vram_free_bytes is not None and card.vram_free_bytes < _LITTLE_BYTES
    return "another program" if full and grown_bytes >= _LITTLE_BYTES else None
