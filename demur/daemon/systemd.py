"""The three things that a service says to systemd or gets from it."""

import contextlib
import os
import socket

_FIRST_PASSED_FD = 3


def activated_socket() -> socket.socket | None:
    if os.environ.get("LISTEN_PID") != str(os.getpid()) or os.environ.get("LISTEN_FDS") != "1":
        return None
    listener = socket.socket(fileno=_FIRST_PASSED_FD)
    listener.set_inheritable(False)
    return listener


def watchdog_interval_s() -> float | None:
    microseconds = os.environ.get("WATCHDOG_USEC")
    ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    return int(microseconds) / 3e6 if microseconds and ours else None


def notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with (
            contextlib.suppress(OSError),
            socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as manager,
        ):
            manager.sendto(message.encode(), f"\0{address[1:]}" if address[0] == "@" else address)
