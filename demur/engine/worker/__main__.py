"""The worker's threads. Its standard input is a socket to the daemon, and it lives as long.

One thread listens, so that an interruption is seen at once. One answers what needs only the
vocabulary, so that a quote does not wait for another request's reply. The main one runs the model.
"""

import gc
import logging
import os
import signal
import socket
import threading
from queue import SimpleQueue
from typing import TYPE_CHECKING

import msgspec

from demur.engine import wire
from demur.engine.worker.background import Background
from demur.engine.worker.vocabulary import Vocabulary
from demur.errors import DemurError

if TYPE_CHECKING:
    from demur.engine.worker.session import Session

_log = logging.getLogger(__name__)
Queue = SimpleQueue[tuple[int, wire.Command] | None]


class Worker:
    def __init__(self, daemon: socket.socket) -> None:
        self._daemon = daemon
        self._sending = threading.Lock()
        self._queries: Queue = SimpleQueue()
        self._work: Queue = SimpleQueue()
        self._open_calls: dict[int, bool] = {}  # whether each has been interrupted
        self._closing = False
        self._session: Session | None = None

    def run(self) -> None:
        Background(self._listen)
        Background(lambda: self._serve(self._queries))
        self._serve(self._work)
        if self._session:
            self._session.close()

    def _listen(self) -> None:
        decoder = msgspec.msgpack.Decoder(tuple[int, wire.Command])
        stream = self._daemon.makefile("rb")
        try:
            while lead := stream.read(wire.LENGTH.size):
                number, command = decoder.decode(stream.read(*wire.LENGTH.unpack(lead)))
                if not isinstance(command, wire.Interrupt):
                    self._open_calls[number] = False
                    quick = isinstance(command, wire.Prepare | wire.Probe)
                    (self._queries if quick else self._work).put((number, command))
                elif number in self._open_calls:
                    self._open_calls[number] = True
        except ConnectionError:
            pass
        finally:
            self._closing = True
            self._work.put(None)
            signal.alarm(wire.PATIENCE_S)  # a daemon that was killed cannot end a stuck worker

    def _serve(self, queue: Queue) -> None:
        while entry := queue.get():
            self._answer(*entry)

    def _answer(self, number: int, command: wire.Command) -> None:
        call = wire.Call(
            lambda report: self._send(number, report),
            lambda: self._closing or self._open_calls[number],
        )
        try:
            self._do(command, call)
            call.report(wire.Done())
        except DemurError as error:
            call.report(wire.Failed(type(error).__name__, str(error)))
        except Exception as error:
            _log.exception("The engine failed")
            message = f"The engine failed ({error!r}). This is a fault in demur; see its log."
            call.report(wire.Failed("EngineError", message))
        del self._open_calls[number]

    def _do(self, command: wire.Command, call: wire.Call) -> None:
        if isinstance(command, wire.Open):
            self._session = _open_session(command)
        session = self._session
        assert session, "Open comes first"
        match command:
            case wire.Open():
                call.report(session.describe())
            case wire.Prepare():
                call.report(session.prepare(command.request))
            case wire.Probe():
                call.report(wire.Cached(session.cached_tokens(command.draft)))
            case wire.Load():
                session.load(command, call)
            case wire.Calibrate():
                session.calibrate(call)
            case wire.Generate():
                session.generate(command.draft, call)

    def _send(self, number: int, report: wire.Report) -> None:
        try:
            with self._sending:
                self._daemon.sendall(wire.frame(number, report))
        except ConnectionError:
            self._closing = True


def _open_session(command: wire.Open) -> "Session":
    """llama.cpp reads the vocabulary on one core while Python imports numpy on another."""
    vocabulary = Background(lambda: Vocabulary(command.file.path))
    gc.disable()  # collections would add a tenth to the imports, and find nothing
    from demur.engine.worker.session import Session

    gc.freeze()
    gc.enable()
    return Session(command, vocabulary.result())


def main() -> None:
    daemon = socket.socket(fileno=0)
    # At logout every process gets SIGTERM. It ends the worker as the daemon would: in order.
    signal.signal(signal.SIGTERM, lambda *_: daemon.shutdown(socket.SHUT_RD))
    Worker(daemon).run()
    os._exit(0)  # freeing the model piece by piece would only keep the VRAM longer


if __name__ == "__main__":
    main()
