"""Gemma 4's calls: JSON with bare keys, and strings that are delimited instead of escaped.

<|tool_call>call:read{path:<|"|>a.txt<|"|>,lines:[1,20]}<tool_call|>
"""

import json
import re
from collections.abc import Mapping, Sequence

from demur.arguments import as_object
from demur.chat import Tool
from demur.engine.formats.gbnf import Rules, literal
from demur.engine.formats.notation import Bare, Json
from demur.engine.formats.schema import parameters_of
from demur.engine.formats.tool_format import Call
from demur.engine.formats.values import Values

_QUOTE = '<|"|>'
_NOT_IN_KEYS = ":,{}[]< "
_IN_KEYS = rf"[^{re.escape(_NOT_IN_KEYS)}\x00-\x1f]"
_KEY = re.compile(f"{_IN_KEYS}++")
_KEY_OR_NONE = re.compile(rf"(?<!{_IN_KEYS})({_KEY.pattern})\s*+:|\bNone\b")


class Gemma:
    name = "gemma"
    opener = "<|tool_call>"
    closer = "<tool_call|>"
    inner_tags: tuple[str, ...] = (_QUOTE,)

    def body(self, rules: Rules, tool: Tool) -> str:
        schema = parameters_of(tool)
        arguments = Values(_Notation(rules), schema, ordered=False).of(schema)
        return f"{literal(f'call:{tool.name}')} {arguments}"

    def parse(self, body: str, tools: Mapping[str, Tool]) -> Call | None:
        head, brace, rest = body.partition("{")
        name, parts = head.removeprefix("call:"), (brace + rest).split(_QUOTE)
        if name not in tools or len(parts) % 2 == 0:
            return None
        parts[0::2] = [_KEY_OR_NONE.sub(_as_json, part) for part in parts[0::2]]
        parts[1::2] = [json.dumps(part) for part in parts[1::2]]
        arguments = as_object("".join(parts))
        return None if arguments is None else Call(name, arguments)


def _as_json(found: re.Match[str]) -> str:
    return f"{json.dumps(found[1])}:" if found[1] else "null"


class _Notation(Json):
    quote = literal(_QUOTE)
    null = '("null" | "None")'  # the template prints it with Python's str()

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self.strings = Bare(rules, _QUOTE)

    def key(self, name: str) -> str:
        return f"{literal(name) if _KEY.fullmatch(name) else self.constant(name)} {self.colon}"

    def other_key(self, taken: Sequence[str]) -> str:
        return f"{self.rules.word_except(taken, _NOT_IN_KEYS)} {self.colon}"

    def string(self, value: str) -> str:
        return literal(_QUOTE + value + _QUOTE)
