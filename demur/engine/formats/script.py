"""From a request to the text of its prompt."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from demur.chat import Message, Options, Request, Tool
from demur.engine.formats import marks
from demur.engine.formats.habits import Habits, definition
from demur.engine.formats.history import arrange
from demur.engine.formats.template import CHATML, OUTSIDE_SERVER, ChatTemplate
from demur.errors import BadRequestError

_NO_TEMPLATE = (
    "This model's file has no chat template, so demur uses ChatML. "
    "If the replies are poor, pick an instruction-tuned model."
)
_GENERIC_TOOLS = (
    "demur does not know this model's own tool format, so it uses a generic one, which the model "
    f"may follow less well. If it has its own, run the model in {OUTSIDE_SERVER}."
)
_SCHEMA_KEYWORDS = frozenset(("description", "type", "properties", "required", "nullable"))


class Script(NamedTuple):
    text: str  # what came from the request is shielded with `marks.HIDE`
    places: dict[str, int]  # where in the text each of `marks.PLACES` is
    thinking: bool
    notice: str | None


class Scribe:
    def __init__(
        self, source: str | None, special_tokens: Collection[str] = (), bos: str = "", eos: str = ""
    ) -> None:
        self._template = ChatTemplate(source or CHATML, bos, eos)
        self._notices = [] if source else [_NO_TEMPLATE]
        self.shield = marks.Shield(special_tokens)
        self.habits = Habits(self._template, special_tokens)
        self._definitions = lru_cache(maxsize=4)(self._define)

    def write(self, request: Request) -> Script:
        try:
            return self._write(request.messages, request.options)
        except RecursionError:
            raise BadRequestError("A tool's schema is nested too deeply. Flatten it.") from None

    def _write(self, history: Sequence[Message], options: Options) -> Script:
        _check(options)
        messages = [replace(m, content=self.shield.text(m.content)) for m in history]
        begun = messages.pop().content if _continues(messages, options) else ""
        _mark_places(messages)
        tools: list[Any] = []
        instructions, notices = "", self._notices
        if options.tools:
            support = self.habits.tools
            tools, instructions = self._definitions(msgspec.msgpack.encode(options.tools))
            notices = notices + [_GENERIC_TOOLS] * (support.form.name == "generic")
        turns = arrange(messages, self.habits, self.shield, instructions)
        wanted = False if begun else options.thinking
        text, places = marks.locate(self._template.render(turns, tools, wanted))
        if text.endswith("<turn|>\n"):
            text += "<|turn>model\n"  # Gemma 4 omits this when calls came with text
        thinking = False
        if thought := self.habits.thought:
            opening = text[-64:]
            if wanted is False and thought.open_after(opening):
                text += f"\n{thought.closer}\n\n"  # the template has no switch
            elif not thought.closed_after(opening):
                thinking = thought.open_after(opening) or self.habits.thinks(wanted)
        thinking = thinking and options.thinking_budget != 0
        return Script(text + begun, places, thinking, " ".join(notices) or None)

    def _define(self, encoded: bytes) -> tuple[list[Any], str]:
        """Definitions for the template, or else instructions for the system message."""
        tools = msgspec.msgpack.decode(encoded, type=list[Tool])
        definitions = [self.shield.value(definition(tool)) for tool in tools]
        if self.habits.tools.lists_tools:
            return [_keeping_properties(one) for one in definitions], ""
        from demur.engine.formats.generic import instructions

        return [], instructions(definitions)


def _check(options: Options) -> None:
    names = [tool.name for tool in options.tools]
    if options.forced_tool is not None and options.forced_tool not in names:
        raise BadRequestError(
            f"tool_choice names {options.forced_tool!r}, which is not among the tools "
            f"({', '.join(names) or 'there are none'}). Add it, or name another."
        )
    if options.tool_choice == "required" and not names:
        raise BadRequestError("tool_choice requires a call, but there are no tools. Add one.")


def _continues(messages: Sequence[Message], options: Options) -> bool:
    """A last message from the assistant is the start of the reply, if the reply can be text."""
    if not messages or options.tool_choice == "required" or options.response_schema is not None:
        return False
    return messages[-1].role == "assistant" and not messages[-1].tool_calls


def _mark_places(messages: list[Message]) -> None:
    places = []
    if users := [at for at, message in enumerate(messages) if message.role == "user"]:
        end = users[-1]
        while end + 1 < len(messages) and messages[end + 1].role == "system":
            end += 1  # it may be folded into the user's message
        places += [
            (users[0], marks.at_start, marks.FIRST_USER),
            (users[-1], marks.at_start, marks.LAST_USER),
            (end, marks.at_end, marks.TURN_END),
        ]
    if messages and messages[-1].role != "assistant":
        places.append((len(messages) - 1, marks.at_end, marks.HISTORY_END))
    for at, put, mark in places:
        messages[at] = replace(messages[at], content=put(messages[at].content, mark))


def _keeping_properties(value: Any, *, names: bool = False) -> Any:
    """Gemma 4's template skips a parameter that is named like a keyword, such as `description`."""
    if isinstance(value, list):
        return [_keeping_properties(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key + marks.HIDE * (names and key in _SCHEMA_KEYWORDS): _keeping_properties(
            item, names=key == "properties" and not names
        )
        for key, item in value.items()
    }
