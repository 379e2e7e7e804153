"""The Python client. It uses the standard library alone, so that it is quick to import."""

from demur.client.connection import Connection, DaemonError, DaemonNotRunningError
from demur.client.guard import AsyncGuard, Decision, Guard, HandedBackError, WithheldError

__all__ = [
    "AsyncGuard",
    "Connection",
    "DaemonError",
    "DaemonNotRunningError",
    "Decision",
    "Guard",
    "HandedBackError",
    "WithheldError",
]
