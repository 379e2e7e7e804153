"""Any history as one that servers and their templates accept, with nothing left out.

What becomes of a message depends only on those before it, so the server's cache still matches.
"""

from collections.abc import Sequence

import msgspec
from msgspec import structs

from demur.chat import Message, ToolCall

_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])


def portable(messages: Sequence[Message]) -> list[Message]:
    arranged: list[Message] = []
    for message in messages:
        if message.role == "system" and arranged:
            _add_late_system(arranged, message.content)
        elif all(map(_is_object, message.tool_calls)):
            arranged.append(message)
        else:
            calls = tuple(map(_with_object, message.tool_calls))
            arranged.append(structs.replace(message, tool_calls=calls))
    return arranged


def _add_late_system(arranged: list[Message], text: str) -> None:
    """Many templates refuse or drop any system message but the first."""
    last = arranged[-1]
    text = text if last.role == "system" else f"<system>\n{text}\n</system>"
    if last.role == "assistant":
        arranged.append(Message("user", text))
    else:
        arranged[-1] = structs.replace(last, content=f"{last.content}\n\n{text}")


def _is_object(call: ToolCall) -> bool:
    try:
        _OBJECT.decode(call.arguments)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return False
    return True


def _with_object(call: ToolCall) -> ToolCall:
    """One call with broken arguments would have the server refuse every later request."""
    if _is_object(call):
        return call
    kept = {"arguments": call.arguments} if call.arguments.strip() else {}
    return structs.replace(call, arguments=msgspec.json.encode(kept).decode())
