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
from msgspec import structs

from demur.chat import Request
from demur.engine import wire
from demur.engine.build import has_gpu_backend
from demur.engine.protocol import Description, Draft, Emitted, Placement, Prepared, Progress
from demur.errors import BadRequestError, EngineError
from demur.forecast.measures import Span
from demur.hardware.cpu import free_ram_bytes, usable_cores
from demur.hardware.pci import nvidia_slots
from demur.models.library import ModelFile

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
        description, file = await asyncio.shield(self._starting), self._opening.file
        return _as_placed(description, self.placement, file) if self.placement else description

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

    async def generate(self, draft: Draft, emit: Callable[[Emitted], None]) -> None:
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
            if not (await asyncio.wait([self._listening], timeout=wire.PATIENCE_S))[0]:
                self.kill()
            await self._listening

    async def _start(self) -> Description:
        ours, theirs = socket.socketpair()
        reader, self._writer = await asyncio.open_unix_connection(sock=ours)
        with theirs:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "demur.engine.worker"),
                stdin=theirs.fileno(),
                env=_environment(self._opening.file),
                start_new_session=True,  # Ctrl-C is for the daemon, which ends the worker in order
            )
        self._listening = asyncio.create_task(self._listen(reader, self._process))
        try:
            return _as_started(await self._query(self._opening, Description), self._opening.file)
        except Exception:
            self.kill()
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
            stuck = loop.call_later(wire.PATIENCE_S, self.kill)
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
            self.kill()
            self._writer.close()
            await process.wait()
            self._ended, self.placement = True, None
            for _, done in self._calls.values():
                done.set_exception(self._crash())
            self._on_exit()

    def kill(self) -> None:
        """End it now, with its prompt cache unsaved."""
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


def _environment(file: ModelFile) -> dict[str, str]:
    # numpy does no linear algebra here, and its threads would only slow the start.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    # With no CPU to spare, any other work halts one of llama.cpp's threads, and the rest would
    # spin away their time slices waiting for it. With too few spins they sleep within a token.
    if (file.threads or usable_cores()) >= len(os.sched_getaffinity(0)):
        environment.setdefault("GOMP_SPINCOUNT", "1500")
    # Huge pages for what llama.cpp allocates: fewer faults at a wake, and fewer TLB misses.
    environment.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
    # A CUDA build opens every card that it can see, even for a model that is kept on the CPU.
    if file.gpu_layers == 0 or file.gpus:
        environment["CUDA_VISIBLE_DEVICES"] = "" if file.gpu_layers == 0 else ",".join(file.gpus)
    return environment


def _as_started(description: Description, file: ModelFile) -> Description:
    """Where CUDA cannot start, llama.cpp lists no card and carries on without a word."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if description.device.gpu or file.gpu_layers == 0:
        return description
    if not file.gpus and (hidden or not nvidia_slots()):
        return description
    if not has_gpu_backend():
        return description  # the commands say so, with the line that builds it
    cure = "Check `gpus` against `nvidia-smi -L`, and run" if file.gpus else "Run"
    shortfall = (
        f"CUDA found no card that it can use, so the model runs on the CPU. {cure} `demur doctor`. "
        "After a suspend: `demur unload; sudo rmmod nvidia_uvm; sudo modprobe nvidia_uvm`."
    )
    return structs.replace(description, shortfall=shortfall)


def _as_placed(description: Description, placement: Placement, file: ModelFile) -> Description:
    """Each split has a profile of its own, so that its timings are never taken for the card's."""
    device, on_gpu, layers = description.device, placement.gpu_layers, placement.layers
    if not device.gpu or file.gpu_layers is not None or on_gpu == layers:
        return description
    if on_gpu:
        moved = structs.replace(device, name=f"{device.name} and CPU")
        shortfall = f"Only {on_gpu} of the model's {layers} layers fit in your {device.name}'s free"
        shortfall += " memory, so the rest run on the CPU, more slowly."
    else:
        moved = structs.replace(device, name="CPU", gpu=False)
        shortfall = f"Your {device.name} has no room for the model, so it runs on the CPU."
    return structs.replace(
        description,
        device=moved,
        profile=f"{description.profile}, cut to {on_gpu} layers",
        shortfall=f"{shortfall} Free some VRAM, then run `demur unload`.",
    )
