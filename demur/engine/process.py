"""The daemon's end of a worker process."""

import asyncio
import contextlib
import itertools
import os
import signal
import socket
import sys
from collections.abc import Callable
from typing import TypeVar

import msgspec

from demur.chat import ReplyEvent, Request
from demur.engine import wire
from demur.engine.protocol import Description, Draft, Placement, Prepared, Progress
from demur.errors import BadRequestError, EngineError
from demur.forecast.measures import Span
from demur.hardware.cpu import free_ram_bytes, usable_cores
from demur.models.library import ModelFile

# A worker looks up between two batches, and saves its cache on the way out. Either can take
# many seconds with a large model; one that takes longer than this is stuck.
_PATIENCE_S = 60.0
_REPORTS = msgspec.msgpack.Decoder(tuple[int, wire.Report])
_Result = TypeVar("_Result")


class WorkerEngine:
    """An `Engine` whose model lives in a child process. Only its exit frees a CUDA context."""

    def __init__(
        self, file: ModelFile, cache: wire.CacheLimits, on_exit: Callable[[], None]
    ) -> None:
        self.placement: Placement | None = None
        self._ended = False
        self._opening = wire.Open(file, cache, usable_cores())
        self._on_exit = on_exit
        self._numbers = itertools.count(1)
        self._calls: dict[int, tuple[Callable[[wire.Report], None], asyncio.Future[None]]] = {}
        self._process: asyncio.subprocess.Process | None = None
        self._starting: asyncio.Task[Description] | None = None

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    async def start(self) -> Description:
        self._starting = self._starting or asyncio.create_task(self._start())
        return await asyncio.shield(self._starting)

    async def prepare(self, request: Request) -> Prepared:
        return await self._query(wire.Prepare(request), Prepared)

    async def cached_tokens(self, draft: Draft) -> int:
        return (await self._query(wire.Probe(draft), wire.Cached)).tokens

    async def load(self, needed_tokens: int, emit: Callable[[Progress], None]) -> None:
        def take(report: wire.Report) -> None:
            if isinstance(report, Placement):
                self.placement = report
            elif isinstance(report, Progress):
                emit(report)

        await self._call(wire.Load(needed_tokens, free_ram_bytes()), take)

    async def calibrate(self, emit: Callable[[Span], None]) -> None:
        def take(report: wire.Report) -> None:
            if isinstance(report, wire.Timed):
                emit(report.span)

        await self._call(wire.Calibrate(), take)

    async def generate(
        self, draft: Draft, emit: Callable[[ReplyEvent | Progress | Span], None]
    ) -> None:
        def take(report: wire.Report) -> None:
            match report:
                case wire.Step():
                    draft.tokens.append(report.token)
                    draft.finish = report.finish
                    for event in report.events:
                        emit(event)
                case wire.Cached() if draft.cached_tokens is None:
                    draft.cached_tokens = report.tokens
                case wire.Timed():
                    emit(report.span)
                case Progress():
                    emit(report)

        await self._call(wire.Generate(draft), take)

    async def close(self) -> None:
        if self._starting:
            await asyncio.wait([self._starting])
        if self._process:
            with contextlib.suppress(OSError):
                self._writer.write_eof()  # the worker saves its cache and exits
            if not (await asyncio.wait([self._listening], timeout=_PATIENCE_S))[0]:
                self._kill()
            await self._listening

    async def _start(self) -> Description:
        ours, theirs = socket.socketpair()
        reader, self._writer = await asyncio.open_unix_connection(sock=ours)
        with theirs:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "demur.engine.worker"),
                stdin=theirs.fileno(),
                # numpy does no linear algebra here, and its threads would only slow the start.
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the daemon, which ends the worker in order
            )
        self._listening = asyncio.create_task(self._listen(reader, self._process))
        try:
            return await self._query(self._opening, Description)
        except Exception:
            self._kill()
            await self._listening
            raise

    async def _query(self, command: wire.Command, kind: type[_Result]) -> _Result:
        reports: list[wire.Report] = []
        await self._call(command, reports.append)
        return next(report for report in reports if isinstance(report, kind))

    async def _call(self, command: wire.Command, take: Callable[[wire.Report], None]) -> None:
        if self._ended:
            raise self._crash()
        number, loop = next(self._numbers), asyncio.get_running_loop()
        try:
            self._writer.write(wire.frame(number, command))
        except OverflowError:
            raise BadRequestError("A number in the request is too large. Lower it.") from None
        self._calls[number] = take, (done := loop.create_future())
        try:
            await asyncio.shield(done)
        except asyncio.CancelledError:
            # Whatever the worker made before it stopped still has to be taken.
            with contextlib.suppress(OSError, RuntimeError):  # it is already on its way out
                self._writer.write(wire.frame(number, wire.Interrupt()))
            stuck = loop.call_later(_PATIENCE_S, self._kill)
            while not done.done():
                with contextlib.suppress(asyncio.CancelledError, Exception):
                    await asyncio.shield(done)
            stuck.cancel()
            raise

    async def _listen(
        self, reader: asyncio.StreamReader, process: asyncio.subprocess.Process
    ) -> None:
        try:
            while True:
                (size,) = wire.LENGTH.unpack(await reader.readexactly(wire.LENGTH.size))
                number, report = _REPORTS.decode(await reader.readexactly(size))
                if isinstance(report, wire.Done):
                    self._calls.pop(number)[1].set_result(None)
                elif isinstance(report, wire.Failed):
                    self._calls.pop(number)[1].set_exception(report.error())
                else:
                    self._calls[number][0](report)
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            self._kill()
            self._writer.close()
            await process.wait()
            self._ended, self.placement = True, None
            for _, done in self._calls.values():
                done.set_exception(self._crash())
            self._on_exit()

    def _kill(self) -> None:
        # Not `Process.kill`, which may reap the child itself and so lose its exit status.
        if self._process and self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGKILL)

    def _crash(self) -> EngineError:
        code = (self._process and self._process.returncode) or 0
        cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        return EngineError(
            f"The model's process ended unexpectedly ({cause}). Try again. If it keeps "
            "happening, memory may be short: lower the model's context or pick a smaller one."
        )
