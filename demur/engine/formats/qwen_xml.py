"""XML parameters, as Qwen3.5 and Qwen3-Coder write them.

<tool_call>
<function=read>
<parameter=path>
a.txt
</parameter>
</function>
</tool_call>

A string is written bare and anything else as JSON, so only the schema can tell 1 from "1".
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from demur.arguments import decode
from demur.chat import Tool
from demur.engine.formats.gbnf import Rules, choice, literal
from demur.engine.formats.notation import Bare, Json
from demur.engine.formats.schema import Schema, Shapes, has_type, parameters_of, property_of
from demur.engine.formats.tool_format import Call
from demur.engine.formats.values import Values

_FUNCTION = re.compile(r"\s*<function=(.*)>(?=\n)")
_PARAMETER = re.compile(r"\s*<parameter=(.*)>(?=\n)")
_FUNCTION_END = re.compile(r"\s*</function>\s*")
_VALUE_END = "\n</parameter>"
# The template prints these with Python's str(), so that is how the model has seen them.
_PYTHON_WORDS = {"True": True, "False": False, "None": None}


class QwenXml:
    name = "qwen-xml"
    opener = "<tool_call>"
    closer = "</tool_call>"
    inner_tags: tuple[str, ...] = ()

    def body(self, rules: Rules, tool: Tool) -> str:
        schema = parameters_of(tool)
        parameters = _Parameters(Json(rules), schema, ordered=False)
        members = choice([parameters.listed(shape) for shape in parameters.shapes.possible(schema)])
        start, end = literal(f"\n<function={tool.name}>\n"), literal("</function>\n")
        return f"{start} {members} {end}"

    def parse(self, body: str, tools: Mapping[str, Tool]) -> Call | None:
        function = _FUNCTION.match(body)
        if not function or function[1] not in tools:
            return None
        texts, at = {}, function.end()
        while parameter := _PARAMETER.match(body, at):
            end = body.find(_VALUE_END, parameter.end())
            if end < 0:
                return None
            texts[parameter[1]], at = body[parameter.end() + 1 : end], end + len(_VALUE_END)
        if not _FUNCTION_END.fullmatch(body, at):
            return None
        return Call(function[1], _typed(texts, parameters_of(tools[function[1]])))


class _Parameters(Values):
    """Only the outermost object is XML."""

    def listed(self, shape: Schema) -> str:
        return self.members(shape, self._named, self._unnamed, separator="")

    def _named(self, name: str, schema: Schema) -> str:
        return f"{literal(f'<parameter={name}>')} {self._value(schema)}"

    def _unnamed(self, taken: Sequence[str], _: Schema, schema: Schema) -> str:
        return f'"<parameter=" {self.rules.word_except(taken, "<>")} ">" {self._value(schema)}'

    def _value(self, schema: Schema) -> str:
        bare, forms = Bare(self.rules, _VALUE_END, follows="\n"), []
        shapes = self.shapes.possible(schema)
        for shape in shapes:
            if "enum" in shape:
                forms += [
                    literal(value) if isinstance(value, str) else self.notation.constant(value)
                    for value in shape["enum"]
                ]
            elif shape["type"] == "string":
                forms.append(self.text(shape, bare))
            else:
                forms.append(self.of_shape(shape))
        forms += [literal(word) for word, value in _PYTHON_WORDS.items() if _fits(value, shapes)]
        value = rf'"\n" {choice(forms)}'
        # Models often write an empty string without its blank line.
        empty = "?" if _fits("", shapes) else ""
        return self.rules.add(rf'({value}){empty} {literal(_VALUE_END)} "\n"')


def _typed(texts: dict[str, str], schema: Schema) -> dict[str, Any]:
    """Read the values by the first of the schema's alternatives that they all fit."""
    shapes = Shapes(schema)
    readings = []
    for shape in shapes.possible(schema):
        allowed = {name: shapes.of(property_of(shape, name)) for name in texts}
        values = {name: _read(text, allowed[name]) for name, text in texts.items()}
        faults = sum(not _fits(values[name], allowed[name]) for name in values)
        faults += sum(name not in values for name in shape.get("required", ()))
        readings.append((faults, values))
    return min(readings, key=lambda reading: reading[0])[1]


def _read(text: str, shapes: list[Schema]) -> Any:
    if any(text in shape.get("enum", ()) for shape in shapes):
        return text
    try:
        value = _PYTHON_WORDS[text] if text in _PYTHON_WORDS else decode(text)
    except ValueError:
        return text
    return value if not isinstance(value, str) and _fits(value, shapes) else text


def _fits(value: Any, shapes: list[Schema]) -> bool:
    """By its type, and for the empty string by whether the schema says anything against it."""
    return any(
        any(value == one and isinstance(one, bool) == isinstance(value, bool) for one in s["enum"])
        if "enum" in s
        else has_type(value, s["type"])
        and not (value == "" and (s.get("minLength") or "pattern" in s or "format" in s))
        for s in shapes
    )
