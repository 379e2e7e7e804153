"""What the daemon asks of an engine."""

from collections.abc import Callable
from typing import Literal, Protocol

from msgspec import Struct

from demur.chat import Finish, Message, Options, ReplyEvent, Request
from demur.forecast.measures import Device, Span


class Description(Struct, frozen=True, tag=True):
    """What is known of a model. Loading changes it only if the GPU turns out to have no room."""

    device: Device
    weight_bytes: int
    profile: str  # the model and the device: what timings are comparable within
    context: int | None  # the most that it may be given; None where only a server knows
    pauses: bool = True  # whether an interrupted reply can be carried on
    shortfall: str | None = None  # why it has less of the GPU than was meant, for the person


class Placement(Struct, frozen=True, tag=True):
    """Where the weights went."""

    context: int | None = None  # each is None for an outside server
    gpu_layers: int | None = None
    layers: int | None = None
    cards: tuple[str, ...] = ()  # their PCI addresses, where the engine knows them


class Prompt(Struct, frozen=True):
    """A request as the model will read it."""

    tokens: bytes  # native int32
    # Token positions that a later prompt is likely to share this one up to.
    anchors: tuple[int, ...]
    turn_end: int  # where the last user message ends
    opening: str  # the prompt's last characters, which say what state the reply starts in
    thinking: bool = False  # whether the model is expected to reason first
    notice: str | None = None  # something that the person should know about this request
    # An outside server does its own tokenizing. It gets the messages, and their size is a guess.
    messages: tuple[Message, ...] = ()
    guessed_length: int = 0

    @property
    def length(self) -> int:
        return len(self.tokens) // 4 or self.guessed_length


class Prepared(Struct, frozen=True, tag=True):
    prompt: Prompt
    cached_tokens: int
    context: int


class Progress(Struct, frozen=True, tag=True):
    stage: Literal["loading", "reading"]
    fraction: float


class CallText(Struct, frozen=True, tag=True):
    """A piece of a tool call that is still being written: to be watched, and never delivered."""

    text: str


Emitted = ReplyEvent | CallText | Progress | Span


class Draft(Struct):
    """A reply in the making. It is all that is needed to carry on, in any worker."""

    prompt: Prompt
    options: Options
    seed: int
    tokens: list[int] = []
    finish: Finish | None = None
    cached_tokens: int | None = None  # of the prompt, when it was first read
    limit: int | None = None  # on its tokens, from a hard limit or a budget
    counted: tuple[int, int] | None = None  # prompt and reply tokens, as an outside server has them

    @property
    def prompt_tokens(self) -> int:
        return self.counted[0] if self.counted else self.prompt.length

    @property
    def read_tokens(self) -> int:
        return 0 if self.cached_tokens is None else self.prompt_tokens - self.cached_tokens

    @property
    def written_tokens(self) -> int:
        return self.counted[1] if self.counted else len(self.tokens)


class Engine(Protocol):
    """One model. `load`, `calibrate` and `generate` take turns; `prepare` may come at any time.

    Cancelling a call stops the engine's work before the call returns.
    """

    @property
    def pid(self) -> int | None: ...

    @property
    def placement(self) -> Placement | None:
        """None until the weights are loaded."""

    async def start(self) -> Description:
        """Be ready to prepare, with no weights and no VRAM. Safe to call again."""

    async def prepare(self, request: Request) -> Prepared: ...

    async def cached_tokens(self, draft: Draft) -> int:
        """How much of the draft's prompt and text would not have to be read again."""

    async def load(self, needed_tokens: int, emit: Callable[[Progress], None]) -> None: ...

    async def calibrate(self, emit: Callable[[Span], None]) -> None: ...

    async def generate(self, draft: Draft, emit: Callable[[Emitted], None]) -> None:
        """Extend the draft until it is finished or the call is cancelled."""

    async def close(self) -> None: ...
