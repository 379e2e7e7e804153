"""A server's chunks, put together as reply events."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from demur.arguments import as_text
from demur.chat import Finish, Reasoning, Text, ToolCall
from demur.engine.outside.refusals import RefusedError
from demur.engine.protocol import CallText
from demur.errors import EngineError

_BROKEN_OFF = (None, "abort", "error")  # as finish reasons


class _Function(Struct):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _CallDelta(Struct):
    index: int | None = None
    function: _Function | None = None


class _Delta(Struct):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_CallDelta] | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    message: _Delta | None = None  # from a server that does not stream
    finish_reason: str | None = None


class _Details(Struct):
    cached_tokens: int | None = None


class Usage(Struct):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    prompt_tokens_details: _Details | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: Usage | None = None
    error: Any = None


@dataclass
class _Call:
    name: str
    arguments: list[str] = field(default_factory=list)


_CHUNKS = msgspec.json.Decoder(_Chunk)


class Assembler:
    def __init__(self) -> None:
        self.usage: Usage | None = None
        self.pieces = 0  # chunks that carried something: about one token each
        self._reason: str | None = None
        self._calls: list[_Call] = []
        self._by_index: dict[int | None, _Call] = {}

    def take(self, data: bytes) -> Iterator[Text | Reasoning | CallText]:
        if data == b"[DONE]":
            self._reason = self._reason or "stop"
            return
        try:
            chunk = _CHUNKS.decode(data)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            raise EngineError(
                f"The server's answer is no chat completion ({error}). Check its url."
            ) from None
        if chunk.error:
            raise RefusedError(500, data)
        self.usage = chunk.usage or self.usage
        for choice in (chunk.choices or [])[:1]:
            self._reason = choice.finish_reason or self._reason
            delta = choice.delta or choice.message or _Delta()
            thought = delta.reasoning_content or delta.reasoning
            self.pieces += bool(thought or delta.content or delta.tool_calls)
            if thought:
                yield Reasoning(thought)
            if delta.content:
                yield Text(delta.content)
            for part in delta.tool_calls or ():
                yield self._take_call(part.index, part.function or _Function())

    def end(self) -> tuple[list[ToolCall], Finish]:
        if self._reason in _BROKEN_OFF:
            raise EngineError("The server broke off in mid-reply. Try again, and see its log.")
        cut = self._reason in ("length", "content_filter")
        calls = [
            ToolCall.new(call.name, "".join(call.arguments) or "{}")
            for call in (self._calls[:-1] if cut else self._calls)
        ]
        return calls, "length" if cut else "tool_calls" if calls else "stop"

    def _take_call(self, index: int | None, function: _Function) -> CallText:
        call = self._by_index.get(index)
        # Some servers give every call the index 0, or none: a new name then starts a new call.
        if call is None or (function.name and any(call.arguments)):
            self._calls.append(call := _Call(""))
            self._by_index[index] = call
        call.name = function.name or call.name
        call.arguments.append(text := as_text(function.arguments or ""))
        return CallText(text)
