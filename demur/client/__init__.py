"""The Python client. It uses the standard library alone, so that it is quick to import."""

from demur.client.connection import Connection, DaemonError, DaemonNotRunningError

__all__ = ["Connection", "DaemonError", "DaemonNotRunningError"]
