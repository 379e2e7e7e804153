"""Any history as one that servers and their templates accept, with nothing left out.

What becomes of a message depends only on those before it, so the server's cache still matches.
"""

from collections.abc import Sequence

from msgspec import structs

from demur.arguments import as_object, as_text
from demur.chat import Message, ToolCall


def portable(messages: Sequence[Message]) -> list[Message]:
    arranged: list[tuple[Message, list[str]]] = []  # each with the texts that it is to hold
    for message in messages:
        if message.role != "system" or not arranged:
            arranged.append((message, [message.content]))
            continue
        # Many templates refuse or drop any system message but the first.
        last, texts = arranged[-1]
        text = message.content
        if last.role != "system":
            text = f"<system>\n{text}\n</system>"
        if last.role == "assistant":
            arranged.append((Message("user"), [text]))
        else:
            texts.append(text)
    return [
        structs.replace(
            message,
            content="\n\n".join(texts),
            tool_calls=tuple(map(_with_object, message.tool_calls)),
        )
        for message, texts in arranged
    ]


def _with_object(call: ToolCall) -> ToolCall:
    """One call with broken arguments would have the server refuse every later request."""
    if as_object(call.arguments) is not None:
        return call
    kept = {"arguments": call.arguments} if call.arguments.strip() else {}
    return structs.replace(call, arguments=as_text(kept))
