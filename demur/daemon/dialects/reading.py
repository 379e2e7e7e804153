"""What the three dialects' requests have in common."""

from collections.abc import Iterable
from itertools import groupby
from typing import Annotated, Literal

from msgspec import Meta, structs

from demur.chat import Message, Options
from demur.daemon.log import log_once
from demur.errors import BadRequestError

_NO_CONTEXT_IS_LONGER = 2**31 - 1
_EFFORT_TOKENS = {"low": 1024, "medium": 4096}

Share = Annotated[float, Meta(ge=0, le=1)]
Penalty = Annotated[float, Meta(ge=-2, le=2)]
Temperature = Annotated[float, Meta(ge=0, le=100)]
TopK = Annotated[int, Meta(ge=-1, le=_NO_CONTEXT_IS_LONGER)]
Count = Annotated[int, Meta(ge=1)]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


def thinking_for(effort: Effort | None) -> tuple[bool | None, int | None]:
    """Whether to think, and for how many tokens."""
    return effort and effort not in ("none", "minimal"), _EFFORT_TOKENS.get(effort or "")


def refuse(body: object, *names: str, **conditions: bool) -> None:
    """Fields that would change the answer, and that demur does not support."""
    given = {name: getattr(body, name) not in (None, False, 0, []) for name in names} | conditions
    for name in filter(given.__getitem__, given):
        raise BadRequestError(f"`{name}` is not supported. Leave it out of the request.")


def unsupported_content(kind: str) -> BadRequestError:
    return BadRequestError(f"Content of type {kind[:80]!r} is not supported. Send it as text.")


def unsupported_choice(kind: str) -> BadRequestError:
    return BadRequestError(
        f"A `tool_choice` of type {kind[:80]!r} is not supported. Name one function, or none."
    )


def leave_out_hosted(kind: str) -> None:
    log_once(f"The hosted tool {kind[:80]!r} is left out: only its provider's servers can run it.")


def checked(options: Options) -> Options:
    if options.forced_tool and options.forced_tool not in (tool.name for tool in options.tools):
        raise BadRequestError(f"tool_choice names {options.forced_tool!r}. Add it to `tools`.")
    if options.tool_choice == "required" and not options.tools:
        raise BadRequestError("tool_choice requires a call. Add at least one function to `tools`.")
    ceiling = options.max_tokens and min(options.max_tokens, _NO_CONTEXT_IS_LONGER)
    return structs.replace(options, max_tokens=ceiling)


def joined_replies(messages: Iterable[Message]) -> tuple[Message, ...]:
    """With the reasoning, text and calls of one reply, which came as several items, made one."""
    joined: list[Message] = []
    for role, group in groupby(messages, lambda message: message.role):
        items = list(group)
        joined += [_one_reply(items)] if role == "assistant" and len(items) > 1 else items
    return tuple(joined)


def _one_reply(items: list[Message]) -> Message:
    return Message(
        "assistant",
        "".join(item.content for item in items),
        "".join(item.reasoning for item in items),
        tuple(call for item in items for call in item.tool_calls),
        images=tuple(image for item in items for image in item.images),
    )
