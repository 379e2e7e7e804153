"""The body of an OpenAI Responses request, read into a `Request`."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from demur.arguments import as_text
from demur.chat import Message, Options, Request, Role, Sampling, Tool, ToolCall
from demur.daemon.dialects import reading
from demur.daemon.dialects.reading import Count, Effort, Share, Temperature
from demur.errors import BadRequestError

# A custom tool takes free text. The model is shown it as a function of one string.
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


class _Part(Struct):
    type: str
    text: str = ""
    refusal: str = ""
    image_url: str | None = None


class _Item(Struct):
    type: str | None = None
    role: Literal["system", "developer", "user", "assistant"] = "user"
    content: str | list[_Part] | None = None
    summary: list[_Part] | None = None
    call_id: str = ""
    name: str = ""
    namespace: str | None = None
    arguments: str | dict[str, Any] = ""
    input: str = ""
    output: str | list[_Part] | None = None


class _Tool(Struct):
    type: str
    name: str = ""
    namespace: str | None = None  # in a `tool_choice`
    description: str | None = None
    parameters: dict[str, Any] | None = None
    tools: "list[_Tool] | None" = None


class _Format(Struct):
    type: Literal["text", "json_object", "json_schema"]
    schema: dict[str, Any] | None = None


class _TextOptions(Struct):
    format: _Format | None = None


class _Reasoning(Struct):
    effort: Effort | None = None


class Declared(NamedTuple):
    """A tool as the client knows it."""

    name: str
    namespace: str | None
    custom: bool


class ResponsesBody(Struct):
    input: str | list[_Item] = []
    model: str | None = None
    instructions: str | None = None
    stream: bool | None = None
    max_output_tokens: Count | None = None
    temperature: Temperature | None = None
    top_p: Share | None = None
    tools: list[_Tool] | None = None
    tool_choice: Literal["auto", "none", "required"] | _Tool | None = None
    parallel_tool_calls: bool | None = None
    text: _TextOptions | None = None
    reasoning: _Reasoning | None = None
    previous_response_id: Any = None
    conversation: Any = None
    prompt: Any = None
    background: Any = None
    top_logprobs: Any = None

    def request(self) -> Request:
        names = "previous_response_id", "conversation", "prompt", "background", "top_logprobs"
        reading.refuse(self, *names)
        items = [_Item(content=self.input)] if isinstance(self.input, str) else self.input
        if not items:
            raise BadRequestError("`input` is empty. Send a text, or a list of items.")
        lead = [Message("system", self.instructions)] if self.instructions else []
        messages = reading.joined_replies([*lead, *map(_message, items)])
        return Request(self.model, messages, reading.checked(self._options()))

    def declared(self) -> Iterator[tuple[Tool, Declared]]:
        for outer in self.tools or ():
            namespace = outer.name if outer.type == "namespace" else None
            for tool in (outer.tools or ()) if namespace else (outer,):
                if tool.type not in ("function", "custom"):
                    reading.leave_out_hosted(tool.type)
                    continue
                custom = tool.type == "custom"
                schema = _FREE_TEXT if custom else tool.parameters or {}
                flat = Tool(_flat(tool.name, namespace), tool.description or "", schema)
                yield flat, Declared(tool.name, namespace, custom)

    def _options(self) -> Options:
        choice = self.tool_choice or "auto"
        if isinstance(choice, _Tool) and choice.type not in ("function", "custom"):
            raise reading.unsupported_choice(choice.type)
        wanted = self.text.format if self.text else None
        thinking, budget = reading.thinking_for(self.reasoning.effort if self.reasoning else None)
        return Options(
            tools=tuple(tool for tool, _ in self.declared()),
            tool_choice="required" if isinstance(choice, _Tool) else choice,
            forced_tool=_flat(choice.name, choice.namespace) if isinstance(choice, _Tool) else None,
            parallel_calls=self.parallel_tool_calls is not False,
            response_schema=(wanted.schema or {"type": "object"})
            if wanted and wanted.type != "text"
            else None,
            thinking=thinking,
            thinking_budget=budget,
            max_tokens=self.max_output_tokens,
            sampling=Sampling(temperature=self.temperature, top_p=self.top_p),
        )


def _flat(name: str, namespace: str | None) -> str:
    return f"{namespace.rstrip('_')}__{name}" if namespace else name


def _message(item: _Item) -> Message:
    match kind := item.type or ("item_reference" if item.content is None else "message"):
        case "message":
            return _said("system" if item.role == "developer" else item.role, item.content)
        case "reasoning":
            return Message(
                "assistant", reasoning=_said("user", item.content or item.summary).content
            )
        case "function_call" | "custom_tool_call":
            given = item.arguments if kind == "function_call" else {"input": item.input}
            call = ToolCall(item.call_id, _flat(item.name, item.namespace), as_text(given))
            return Message("assistant", tool_calls=(call,))
        case "function_call_output" | "custom_tool_call_output":
            return _said("tool", item.output, item.call_id)
        case _:
            raise reading.unsupported_content(kind)


def _said(role: Role, content: str | list[_Part] | None, call_id: str | None = None) -> Message:
    parts = [_Part("text", content)] if isinstance(content, str) else content or []
    for part in parts:
        if not (part.type.endswith(("text", "refusal")) or part.image_url):
            raise reading.unsupported_content(part.type)
    text = "\n".join(part.text or part.refusal for part in parts if not part.image_url)
    images = tuple(part.image_url for part in parts if part.image_url)
    return Message(role, text, tool_call_id=call_id, images=images)
