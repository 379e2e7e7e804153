"""Requests to the daemon over its socket.

This speaks HTTP/1.0, where a body simply ends with the connection. `http.client` alone would take
longer to import than most commands take to run.
"""

import json
import socket
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from io import BytesIO
from typing import IO, Any

from demur import __version__
from demur.errors import DemurError
from demur.paths import Paths


class DaemonNotRunningError(DemurError):
    pass


class DaemonError(DemurError):
    """The daemon refused a request, or failed at it."""

    def __init__(self, error: Mapping[str, Any], status: int = 500) -> None:
        super().__init__(error["message"])
        self.code, self.status = error["code"], status


class Connection:
    def __init__(self, paths: Paths | None = None, *, start: bool = True) -> None:
        """With `start`, a daemon that is not running is started."""
        self.paths = paths or Paths.from_environment()
        self._start = start

    def get(self, path: str) -> Any:
        with self._request("GET", path, None, {}) as body:
            return json.load(body)

    def post(self, path: str, value: object, headers: Mapping[str, str] | None = None) -> Any:
        with self._request("POST", path, value, headers or {}) as body:
            return json.load(body)

    async def post_async(self, path: str, value: object) -> Any:
        import asyncio

        connection = try_connect(self.paths) or await asyncio.to_thread(self._connect)
        reader, writer = await asyncio.open_unix_connection(sock=connection)
        with closing(writer), self._explained():
            writer.write(_encoded("POST", path, value, {}))
            return json.load(_body(BytesIO(await reader.read())))

    def events(
        self, path: str, value: object = None, headers: Mapping[str, str] | None = None
    ) -> Generator[Any, None, None]:
        """The server-sent events of a GET, or with `value` of a POST."""
        with self._request("GET" if value is None else "POST", path, value, headers or {}) as body:
            for line in body:
                if line == b"data: [DONE]\n":
                    return
                if line.startswith(b"data: "):
                    event = json.loads(line[6:])
                    if "error" in event:
                        raise DaemonError(event["error"])
                    yield event
            raise ConnectionResetError

    @contextmanager
    def _request(
        self, method: str, path: str, value: object, headers: Mapping[str, str]
    ) -> Iterator[IO[bytes]]:
        with (
            self._connect() as connection,
            connection.makefile("rb") as response,
            self._explained(),
        ):
            connection.sendall(_encoded(method, path, value, headers))
            yield _body(response)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (ConnectionError, ValueError):
            raise DaemonNotRunningError(
                f"The daemon went away before it had answered. Its log is {self.paths.log}, "
                "or for the service `journalctl --user -u demur`. `demur doctor` may know why."
            ) from None

    def _connect(self) -> socket.socket:
        if connection := try_connect(self.paths):
            return connection
        if not self._start:
            raise DaemonNotRunningError("The daemon is not running. `demur serve` starts it.")
        from demur.client.autostart import start_daemon

        return start_daemon(self.paths, lambda: try_connect(self.paths))


def _encoded(method: str, path: str, value: object, headers: Mapping[str, str]) -> bytes:
    data = b"" if value is None else json.dumps(value, ensure_ascii=False).encode(errors="replace")
    fields = {
        "User-Agent": f"demur/{__version__}",
        "Content-Type": "application/json",
        "Content-Length": str(len(data)),
        **headers,
    }
    head = [f"{method} {path} HTTP/1.0", *(f"{k}: {v}" for k, v in fields.items()), "", ""]
    return "\r\n".join(head).encode() + data


def _body(response: IO[bytes]) -> IO[bytes]:
    status = int(response.readline()[9:12])
    while response.readline().strip():
        pass
    if status != 200:
        raise DaemonError(json.load(response)["error"], status)
    return response


def try_connect(paths: Paths) -> socket.socket | None:
    address, connection = str(paths.socket), socket.socket(socket.AF_UNIX)
    try:
        connection.connect(address)
    except OSError as error:
        connection.close()
        if isinstance(error, FileNotFoundError | ConnectionRefusedError):
            return None
        raise DemurError(f"Cannot reach {address}: {error.strerror}. Check DEMUR_HOME.") from None
    return connection
