from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from demur.chat import Text, ToolCall
from demur.engine.formats.gemma import Gemma
from demur.engine.formats.hermes import Hermes
from demur.engine.formats.parser import Parser
from demur.engine.formats.qwen_xml import QwenXml
from demur.engine.formats.thoughts import THOUGHTS
from tests.formats.conversations import TOOLS, summary

CHANNEL, THINK = THOUGHTS[0], THOUGHTS[-1]
BY_NAME = {tool.name: tool for tool in TOOLS}
HERMES = '<tool_call>\n{"name": "edit", "arguments": {"path": "</tool_call>"}}\n</tool_call>'
XML = "<tool_call>\n<function=edit>\n<parameter=path>\n</tool_call>\n</parameter>\n</function>\n"
XML += "</tool_call>"
GEMMA = '<|tool_call>call:edit{path:<|"|><tool_call|><|"|>}<tool_call|>'
STYLES = [(Hermes(), THINK, HERMES), (QwenXml(), THINK, XML), (Gemma(), CHANNEL, GEMMA)]


def read(*pieces, cut_off=False, **setup):
    parser = Parser(**{"thought": THINK, "form": Hermes(), "tools": BY_NAME} | setup)
    events = [event for piece in pieces for event in parser.feed(piece)]
    return summary(events + parser.end(cut_off=cut_off))


@pytest.mark.parametrize(("form", "thought", "call"), STYLES)
@given(data=st.data())
def test_the_result_is_the_same_however_the_text_is_cut(form, thought, call, data):
    whole = [call, *thought, form.opener, form.closer, "STOP", "abc"]
    parts = [*whole, *(part[:-2] for part in whole), " ", "\n", "<", "b", "é"]
    text = "".join(data.draw(st.lists(st.sampled_from(parts), max_size=10)))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=6)))
    setup = {
        "form": data.draw(st.sampled_from([form, form, None])),
        "thought": thought,
        "in_thought": data.draw(st.booleans()),
        "calls_after_text": data.draw(st.booleans()),
        "cut_off": data.draw(st.booleans()),
        "stop": data.draw(st.sampled_from([(), ("STOP",), ("abc", "b"), ("\n<",)])),
    }
    expected = read(text, **setup)
    assert read(*text, **setup) == expected
    assert read(*(text[a:b] for a, b in pairwise([0, *cuts, len(text)])), **setup) == expected


@pytest.mark.parametrize(("form", "thought", "call"), STYLES)
def test_a_reply_is_split_into_reasoning_text_and_calls(form, thought, call):
    text = f"{thought.opener}\nHm.\n{thought.closer}\n\nOn it.\n\n{call}\n{call}\n"
    calls = [("edit", {"path": form.closer})] * 2
    assert read(text, form=form, thought=thought) == ("Hm.", "On it.", calls)


def test_a_call_inside_the_reasoning_ends_it():
    assert read(f"Hm.\n{HERMES}", in_thought=True) == (
        "Hm.",
        "",
        [("edit", {"path": "</tool_call>"})],
    )


def test_a_thought_opens_only_at_the_start():
    assert read("Use <think>x</think> tags") == ("", "Use <think>x</think> tags", [])


def test_text_is_passed_on_as_soon_as_it_cannot_be_a_marker():
    parser = Parser(thought=THINK, form=Hermes())
    assert [parser.feed(piece) for piece in (" a", " <tool", "box")] == [
        [Text(" a")],
        [],
        [Text(" <toolbox")],
    ]


def test_a_call_that_is_cut_off_is_dropped():
    assert read("Sure. " + HERMES[:-5], cut_off=True) == ("", "Sure.", [])


def test_what_never_became_a_call_is_text():
    assert read("<tool_call>no</tool_call>") == ("", "<tool_call>no</tool_call>", [])


def test_a_stop_string_ends_text_but_not_reasoning_or_a_call():
    assert read("<think>a.b</think>c.d", stop=["."]) == ("a.b", "c", [])
    assert len(read(HERMES, stop=["path"])[2]) == 1


def test_a_marker_inside_a_json_answer_is_text():
    assert read('{"a": "<tool_call>"}', calls_after_text=False)[1] == '{"a": "<tool_call>"}'


def test_every_call_has_an_id_of_its_own():
    events = Parser(form=Hermes(), tools=BY_NAME).feed(HERMES * 3)
    assert len({event.id for event in events if isinstance(event, ToolCall)}) == 3
