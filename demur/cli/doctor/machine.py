"""Checks of what demur needs from the machine: llama.cpp, the driver and the desktop."""

import asyncio
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from dbus_fast import DBusFastError, Message, MessageType
from dbus_fast.aio import MessageBus

from demur.cli.doctor.files import settings_of
from demur.cli.doctor.finding import Finding, explained, fault, ok, warning
from demur.engine.build import build_line, cuda_build_line, has_gpu_backend
from demur.hardware import nvidia, pci
from demur.paths import Paths

_IMPORT_S = 120
_BUS_S = 5
_NOTIFICATIONS = "org.freedesktop.Notifications"
_OTHER_WAYS = "Or set notify_command; `demur top` and `demur pending` also show questions."


def build(_: Paths) -> Finding:
    # In a child, since a library built for another processor kills whatever loads it.
    command = [sys.executable, "-P", "-B", "-c", "import llama_cpp; print(llama_cpp.__version__)"]
    rebuild = (
        "For a CUDA build, check that LD_LIBRARY_PATH finds the CUDA libraries. "
        f"To compile it again for the CPU, run: {build_line()}"
    )
    try:
        tried = subprocess.run(command, capture_output=True, text=True, timeout=_IMPORT_S)
    except subprocess.TimeoutExpired:
        return fault("llama-cpp-python hangs as it loads.", rebuild)
    if tried.returncode:
        cause = tried.stderr.strip().rpartition("\n")[2] or f"exit code {tried.returncode}"
        return fault(f"llama-cpp-python does not load: {cause}", rebuild)
    name = f"llama-cpp-python {tried.stdout.strip()}"
    if has_gpu_backend():
        return ok(f"{name}, built for a GPU.")
    if _has_card():
        return fault(
            f"{name} is built for the CPU alone, so the NVIDIA card is not used.",
            f"With the CUDA toolkit installed, run: {cuda_build_line()}",
        )
    return ok(f"{name}, built for the CPU.")


def driver(_: Paths) -> Finding:
    if problem := nvidia.diagnose():
        finding = explained(problem, "See what `nvidia-smi` says.")
        cards = nvidia.glance()
        usable = cards and problem == nvidia.missing_sensor(cards)
        return finding._replace(state="warning") if usable else finding
    return ok("No fault was found." if _has_card() else "There is no NVIDIA card.")


def notifications(paths: Paths) -> Finding:
    if command := (settings := settings_of(paths)) and settings.notify_command:
        program = None if isinstance(command, str) else Path(command[0]).expanduser()
        if program and not shutil.which(program):
            return fault(
                f"notify_command runs {shlex.quote(str(program))}, which is not found.",
                "Give its whole path, and make it executable.",
            )
    try:
        lack = asyncio.run(asyncio.wait_for(_desktop_lack(), _BUS_S))
    except (OSError, ValueError, EOFError, DBusFastError):
        lack = "There is no session bus."
    if lack is None:
        return ok("Questions are shown on the desktop.")
    if command:
        return ok(f"Questions go to notify_command. {lack}")
    return warning(lack, f"Run a notification server, such as dunst or mako. {_OTHER_WAYS}")


def _has_card() -> bool:
    return bool(pci.own_slots() or nvidia.glance())


async def _desktop_lack() -> str | None:
    """Shows nothing, and starts no server that is not running."""
    runtime = os.environ.get("XDG_RUNTIME_DIR", f"/run/user/{os.getuid()}")
    address = os.environ.get("DBUS_SESSION_BUS_ADDRESS") or f"unix:path={runtime}/bus"
    bus = await MessageBus(address).connect()

    async def listed(service: str, member: str) -> list[str]:
        reply = await bus.call(Message(service, f"/{service.replace('.', '/')}", service, member))
        return [] if reply.message_type is MessageType.ERROR else list(reply.body[0])

    try:
        if _NOTIFICATIONS in await listed("org.freedesktop.DBus", "ListNames"):
            has_buttons = "actions" in await listed(_NOTIFICATIONS, "GetCapabilities")
            return None if has_buttons else "The notification server shows no buttons."
        on_demand = _NOTIFICATIONS in await listed("org.freedesktop.DBus", "ListActivatableNames")
        return None if on_demand else "There is no notification server."
    finally:
        bus.disconnect()
