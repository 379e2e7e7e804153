"""What a chat template can do, found by trying it. Each trial is made when it is first needed."""

from collections.abc import Collection
from functools import cached_property
from typing import Any, NamedTuple

from demur.chat import Tool
from demur.engine.formats.template import ChatTemplate, Turn
from demur.engine.formats.thoughts import find_thought
from demur.engine.formats.tool_format import Call, ToolFormat
from demur.errors import BadModelError, BadRequestError

_TOOL = Tool("probe_tool", "A probe.", {"type": "object", "properties": {"a": {"type": "string"}}})
_CALL = Call(_TOOL.name, {"a": "b"})


class ToolSupport(NamedTuple):
    form: ToolFormat
    lists_tools: bool  # the template writes the definitions,
    writes_calls: bool  # and the calls and their results


class Habits:
    def __init__(self, template: ChatTemplate, special_tokens: Collection[str]) -> None:
        self._template = template
        self._special_tokens = special_tokens
        self._thinks: dict[bool | None, bool] = {}
        self.thought = find_thought(template.source, special_tokens)

    @cached_property
    def takes_system(self) -> bool:
        return self._shows("system", "user")

    @cached_property
    def takes_late_system(self) -> bool:
        return self._shows("system", "system", "user", "system", "assistant", "system", "user")

    @cached_property
    def takes_any_order(self) -> bool:
        return self._shows("assistant", "user", "user", "assistant", "assistant", "user")

    @cached_property
    def needs_user(self) -> bool:
        return not self._shows("system")

    def thinks(self, wanted: bool | None) -> bool:
        """Whether a reply starts with a thought, when the request says `wanted`."""
        if wanted is False or not (thought := self.thought):
            return False
        if wanted not in self._thinks:
            text = self._try(_turns("user"), thinking=wanted)
            switched_on = "enable_thinking" in self._template.source
            self._thinks[wanted] = thought.open_after(text) or (
                switched_on and not thought.closed_after(text)
            )
        return self._thinks[wanted]

    @cached_property
    def tools(self) -> ToolSupport:
        """A format is the template's own if it can read back a call that the template wrote."""
        from demur.engine.formats.gemma import Gemma
        from demur.engine.formats.generic import Generic
        from demur.engine.formats.hermes import Hermes
        from demur.engine.formats.qwen_xml import QwenXml

        call = {"id": "probe0001", "type": "function", "function": _CALL._asdict()}
        turns = _turns("user", "assistant", "tool")
        turns[1] |= {"content": "", "tool_calls": [call]}
        turns[2] |= {"tool_call_id": call["id"], "name": _TOOL.name}
        tools = [definition(_TOOL)]
        listing, history = self._try(turns[:1], tools), self._try(turns, tools)
        lists_tools, has_own_calls = _TOOL.name in listing, _TOOL.name in self._try(turns)
        if lists_tools and turns[2]["content"] in history:
            for form in (Hermes(), QwenXml(), Gemma()):
                body = history.rpartition(form.opener)[2].partition(form.closer)[0]
                if form.opener in history and form.parse(body, {_TOOL.name: _TOOL}) == _CALL:
                    return ToolSupport(form, lists_tools=True, writes_calls=True)
        # SmolLM3 was trained on Hermes JSON, but its templates leave the calls, or all, to us.
        if not has_own_calls:
            if lists_tools and Hermes.opener in listing and '"arguments"' in listing:
                return ToolSupport(Hermes(), lists_tools=True, writes_calls=False)
            if not lists_tools and Hermes.opener in self._special_tokens:
                return ToolSupport(Hermes(), lists_tools=False, writes_calls=False)
        return ToolSupport(Generic(), lists_tools=False, writes_calls=False)

    def _shows(self, *roles: str) -> bool:
        """Whether every message comes out, in its place."""
        turns = _turns(*roles)
        text = self._try(turns)
        places = [text.find(turn["content"]) for turn in turns]
        return min(places) >= 0 and places == sorted(places)

    def _try(
        self, turns: list[Turn], tools: list[Any] | None = None, thinking: bool | None = None
    ) -> str:
        try:
            return self._template.render(turns, tools, thinking)
        except BadModelError:
            raise
        except BadRequestError:
            return ""


def definition(tool: Tool) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def _turns(*roles: str) -> list[Turn]:
    return [{"role": role, "content": f"probe-{at}"} for at, role in enumerate(roles)]
