"""A draft as the body of a chat completion."""

from typing import Any

from msgspec import structs

from demur.chat import Options, Sampling
from demur.chat_json import message_json
from demur.engine.outside.history import portable
from demur.engine.protocol import Draft


def request_body(model: str, draft: Draft) -> dict[str, Any]:
    """Only what was asked for is set, since servers differ in what they refuse."""
    options, defaults = draft.options, structs.asdict(Sampling())
    sampling = {k: v for k, v in structs.asdict(options.sampling).items() if v != defaults[k]}
    schema = options.response_schema
    optional: dict[str, Any] = {
        "max_tokens": min(filter(None, (options.max_tokens, draft.limit)), default=None),
        "stop": options.stop or None,
        "thinking_budget_tokens": options.thinking_budget,
    }
    if schema is not None:
        named = {"name": "reply", "schema": schema}
        optional["response_format"] = {"type": "json_schema", "json_schema": named}
    if options.thinking is not None:
        optional["chat_template_kwargs"] = {"enable_thinking": options.thinking}
        optional["reasoning_effort"] = None if options.thinking else "none"  # Ollama's way
    return {
        "model": model,
        "messages": list(map(message_json, portable(draft.prompt.messages))),
        "stream": True,
        "stream_options": {"include_usage": True},
        **sampling,
        **_tool_fields(options),
        **{name: value for name, value in optional.items() if value is not None},
    }


def _tool_fields(options: Options) -> dict[str, Any]:
    # One tool and "required" forces it on every server; not all of them read a named choice.
    tools = [tool for tool in options.tools if options.forced_tool in (None, tool.name)]
    if not tools or options.tool_choice == "none":  # Ollama reads no choice at all
        return {}
    functions = (
        structs.asdict(tool)
        | {"parameters": tool.parameters or {"type": "object", "properties": {}}}
        for tool in tools
    )
    return {
        "tools": [{"type": "function", "function": function} for function in functions],
        **({} if options.tool_choice == "auto" else {"tool_choice": options.tool_choice}),
        **({} if options.parallel_calls else {"parallel_tool_calls": False}),
    }
