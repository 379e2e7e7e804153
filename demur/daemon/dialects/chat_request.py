"""The body of an OpenAI chat completion, read into a `Request`."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from demur.arguments import as_text
from demur.chat import Message, Options, Request, Sampling, Tool, ToolCall
from demur.config import Natural
from demur.daemon.dialects.reading import (
    Count,
    Effort,
    Penalty,
    Share,
    Temperature,
    TopK,
    checked,
    leave_out_hosted,
    refuse,
    thinking_for,
    unsupported_choice,
    unsupported_content,
)
from demur.errors import BadRequestError


class _Image(Struct):
    url: str


class _Part(Struct):
    type: str
    text: str | None = None
    refusal: str | None = None
    image_url: _Image | None = None


class _Invocation(Struct):
    name: str
    arguments: str | dict[str, Any] | None = None


class _Call(Struct):
    function: _Invocation
    id: str | None = None


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_Part] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None


class _Function(Struct):
    name: Annotated[str, Meta(min_length=1)]
    description: str | None = None
    parameters: dict[str, Any] | None = None


class _Tool(Struct):
    function: _Function | None = None
    type: str = "function"


class _Schema(Struct):
    schema: dict[str, Any] | None = None


class _Format(_Schema, kw_only=True):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _Schema | None = None


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _TemplateArguments(Struct):
    enable_thinking: bool | None = None


class ChatBody(Struct):
    messages: Annotated[list[_Message], Meta(min_length=1)]
    model: str | None = None
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    max_tokens: Count | None = None
    max_completion_tokens: Count | None = None
    stop: str | list[str] | None = None
    seed: int | None = None
    temperature: Temperature | None = None
    top_k: TopK | None = None
    top_p: Share | None = None
    min_p: Share | None = None
    presence_penalty: Penalty | None = None
    frequency_penalty: Penalty | None = None
    repeat_penalty: Annotated[float, Meta(ge=0.01, le=100)] | None = None
    logit_bias: dict[int, Annotated[float, Meta(ge=-100, le=100)]] | None = None
    tools: list[_Tool] | None = None
    tool_choice: Literal["auto", "none", "required"] | _Tool | None = None
    parallel_tool_calls: bool | None = None
    response_format: _Format | None = None
    reasoning_effort: Effort | None = None
    thinking_budget: Natural | None = None
    chat_template_kwargs: _TemplateArguments | None = None
    # These would change the answer, and are refused by name.
    n: int | None = None
    logprobs: Any = None
    functions: Any = None
    audio: Any = None
    web_search_options: Any = None

    def request(self) -> Request:
        refuse(
            self, "logprobs", "functions", "audio", "web_search_options", n=self.n not in (None, 1)
        )
        return Request(self.model, tuple(map(_message, self.messages)), checked(self._options()))

    def _options(self) -> Options:
        functions = [f for tool in self.tools or () if (f := _function(tool))]
        choice = self.tool_choice or "auto"
        forced = None
        if isinstance(choice, _Tool):
            if choice.function is None:
                raise unsupported_choice(choice.type)
            forced = choice.function.name
        thinking, budget = thinking_for(self.reasoning_effort)
        if self.chat_template_kwargs and self.chat_template_kwargs.enable_thinking is not None:
            thinking = self.chat_template_kwargs.enable_thinking
        return Options(
            tools=tuple(Tool(f.name, f.description or "", f.parameters or {}) for f in functions),
            tool_choice="required" if isinstance(choice, _Tool) else choice,
            forced_tool=forced,
            parallel_calls=self.parallel_tool_calls is not False,
            response_schema=self._response_schema(),
            thinking=thinking,
            thinking_budget=budget if self.thinking_budget is None else self.thinking_budget,
            max_tokens=self.max_completion_tokens or self.max_tokens,
            stop=tuple(
                filter(None, [self.stop] if isinstance(self.stop, str) else self.stop or ())
            ),
            sampling=Sampling(
                temperature=self.temperature,
                top_k=self.top_k,
                top_p=self.top_p,
                min_p=self.min_p,
                presence_penalty=self.presence_penalty or 0.0,
                frequency_penalty=self.frequency_penalty or 0.0,
                repeat_penalty=self.repeat_penalty or 1.0,
                logit_bias=self.logit_bias or {},
                seed=None if self.seed in (None, -1) else (self.seed or 0) % 2**63,
            ),
        )

    def _response_schema(self) -> dict[str, Any] | None:
        wanted = self.response_format
        if wanted is None or wanted.type == "text":
            return None
        return (wanted.json_schema or wanted).schema or {"type": "object"}


def _function(tool: _Tool) -> _Function | None:
    if tool.type == "custom":
        raise BadRequestError("A `custom` tool is not supported here. Use /v1/responses for it.")
    if tool.type != "function":
        leave_out_hosted(tool.type)
        return None
    if tool.function is None:
        raise BadRequestError("A tool has no `function`. Put its name and parameters there.")
    return tool.function


def _message(message: _Message) -> Message:
    content = message.content or ""
    parts = [_Part("text", content)] if isinstance(content, str) else content
    return Message(
        role="system" if message.role == "developer" else message.role,
        content="\n".join(_text(part) for part in parts if not part.image_url),
        reasoning=message.reasoning_content or message.reasoning or "",
        tool_calls=tuple(map(_call, message.tool_calls or ())),
        tool_call_id=message.tool_call_id,
        images=tuple(part.image_url.url for part in parts if part.image_url),
    )


def _text(part: _Part) -> str:
    if part.type not in ("text", "refusal"):
        raise unsupported_content(part.type)
    return part.text or part.refusal or ""


def _call(call: _Call) -> ToolCall:
    return ToolCall(call.id or "", call.function.name, as_text(call.function.arguments or {}))
