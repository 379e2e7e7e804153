"""Holds a suspend back until the model has left: a CUDA context often does not survive one."""

import asyncio
import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from demur.daemon.log import log_once

if TYPE_CHECKING:
    from dbus_fast import Message
    from dbus_fast.aio import MessageBus

_SYSTEM_BUS = Path("/run/dbus/system_bus_socket")
_LOGIND = "org.freedesktop.login1", "/org/freedesktop/login1"
_MANAGER = "org.freedesktop.login1.Manager"
_BUS = "org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus"
_PATIENCE_S = 10.0


class Logind:
    """Connects when a model first loads. Without a system bus or logind it does nothing.

    `on_sleep` is given the seconds for which logind will wait.
    """

    def __init__(self, on_sleep: Callable[[float], None], on_wake: Callable[[], None]) -> None:
        self._on_sleep = on_sleep
        self._on_wake = on_wake
        self._wanted = False
        self._changed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._owner: str | None = None

    def delay_sleep(self, wanted: bool) -> None:
        if wanted == self._wanted:
            return
        self._wanted = wanted
        self._changed.set()
        address = os.environ.get("DBUS_SYSTEM_BUS_ADDRESS")
        if wanted and (not self._task or self._task.done()) and (address or _SYSTEM_BUS.exists()):
            self._task = asyncio.create_task(self._run(address or f"unix:path={_SYSTEM_BUS}"))

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _run(self, address: str) -> None:
        from dbus_fast import DBusFastError  # an idle daemon does without it
        from dbus_fast.aio import MessageBus

        try:
            connecting = MessageBus(address, negotiate_unix_fd=True).connect()
            bus = await asyncio.wait_for(connecting, _PATIENCE_S)
            try:
                await self._serve(bus)
            finally:
                bus.disconnect()
                self._on_wake()  # no word of the waking could come any more
        except (OSError, ValueError, EOFError, DBusFastError) as error:
            log_once(f"The model is not unloaded before a suspend: {error}")

    async def _serve(self, bus: "MessageBus") -> None:
        rule = f"type='signal',sender='{_LOGIND[0]}',member='PrepareForSleep'"
        await _call(bus, *_BUS, "AddMatch", arguments=[rule])
        properties = *_LOGIND, "org.freedesktop.DBus.Properties"
        longest = await _call(bus, *properties, "Get", arguments=[_MANAGER, "InhibitDelayMaxUSec"])
        self._owner = longest.sender

        def on_signal(signal: "Message") -> None:
            # Any user on the bus can send this signal, so only logind's own counts.
            if (signal.member, signal.sender) == ("PrepareForSleep", self._owner):
                if signal.body[0]:
                    self._on_sleep(longest.body[0].value / 1e6)
                else:
                    self._on_wake()

        async def watch() -> None:
            with contextlib.suppress(Exception):
                await bus.wait_for_disconnect()  # type: ignore[no-untyped-call]
            self._changed.set()

        bus.add_message_handler(on_signal)
        watching = asyncio.create_task(watch())
        lock: int | None = None
        try:
            while not watching.done():
                self._changed.clear()
                if self._wanted and lock is None:
                    lock = await self._inhibit(bus)
                elif not self._wanted and lock is not None:
                    os.close(lock)
                    lock = None
                await self._changed.wait()
        finally:
            if lock is not None:
                os.close(lock)

    async def _inhibit(self, bus: "MessageBus") -> int:
        arguments = ["sleep", "demur", "Unloading the model", "delay"]
        reply = await _call(bus, *_LOGIND, _MANAGER, "Inhibit", arguments=arguments)
        self._owner = reply.sender  # logind may have been restarted
        return int(reply.unix_fds[reply.body[0]])


async def _call(bus: "MessageBus", *method: Any, arguments: list[str]) -> "Message":
    from dbus_fast import DBusError, Message

    message = Message(*method, signature="s" * len(arguments), body=arguments)  # type: ignore[misc]
    reply = await asyncio.wait_for(bus.call(message), _PATIENCE_S)
    if reply.error_name:
        raise DBusError(reply.error_name, f"logind cannot be asked ({reply.error_name})")
    return reply
