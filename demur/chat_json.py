"""Messages in OpenAI's chat form, as plain JSON values."""

import json
from typing import Any

from demur.chat import Message, Role, ToolCall

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


def read_message(value: object) -> Message:
    """Whatever can be made of it: recorded histories come in every shape."""
    fields = _object(value)
    calls = fields.get("tool_calls")
    return Message(
        role=role_of(value) or "user",
        content=_content(fields.get("content")),
        reasoning=_text(fields.get("reasoning_content") or fields.get("reasoning")),
        tool_calls=tuple(map(_read_call, calls)) if isinstance(calls, list) else (),
        tool_call_id=_text(fields.get("tool_call_id")) or None,
    )


def role_of(value: object) -> Role | None:
    """None for a message whose role is missing or not known."""
    return _ROLES.get(_text(_object(value).get("role")).strip().lower())


def message_json(message: Message) -> dict[str, Any]:
    fields: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.images:
        images = ({"type": "image_url", "image_url": {"url": url}} for url in message.images)
        fields["content"] = [{"type": "text", "text": message.content}, *images]
    if message.reasoning:
        fields["reasoning_content"] = message.reasoning
    if message.tool_calls:
        fields["tool_calls"] = list(map(call_json, message.tool_calls))
    if message.tool_call_id:
        fields["tool_call_id"] = message.tool_call_id
    return fields


def call_json(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def _read_call(value: object) -> ToolCall:
    call = _object(value)
    function = _object(call.get("function")) or call
    arguments = _text(function.get("arguments")) or "{}"
    return ToolCall(_text(call.get("id")), _text(function.get("name")), arguments)


def _content(value: object) -> str:
    if not isinstance(value, list):
        return _text(value)
    parts = (_object(part).get("text", _object(part).get("refusal", part)) for part in value)
    return "\n".join(map(_text, parts))


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # Half a surrogate pair, from a string cut in the middle, could not be encoded again.
    return text if text.isascii() else text.encode(errors="replace").decode()
