"""The body of an OpenAI chat completion, read into a `Request`."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from demur.chat import Message, Options, Request, Sampling, Tool, ToolCall
from demur.errors import BadRequestError

_Share = Annotated[float, Meta(ge=0, le=1)]
_Penalty = Annotated[float, Meta(ge=-2, le=2)]
_Count = Annotated[int, Meta(ge=1)]
_NO_CONTEXT_IS_LONGER = 2**31 - 1
_EFFORT_TOKENS = {"low": 1024, "medium": 4096}


class _Part(Struct):
    type: str
    text: str | None = None
    refusal: str | None = None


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
    function: _Function
    type: Literal["function"] = "function"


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
    max_tokens: _Count | None = None
    max_completion_tokens: _Count | None = None
    stop: str | list[str] | None = None
    seed: int | None = None
    temperature: Annotated[float, Meta(ge=0, le=100)] | None = None
    top_k: Annotated[int, Meta(ge=-1, le=_NO_CONTEXT_IS_LONGER)] | None = None
    top_p: _Share | None = None
    min_p: _Share | None = None
    presence_penalty: _Penalty | None = None
    frequency_penalty: _Penalty | None = None
    repeat_penalty: Annotated[float, Meta(ge=0.01, le=100)] | None = None
    logit_bias: dict[int, Annotated[float, Meta(ge=-100, le=100)]] | None = None
    tools: list[_Tool] | None = None
    tool_choice: Literal["auto", "none", "required"] | _Tool | None = None
    parallel_tool_calls: bool | None = None
    response_format: _Format | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh"] | None = None
    thinking_budget: Annotated[int, Meta(ge=0, le=_NO_CONTEXT_IS_LONGER)] | None = None
    chat_template_kwargs: _TemplateArguments | None = None
    # These would change the answer, and are refused by name.
    n: int | None = None
    logprobs: Any = None
    functions: Any = None
    audio: Any = None

    def request(self) -> Request:
        refused = {"n": self.n not in (None, 1)} | {
            name: bool(getattr(self, name)) for name in ("logprobs", "functions", "audio")
        }
        for name in filter(refused.__getitem__, refused):
            raise BadRequestError(f"`{name}` is not supported. Leave it out of the request.")
        return Request(self.model, tuple(map(_message, self.messages)), self._options())

    def _options(self) -> Options:
        functions = [tool.function for tool in self.tools or ()]
        choice = self.tool_choice or "auto"
        forced = choice.function.name if isinstance(choice, _Tool) else None
        if forced and forced not in (function.name for function in functions):
            raise BadRequestError(f"tool_choice names {forced!r}. Add it to `tools`.")
        if choice == "required" and not functions:
            raise BadRequestError('tool_choice is "required". Add at least one to `tools`.')
        ceiling = self.max_completion_tokens or self.max_tokens
        budget = self.thinking_budget
        return Options(
            tools=tuple(Tool(f.name, f.description or "", f.parameters or {}) for f in functions),
            tool_choice="required" if isinstance(choice, _Tool) else choice,
            forced_tool=forced,
            parallel_calls=self.parallel_tool_calls is not False,
            response_schema=self._response_schema(),
            thinking=self._thinking(),
            thinking_budget=_EFFORT_TOKENS.get(self.reasoning_effort or "")
            if budget is None
            else budget,
            max_tokens=ceiling and min(ceiling, _NO_CONTEXT_IS_LONGER),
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

    def _thinking(self) -> bool | None:
        if self.chat_template_kwargs and self.chat_template_kwargs.enable_thinking is not None:
            return self.chat_template_kwargs.enable_thinking
        effort = self.reasoning_effort
        return None if effort is None else effort not in ("none", "minimal")


def _message(message: _Message) -> Message:
    content = message.content or ""
    return Message(
        role="system" if message.role == "developer" else message.role,
        content=content if isinstance(content, str) else "\n".join(map(_text, content)),
        reasoning=message.reasoning_content or message.reasoning or "",
        tool_calls=tuple(map(_call, message.tool_calls or ())),
        tool_call_id=message.tool_call_id,
    )


def _text(part: _Part) -> str:
    if part.type not in ("text", "refusal"):
        raise BadRequestError(f"Content of type {part.type!r} is not supported. Send text only.")
    return part.text or part.refusal or ""


def _call(call: _Call) -> ToolCall:
    arguments = call.function.arguments or {}
    text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
    return ToolCall(call.id or "", call.function.name, text)
