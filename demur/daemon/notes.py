"""demur's own lines in a reply's text: for the person, and never shown to the model again."""

import re

from msgspec import structs

from demur.chat import Message, Request

_MARK = "[demur] "
_NOTE = re.compile(rf"\n{{0,2}}^{re.escape(_MARK)}.*\n*", re.MULTILINE)


def note(text: str, *, after_text: bool) -> str:
    return ("\n\n" if after_text else "") + _MARK + " ".join(text.split()) + "\n\n"


def without_notes(request: Request) -> Request:
    return structs.replace(request, messages=tuple(map(cleaned, request.messages)))


def cleaned(message: Message) -> Message:
    if message.role != "assistant" or _MARK not in message.content:
        return message
    return structs.replace(message, content=_NOTE.sub("\n\n", message.content).strip())


def reminded(request: Request, sentence: str) -> Request:
    """With a nudge for the model at the end of its last message."""
    *earlier, last = request.messages
    if last.role == "assistant":
        earlier, last = [*earlier, last], Message("user")
    last = structs.replace(last, content=f"{last.content}\n\n{_MARK}{sentence}".lstrip())
    return structs.replace(request, messages=(*earlier, last))


def withheld(request: Request, reply: Message, sentence: str) -> Request:
    """With a reply whose calls were not run, and the reason in place of each result."""
    text = f"{_MARK}This call was not run. {sentence}"
    results = (Message("tool", text, tool_call_id=call.id) for call in reply.tool_calls)
    return structs.replace(request, messages=(*request.messages, reply, *results))
