"""Generated requests, and how a client of each dialect would spell them."""

import json

import msgspec
from hypothesis import strategies as st

from demur.chat import Message, Options, Request, Sampling, Tool, ToolCall

AWKWARD = ["\n", "\r\n\r\n", "\u2028", "data: [DONE]", '"', "\\", "\0", "😀", " "]
WORDS = st.text(min_size=1, max_size=8) | st.sampled_from(AWKWARD)
TEXT = st.just("") | WORDS
NAMES = st.sampled_from(["bash", "read_file", "mcp__files__list"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from([0.5, -1e300]) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=4,
)
OBJECTS = st.dictionaries(TEXT, JSON, max_size=2)
CALLS = st.builds(
    ToolCall,
    st.uuids().map("call_{}".format),
    NAMES,
    OBJECTS.map(lambda value: msgspec.json.encode(value).decode()),
)
_IMAGES = st.sampled_from([(), (), ("data:image/png;base64,AAAA", "https://example.com/a.png")])
_EFFORTS = {
    (False, None): "none",
    (True, 1024): "low",
    (True, 4096): "medium",
    (True, None): "high",
}


@st.composite
def requests(draw):
    """What all three dialects can say."""
    messages = draw(st.lists(st.builds(Message, st.just("system"), WORDS), max_size=1))
    said = st.builds(Message, st.sampled_from(["user", "user", "system"]), WORDS, images=_IMAGES)
    messages.append(Message("user", draw(WORDS)))
    for _ in range(draw(st.integers(0, 2))):
        calls = tuple(draw(st.lists(CALLS, max_size=2)))
        messages.append(Message("assistant", draw(TEXT if calls else WORDS), draw(TEXT), calls))
        messages += [Message("tool", draw(TEXT), tool_call_id=call.id) for call in calls]
        messages += draw(st.lists(said, min_size=0 if calls else 1, max_size=3))
    tools = tuple(draw(st.lists(st.builds(Tool, NAMES, TEXT, OBJECTS), max_size=2)))
    choice = draw(st.sampled_from(["auto", "none", *["required"] * bool(tools)]))
    forced = [None, *(tool.name for tool in tools if choice == "required")]
    thinking, budget = draw(st.sampled_from(list(_EFFORTS)))
    share = st.none() | st.floats(0, 1)
    options = Options(
        tools=tools,
        tool_choice=choice,
        forced_tool=draw(st.sampled_from(forced)),
        parallel_calls=draw(st.booleans()),
        response_schema=draw(st.none() | st.dictionaries(TEXT, JSON, min_size=1)),
        thinking=thinking,
        thinking_budget=budget,
        max_tokens=draw(st.none() | st.integers(1, 10**6)),
        sampling=Sampling(temperature=draw(share), top_p=draw(share)),
    )
    return Request(draw(st.none() | WORDS), tuple(messages), options)


def as_chat(request):
    def message(m):
        images = [{"type": "image_url", "image_url": {"url": url}} for url in m.images]
        return {
            "role": m.role,
            "content": [{"type": "text", "text": m.content}, *images] if images else m.content,
            "reasoning_content": m.reasoning,
            "tool_call_id": m.tool_call_id,
            "tool_calls": [
                {"id": c.id, "function": {"name": c.name, "arguments": c.arguments}}
                for c in m.tool_calls
            ],
        }

    options = request.options
    forced = options.forced_tool and {"type": "function", "function": {"name": options.forced_tool}}
    schema = options.response_schema
    return _common(request) | {
        "messages": list(map(message, request.messages)),
        "tools": [{"type": "function", "function": _function(tool)} for tool in options.tools],
        "tool_choice": forced or options.tool_choice,
        "parallel_tool_calls": options.parallel_calls,
        "response_format": schema and {"type": "json_schema", "json_schema": {"schema": schema}},
        "reasoning_effort": _effort(options),
        "max_completion_tokens": options.max_tokens,
    }


def as_responses(request):
    def items(m):
        if m.role == "tool":
            yield {"type": "function_call_output", "call_id": m.tool_call_id, "output": m.content}
            return
        if m.reasoning:
            thought = {"type": "reasoning_text", "text": m.reasoning}
            yield {"type": "reasoning", "content": [thought]}
        if m.content:
            kind = "output_text" if m.role == "assistant" else "input_text"
            images = [{"type": "input_image", "image_url": url} for url in m.images]
            yield {"role": m.role, "content": [{"type": kind, "text": m.content}, *images]}
        for c in m.tool_calls:
            yield {
                "type": "function_call",
                "call_id": c.id,
                "name": c.name,
                "arguments": c.arguments,
            }

    options, (system, rest) = request.options, _leading_system(request)
    forced = options.forced_tool and {"type": "function", "name": options.forced_tool}
    schema = options.response_schema
    return _common(request) | {
        "instructions": system,
        "input": [item for message in rest for item in items(message)],
        "tools": [{"type": "function", **_function(tool)} for tool in options.tools],
        "tool_choice": forced or options.tool_choice,
        "parallel_tool_calls": options.parallel_calls,
        "text": {"format": schema and {"type": "json_schema", "schema": schema}},
        "reasoning": {"effort": _effort(options)},
        "max_output_tokens": options.max_tokens,
    }


def as_messages(request):
    def blocks(m):
        if m.role == "tool":
            yield {"type": "tool_result", "tool_use_id": m.tool_call_id, "content": m.content}
            return
        if m.reasoning:
            yield {"type": "thinking", "thinking": m.reasoning, "signature": "x"}
        if m.content:
            yield {"type": "text", "text": m.content}
        for url in m.images:
            media_type, inline, data = url.removeprefix("data:").partition(";base64,")
            source = {"type": "base64", "media_type": media_type, "data": data}
            yield {"type": "image", "source": source if inline else {"type": "url", "url": url}}
        for c in m.tool_calls:
            yield {"type": "tool_use", "id": c.id, "name": c.name, "input": json.loads(c.arguments)}

    options, (system, rest) = request.options, _leading_system(request)
    turns = []
    for before, message in zip((None, *rest), rest, strict=False):
        # A reply's results, and what the person adds to them, make one turn.
        if not (before and before.role == "tool" and message.role in ("tool", "user")):
            turns.append(
                {"role": "user" if message.role == "tool" else message.role, "content": []}
            )
        turns[-1]["content"] += blocks(message)
    choice = "tool" if options.forced_tool else options.tool_choice.replace("required", "any")
    schema = options.response_schema
    return _common(request) | {
        "system": system,
        "messages": turns,
        "tools": [_function(tool, "input_schema") for tool in options.tools],
        "tool_choice": {
            "type": choice,
            "name": options.forced_tool,
            "disable_parallel_tool_use": not options.parallel_calls,
        },
        "output_config": {"format": schema and {"type": "json_schema", "schema": schema}},
        "thinking": {
            "type": "enabled" if options.thinking else "disabled",
            "budget_tokens": options.thinking_budget,
        },
        "max_tokens": options.max_tokens,
    }


def _common(request):
    sampling = request.options.sampling
    return {"model": request.model, "temperature": sampling.temperature, "top_p": sampling.top_p}


def _function(tool, schema_field="parameters"):
    return {"name": tool.name, "description": tool.description, schema_field: tool.parameters}


def _effort(options):
    return _EFFORTS[options.thinking, options.thinking_budget]


def _leading_system(request):
    first, *rest = request.messages
    return (first.content, rest) if first.role == "system" else (None, request.messages)
