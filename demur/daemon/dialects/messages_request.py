"""The body of an Anthropic Messages request, read into a `Request`."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from demur.chat import Message, Options, Request, Role, Sampling, Tool, ToolCall
from demur.config import Natural
from demur.daemon.dialects import reading
from demur.daemon.dialects.reading import Count, Effort, Share, Temperature, TopK

_BILLING = "x-anthropic-billing-header:"  # Claude Code's; it changes, and would spoil the cache


class _Source(Struct):
    type: str
    media_type: str = ""
    data: str = ""
    url: str = ""


class _Block(Struct):
    type: str
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    tool_name: str = ""
    content: "str | list[_Block] | None" = None
    is_error: bool | None = None
    source: _Source | str | None = None  # a text in a block that is refused by its name


class _Message(Struct):
    role: Literal["user", "assistant", "system", "developer"]
    content: str | list[_Block]


class _Tool(Struct):
    name: str = ""
    type: str | None = None
    description: str | None = None
    input_schema: dict[str, Any] | None = None


class _Choice(Struct):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str | None = None
    disable_parallel_tool_use: bool | None = None


class _Thinking(Struct):
    type: str
    budget_tokens: Natural | None = None


class _Format(Struct):
    schema: dict[str, Any]


class _Output(Struct):
    format: _Format | None = None
    effort: Effort | None = None


class MessagesBody(Struct):
    messages: Annotated[list[_Message], Meta(min_length=1)]
    model: str | None = None
    system: str | list[_Block] | None = None
    stream: bool | None = None
    max_tokens: Count | None = None
    stop_sequences: list[str] | None = None
    temperature: Temperature | None = None
    top_k: TopK | None = None
    top_p: Share | None = None
    tools: list[_Tool] | None = None
    tool_choice: _Choice | None = None
    thinking: _Thinking | None = None
    output_config: _Output | None = None
    output_format: _Format | None = None
    mcp_servers: Any = None
    container: Any = None

    def request(self) -> Request:
        reading.refuse(self, "mcp_servers", "container")
        system = [b for b in _blocks(self.system) if not b.text.startswith(_BILLING)]
        turns = [*([_Message("system", system)] if system else ()), *self.messages]
        messages = reading.joined_replies(m for turn in turns for m in _messages(turn))
        return Request(self.model, messages, reading.checked(self._options()))

    def _options(self) -> Options:
        choice, output = self.tool_choice or _Choice(), self.output_config or _Output()
        wanted = output.format or self.output_format
        thinks = self.thinking is not None and self.thinking.type != "disabled"
        budget = self.thinking.budget_tokens if self.thinking else None
        return Options(
            tools=tuple(self._tools()),
            tool_choice="required" if choice.type in ("any", "tool") else choice.type,
            forced_tool=choice.name if choice.type == "tool" else None,
            parallel_calls=not choice.disable_parallel_tool_use,
            response_schema=wanted.schema if wanted else None,
            thinking=thinks,
            thinking_budget=(budget or reading.thinking_for(output.effort)[1]) if thinks else None,
            max_tokens=self.max_tokens,
            stop=tuple(filter(None, self.stop_sequences or ())),
            sampling=Sampling(temperature=self.temperature, top_k=self.top_k, top_p=self.top_p),
        )

    def _tools(self) -> Iterator[Tool]:
        for tool in self.tools or ():
            if tool.type in (None, "custom"):
                yield Tool(tool.name, tool.description or "", tool.input_schema or {})
            else:
                reading.leave_out_hosted(tool.type or "")


def _blocks(content: str | list[_Block] | None) -> list[_Block]:
    return [_Block("text", content)] if content and isinstance(content, str) else [*(content or ())]


def _messages(turn: _Message) -> Iterator[Message]:
    """A turn's tool results are messages of their own, and come before its text."""
    blocks = _blocks(turn.content)
    rest = [block for block in blocks if block.type != "tool_result"]
    for block in blocks:
        if block.type == "tool_result":
            result = _message("tool", _blocks(block.content), block.tool_use_id)
            if block.is_error and not result.content.startswith(("Exit code", "Error")):
                result = msgspec.structs.replace(result, content=f"Error: {result.content}")
            yield result
    if rest or not blocks:
        yield _message("system" if turn.role == "developer" else turn.role, rest)


def _message(role: Role, blocks: list[_Block], call_id: str | None = None) -> Message:
    texts, thoughts, calls, images = [], [], [], []
    for block in blocks:
        match block.type, block.source:
            case "text" | "tool_reference", _:
                texts.append(block.text or block.tool_name)
            case "document", _Source(type="text") as source:
                texts.append(source.data)
            case "thinking" | "redacted_thinking", _:
                thoughts.append(block.thinking)
            case "tool_use", _:
                arguments = msgspec.json.encode(block.input or {}).decode()
                calls.append(ToolCall(block.id, block.name, arguments))
            case "image", _Source(type="base64" | "url") as source:
                images.append(source.url or f"data:{source.media_type};base64,{source.data}")
            case _:
                raise reading.unsupported_content(block.type)
    text = ("" if role == "assistant" else "\n").join(texts)  # one reply, cut up by its stream
    return Message(role, text, "".join(thoughts), tuple(calls), call_id, tuple(images))
