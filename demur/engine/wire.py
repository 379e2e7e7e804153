"""The messages between the daemon and its worker: MessagePack, each after its length.

Every message carries the number of its call. A call ends with one `Done` or `Failed`.
"""

import struct
from collections.abc import Callable
from typing import NamedTuple

import msgspec
from msgspec import Struct

from demur import errors
from demur.chat import Finish, ReplyEvent, Request
from demur.engine.protocol import CallText, Description, Draft, Placement, Prepared, Progress
from demur.forecast.measures import Span
from demur.models.library import ModelFile

LENGTH = struct.Struct("<I")
# A worker looks up between two batches, and saves its cache on the way out. Either can take
# many seconds with a large model; one that takes longer than this is stuck.
PATIENCE_S = 60


class CacheLimits(Struct, frozen=True):
    folder: str
    max_bytes: int  # 0: nothing is kept on disk
    max_age_s: float


class Open(Struct, tag=True):
    file: ModelFile
    cache: CacheLimits
    cores: int


class Prepare(Struct, tag=True):
    request: Request


class Probe(Struct, tag=True):
    draft: Draft


class Load(Struct, tag=True):
    needed_tokens: int
    free_ram_bytes: int


class Calibrate(Struct, tag=True):
    pass


class Generate(Struct, tag=True):
    draft: Draft


class Interrupt(Struct, tag=True):
    """Sent under the number of the call that it ends."""


class Cached(Struct, tag=True):
    tokens: int


class Step(Struct, tag=True, omit_defaults=True):
    token: int
    events: list[ReplyEvent | CallText] = []
    finish: Finish | None = None


class Timed(Struct, tag=True):
    span: Span


class Done(Struct, tag=True):
    pass


class Failed(Struct, tag=True):
    kind: str
    message: str

    def error(self) -> errors.DemurError:
        kind: type[errors.DemurError] = getattr(errors, self.kind, errors.EngineError)
        return kind(self.message)


Command = Open | Prepare | Probe | Load | Calibrate | Generate | Interrupt
Report = Description | Prepared | Placement | Progress | Cached | Step | Timed | Done | Failed


class Call(NamedTuple):
    """A command in progress, as the worker sees it."""

    report: Callable[[Report], None]
    interrupted: Callable[[], bool]


def frame(call: int, message: Command | Report) -> bytes:
    body = msgspec.msgpack.encode((call, message))
    return LENGTH.pack(len(body)) + body
