"""`no_action_needed`: a way out for a model that has tools and would otherwise use one anyway."""

import msgspec
from msgspec import structs

from demur.chat import Message, Request, Tool

NAME = "no_action_needed"
_TOOL = Tool(
    NAME,
    "Call this instead of any other tool when nothing needs doing: the request is already "
    "met, or acting would not help. It ends your turn.",
    {
        "type": "object",
        "properties": {"explanation": {"type": "string", "description": "Why, for the user."}},
        "required": ["explanation"],
    },
)


class _Arguments(msgspec.Struct):
    explanation: str = ""


def offered(request: Request) -> Request:
    options = request.options
    free = options.tool_choice == "auto" and options.response_schema is None
    if not (options.tools and free) or any(tool.name == NAME for tool in options.tools):
        return request
    return structs.replace(request, options=structs.replace(options, tools=(*options.tools, _TOOL)))


def taken_out(reply: Message, request: Request) -> tuple[Message, str | None]:
    """The reply without demur's own tool, and the explanation if that was all that it called."""
    ours = [call for call in reply.tool_calls if call.name == NAME]
    if not ours or request.options.tools[-1:] != (_TOOL,):
        return reply, None
    others = tuple(call for call in reply.tool_calls if call.name != NAME)
    try:
        explanation = msgspec.json.decode(ours[0].arguments, type=_Arguments).explanation
    except msgspec.DecodeError:
        explanation = ""
    answer = None if others else explanation.strip() or "No action is needed."
    return structs.replace(reply, tool_calls=others), answer
