"""The tools and conversations that these tests share."""

import json

from demur.chat import Message, Options, Reasoning, Request, Text, Tool, ToolCall
from demur.engine.formats.marks import HIDE

WEATHER = Tool(
    "get_weather",
    "Get the weather in a city",
    {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "Its name"},
            "unit": {"type": "string", "enum": ["c", "f"]},
            "days": {"type": "integer", "minimum": 1, "maximum": 7},
        },
        "required": ["city"],
    },
)
EDIT = Tool(
    "edit",
    "Change a file",
    {
        "type": "object",
        "properties": {
            "path": {"type": "string"},
            "text": {"type": "string"},
            "force": {"type": "boolean"},
            "lines": {"type": "array", "items": {"type": "integer"}},
            "meta": {"type": "object", "properties": {"note": {"type": "string"}}},
        },
        "required": ["path"],
    },
)
TOOLS = (WEATHER, EDIT)


def system(text):
    return Message("system", text)


def user(text):
    return Message("user", text)


def assistant(text="", *calls, reasoning=""):
    return Message("assistant", text, reasoning, calls)


def call(name, id="c1", **arguments):  # noqa: A002
    return ToolCall(id, name, json.dumps(arguments))


def result(text, id="c1"):  # noqa: A002
    return Message("tool", text, tool_call_id=id)


def request(*messages, **options):
    return Request(None, messages, Options(**options))


def written(scribe, *messages, **options):
    return scribe.write(request(*messages, **options)).text.replace(HIDE, "")


def summary(events):
    """The reasoning, the text, and each call's name and arguments."""
    return (
        "".join(event.text for event in events if isinstance(event, Reasoning)),
        "".join(event.text for event in events if isinstance(event, Text)),
        [(e.name, json.loads(e.arguments)) for e in events if isinstance(e, ToolCall)],
    )
