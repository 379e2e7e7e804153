"""A desktop notification with buttons, over D-Bus."""

import asyncio
import contextlib
import html
import os
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

from dbus_fast import DBusFastError, Message, MessageType, Variant
from dbus_fast.aio import MessageBus

_SERVICE, _PATH = "org.freedesktop.Notifications", "/org/freedesktop/Notifications"
_PATIENCE_S = 10.0
_CRITICAL = Variant("y", 2)
_NEVER_EXPIRES = 0  # KDE strips the buttons from one that has expired


class NoDesktopError(Exception):
    pass


async def notify(
    title: str,
    body: str,
    buttons: Mapping[str, str] = MappingProxyType({}),
    pressed: Callable[[str], None] = lambda _: None,
    withdrawn: asyncio.Event | None = None,
) -> None:
    """Show it until `withdrawn` is set. Dismissing it, or a click on its body, presses nothing."""
    runtime = os.environ.get("XDG_RUNTIME_DIR", f"/run/user/{os.getuid()}")
    address = os.environ.get("DBUS_SESSION_BUS_ADDRESS") or f"unix:path={runtime}/bus"
    try:
        bus = await asyncio.wait_for(MessageBus(address).connect(), _PATIENCE_S)
    except (OSError, ValueError, EOFError, DBusFastError) as error:
        raise NoDesktopError(f"there is no session bus ({error})") from None
    try:
        if "body-markup" in (await _call(bus, "GetCapabilities")).body[0]:
            body = html.escape(body, quote=False)
        actions = [word for button in buttons.items() for word in button]
        fields = [
            "demur",
            0,
            "dialog-question",
            title,
            body,
            actions,
            {"urgency": _CRITICAL} if buttons else {},
        ]
        await _listen(bus)
        if withdrawn and withdrawn.is_set():
            return
        shown = await _call(bus, "Notify", "susssasa{sv}i", [*fields, _NEVER_EXPIRES])
        if withdrawn is None:
            return

        def on_signal(signal: Message) -> None:
            # Any program on the bus can send this signal, so only the server's own counts.
            if (signal.member, signal.sender) == ("ActionInvoked", shown.sender):
                number, key = signal.body
                if number == shown.body[0] and key in buttons:
                    pressed(key)

        bus.add_message_handler(on_signal)
        await withdrawn.wait()
        with contextlib.suppress(NoDesktopError):
            # A server that has taken over since would have given this number to another's.
            await _call(bus, "CloseNotification", "u", shown.body, to=shown.sender)
    finally:
        bus.disconnect()


async def _listen(bus: MessageBus) -> None:
    """Some servers send the signal to whoever showed the notification, and some to all."""
    rule = f"type='signal',sender='{_SERVICE}',member='ActionInvoked'"
    bus_itself = "org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus"
    await _send(bus, Message(*bus_itself, "AddMatch", signature="s", body=[rule]))


async def _call(
    bus: MessageBus,
    member: str,
    signature: str = "",
    body: list[Any] | None = None,
    *,
    to: str | None = None,
) -> Message:
    message = Message(to or _SERVICE, _PATH, _SERVICE, member, signature=signature, body=body or [])
    return await _send(bus, message)


async def _send(bus: MessageBus, message: Message) -> Message:
    try:
        reply = await asyncio.wait_for(bus.call(message), _PATIENCE_S)
    except (OSError, EOFError, DBusFastError) as error:
        raise NoDesktopError(f"the notification server does not answer ({error!r})") from None
    if reply.message_type is MessageType.ERROR:
        raise NoDesktopError(f"there is no notification server ({reply.error_name})")
    return reply
