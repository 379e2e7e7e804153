"""Schemas, as llama.cpp's own matcher enforces them."""

import contextlib
import json
import re
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from demur.chat import Options, Tool
from demur.engine.formats.gemma import Gemma
from demur.engine.formats.grammar import answer_grammar
from demur.engine.formats.hermes import Hermes
from demur.engine.formats.qwen_xml import QwenXml
from demur.engine.worker.grammar import Grammar
from demur.errors import BadRequestError
from tests.formats.families import QWEN35

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
POINT = {"type": "object", "properties": {"x": INTEGER, "y": INTEGER}, "required": ["x"]}
TREE = {"properties": {"kids": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}
WIDE = {"properties": dict.fromkeys("abcdefgh", INTEGER), "required": ["c", "h"]}
# Each schema, values that it allows, and values that it does not.
CASES = [
    (STRING, ["", "12", "null", 'a "b"\n\\ <c> </d> é😀\n'], []),
    (INTEGER, [0, -12, 2**63], [1.5, "a", True]),
    ({"type": "number", "exclusiveMinimum": 0, "maximum": 1}, [0.001, 1, 1.0], [0, 1.01, -0.5]),
    ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, [1e6], [0]),
    ({"type": "boolean"}, [True, False], [1, None]),
    ({"type": ["integer", "null"]}, [3, None], ["a"]),
    ({"type": "integer", "nullable": True}, [3, None], [2.5]),
    ({"anyOf": [STRING, {"type": "null"}]}, ["a", "12", None], []),
    ({"enum": ["a b", "1", 2, None, [3]]}, ["a b", "1", 2, None, [3]], ["a", 3]),
    ({"const": {"k": "v"}}, [{"k": "v"}], [{"k": "w"}]),
    ({"type": "string", "minLength": 2, "maxLength": 4}, ["ab", "<é\n😀"], ["", "a", "abcde"]),
    ({"type": "string", "minLength": 1, "maxLength": 10**6}, ["a"], [""]),
    ({"type": "string", "pattern": r"^[a-c]+-\d{2}$|^x$"}, ["ab-12", "x"], ["ab-1", "d-12", "xx"]),
    ({"type": "string", "pattern": "b[^a]"}, ["abcd", 'b"'], ["ba", "b"]),
    ({"type": "string", "pattern": r"^(?!a)(x*)*\p{L}$"}, ["whatever"], []),
    ({"type": "string", "format": "date"}, ["2024-02-29"], ["2023-02-29", "2024-13-01"]),
    ({"items": INTEGER, "minItems": 1, "maxItems": 2}, [[1], [1, 2]], [[], [1, 2, 3], ["a"]]),
    ({"prefixItems": [INTEGER, STRING], "minItems": 2}, [[1, "a"]], [[1], ["a", 1], [1, "a", 2]]),
    ({"items": [INTEGER], "additionalItems": STRING}, [[], [1, "a", "b"]], [[1, 2]]),
    (POINT, [{"x": 1}, {"y": 2, "x": 1}], [{}, {"y": 2}, {"x": 1, "z": 2}]),
    (WIDE, [{"h": 1, "a": 2, "c": 3}], [{"a": 1, "c": 2}]),
    (POINT | {"additionalProperties": STRING}, [{"x": 1, "xx": "a"}], [{"x": 1, "y": "a"}]),
    ({"additionalProperties": INTEGER, "maxProperties": 1}, [{}, {"a": 1}], [{"a": 1, "b": 2}]),
    ({"patternProperties": {"^n_": INTEGER}}, [{}], [{"m": 1}]),
    ({"properties": {"a": False, "b:c": INTEGER}}, [{"b:c": 1}], [{"a": 1}]),
    ({"allOf": [POINT, {"required": ["y"]}]}, [{"x": 1, "y": 2}], [{"x": 1}]),
    ({"allOf": [{"type": "number", "minimum": 2}, INTEGER]}, [2], [1, 2.5]),
    ({"oneOf": [POINT, {"items": POINT}]}, [{"x": 1}, [{"x": 1}]], [[1]]),
    ({"$ref": "#/$defs/tree"}, [{"kids": [{"kids": [{}]}]}], [{"kids": [1]}]),
    ({}, [1, "a", None, {"a": [1.5, {"b": False}]}], []),
]


def gemma(value):
    if isinstance(value, dict):
        pairs = (f"{gemma(key) if ':' in key else key}:{gemma(v)}" for key, v in value.items())
        return f"{{{','.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{','.join(map(gemma, value))}]"
    return f'<|"|>{value}<|"|>' if isinstance(value, str) else json.dumps(value)


def xml(arguments):
    texts = {key: v if isinstance(v, str) else json.dumps(v) for key, v in arguments.items()}
    return "".join(f"<parameter={key}>\n{text}\n</parameter>\n" for key, text in texts.items())


BODIES = {
    Hermes: lambda given: json.dumps({"name": "t", "arguments": given}, ensure_ascii=False),
    QwenXml: lambda given: f"\n<function=t>\n{xml(given)}</function>\n",
    Gemma: lambda given: f"call:t{gemma(given)}",
}


@pytest.fixture(scope="module")
def judge(prompter):
    """Gives a function that says whether a text is a whole answer."""
    vocabulary = prompter(QWEN35).vocabulary

    def make(form=None, **options):
        grammar = Grammar(vocabulary, answer_grammar(Options(**options), form))
        return lambda text: grammar.matcher().take([*vocabulary.spell(text), vocabulary.eos_token])

    return make


@pytest.mark.parametrize("kind", BODIES)
@pytest.mark.parametrize(("schema", "good", "bad"), CASES, ids=str)
def test_a_call_is_held_to_its_schema_and_read_back(judge, kind, schema, good, bad):
    form = kind()
    tool = Tool("t", "", {"properties": {"v": schema}, "required": ["v"], "$defs": {"tree": TREE}})
    allows = judge(form, tools=(tool,))
    for value in good:
        body = BODIES[kind]({"v": value})
        assert allows(form.opener + body + form.closer), value
        assert json.dumps(form.parse(body, {"t": tool}).arguments) == json.dumps({"v": value})
    for arguments in [{}, *({"v": value} for value in bad)]:
        assert not allows(form.opener + BODIES[kind](arguments) + form.closer), arguments


@pytest.mark.parametrize("kind", BODIES)
def test_arguments_may_be_one_of_several_objects(judge, kind):
    def variant(name, value):
        return {"properties": {"kind": {"const": name}, "v": value}, "required": ["kind", "v"]}

    form, tool = kind(), Tool("t", "", {"oneOf": [variant("n", INTEGER), variant("s", STRING)]})
    allows = judge(form, tools=(tool,))
    for arguments in ({"kind": "n", "v": 1}, {"kind": "s", "v": "1"}):
        assert allows(form.opener + BODIES[kind](arguments) + form.closer)
        assert form.parse(BODIES[kind](arguments), {"t": tool}).arguments == arguments
    assert not allows(form.opener + BODIES[kind]({"kind": "n", "v": "a"}) + form.closer)


@pytest.mark.parametrize("kind", BODIES)
def test_a_tool_with_no_schema_takes_no_arguments(judge, kind):
    allows = judge(kind(), tools=(Tool("t"),))
    assert allows(kind.opener + BODIES[kind]({}) + kind.closer)
    assert not allows(kind.opener + BODIES[kind]({"a": 1}) + kind.closer)


@given(st.sampled_from([0, 2]), st.lists(st.integers(-1200, 1200), min_size=6, max_size=6))
def test_exactly_the_numbers_between_the_bounds_are_allowed(judge, places, drawn):
    low, high = sorted(drawn[:2])
    bounds = {"minimum": low / 10**places, "maximum": high / 10**places}
    allows = judge(response_schema={"type": "number" if places else "integer", **bounds})
    for count in (low - 1, low, low + 1, high - 1, high, high + 1, 0, *drawn[2:]):
        number = Decimal(count).scaleb(-places)
        for text in (f"{number:f}", f"{number.normalize():f}"):
            assert allows(text) == (low <= count <= high), text


def test_a_definition_that_is_referred_to_many_times_is_read_once(judge):
    levels = {f"n{n}": {"allOf": [{"$ref": f"#/$defs/n{n + 1}"}] * 2} for n in range(60)}
    allows = judge(response_schema={"$ref": "#/$defs/n0", "$defs": levels | {"n60": INTEGER}})
    assert (allows("7"), allows("true")) == (True, False)


KEYWORDS = """
    type properties required items prefixItems enum const anyOf allOf $ref pattern minimum
    exclusiveMaximum minLength maxLength minItems maxItems additionalProperties propertyNames
    patternProperties nullable not object array string integer number # #/items ( a+
"""
SCHEMA_WORDS = st.sampled_from(KEYWORDS.split())
SCHEMA_JUNK = st.recursive(
    SCHEMA_WORDS | st.sampled_from([None, True, False, 0, 1, 3, -1, 2.5, 1e300, 2**63, ""]),
    lambda inner: st.dictionaries(SCHEMA_WORDS, inner, max_size=4) | st.lists(inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(SCHEMA_WORDS, SCHEMA_JUNK, max_size=4))
def test_any_schema_gives_a_grammar_or_is_refused(schema):
    tools = (Tool("f", "", schema), Tool("g", "", {"properties": {"value": schema}}))
    asked = [(Options(tools=(tool,)), kind()) for tool in tools for kind in BODIES]
    for options, form in [*asked, (Options(response_schema=schema), None)]:
        with contextlib.suppress(BadRequestError):
            assert answer_grammar(options, form).startswith("root ::= ")


def test_a_response_keeps_the_order_of_its_schema(judge):
    allows = judge(response_schema=POINT)
    assert allows('{"x": 1, "y": 2}')
    assert not allows('{"y": 2, "x": 1}')


def test_half_of_a_surrogate_pair_cannot_be_written(judge):
    allows = judge(response_schema=STRING)
    assert allows(r'"\ud83d\ude00\u00e9"')
    assert not allows(r'"\ud83d"')


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"$ref": "https://example.com/a.json"}, "not inside it"),
        ({"anyOf": [{"$ref": "#"}]}, "as itself"),
        ({"type": "text"}, "'text' for `type`"),
        ({"properties": ["a"]}, "for `properties`"),
        ({"properties": {"a": "string"}}, "where a schema should be"),
        ({"minLength": -1}, "for `minLength`"),
        ({"type": "integer", "minimum": 0.2, "maximum": 0.8}, "no number"),
        ({"minItems": 2, "maxItems": 1}, "`minItems` above"),
        ({"enum": []}, "cannot exist"),
        ({"allOf": [{"anyOf": [INTEGER, STRING]}] * 20}, "alternatives"),
    ],
)
def test_a_bad_schema_is_refused_with_its_cause(judge, schema, cause):
    with pytest.raises(BadRequestError, match=f"The response schema.*{re.escape(cause)}"):
        judge(response_schema=schema)
