"""Hermes JSON, as Qwen2.5, Qwen3 and SmolLM3 write it.

<tool_call>
{"name": "read", "arguments": {"path": "a.txt"}}
</tool_call>
"""

import json
from collections.abc import Mapping

from demur.arguments import as_object
from demur.chat import Tool
from demur.engine.formats.gbnf import Rules, literal
from demur.engine.formats.notation import Json
from demur.engine.formats.schema import parameters_of
from demur.engine.formats.tool_format import Call
from demur.engine.formats.values import Values


class Hermes:
    name = "hermes"
    opener = "<tool_call>"
    closer = "</tool_call>"
    inner_tags: tuple[str, ...] = ()
    ordered = False

    def body(self, rules: Rules, tool: Tool) -> str:
        notation, schema = Json(rules), parameters_of(tool)
        arguments = Values(notation, schema, ordered=self.ordered).of(schema)
        name = f"{notation.key('name')} {notation.constant(tool.name)}"
        members = f"{name} {notation.comma} {notation.key('arguments')} {arguments}"
        newline = literal("\n")
        return f"{newline}? {notation.enclose('{', members, '}')} {newline}?"

    def parse(self, body: str, tools: Mapping[str, Tool]) -> Call | None:
        match as_object(body):
            case {"name": str(name), "arguments": dict(arguments)} if name in tools:
                return Call(name, arguments)
        return None

    def write(self, call: Call) -> str:
        """For a template that does not write calls itself."""
        return f"{self.opener}\n{json.dumps(call._asdict(), ensure_ascii=False)}\n{self.closer}"
