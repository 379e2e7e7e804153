import pytest

from demur.arguments import MAX_DEPTH
from demur.chat import Tool, ToolCall
from demur.engine.formats.script import Scribe
from demur.errors import BadModelError, BadRequestError
from tests.formats.conversations import (
    TOOLS,
    assistant,
    call,
    request,
    result,
    system,
    user,
    written,
)
from tests.formats.families import CODER, GEMMA, GEMMA2, NATIVE, PHI, QWEN3, QWEN25, QWEN35, SMOL
from tests.templates import template

OTHERS = [
    SMOL,
    GEMMA2,
    PHI,
    "mistralai-Mistral-Nemo-Instruct-2407",
    "meta-llama-Llama-3.1-8B-Instruct",
]
CALL = assistant("", call("edit", path="@call"))
MALFORMED = {
    "systems everywhere": [
        system("@1"),
        system("@2"),
        user("@3"),
        system("@4"),
        CALL,
        result("@5"),
        system("@6"),
        assistant("@7"),
        system("@8"),
        user("@9"),
    ],
    "results without calls": [
        result("@1"),
        user("@2"),
        result("@3"),
        assistant("@4"),
        result("@5"),
    ],
    "calls without results": [user("@1"), CALL, user("@2")],
    "a result for another call": [user("@1"), CALL, result("@2", "other")],
    "repeated roles": [user("@1"), user("@2"), assistant("@3"), assistant("@4"), user("@5")],
    "the assistant first": [system("@1"), assistant("@2"), user("@3")],
    "no user": [system("@1"), CALL, result("@2")],
    "only a system message": [system("@1")],
}


@pytest.mark.parametrize(
    ("name", "form"),
    {
        QWEN35: "qwen-xml",
        CODER: "qwen-xml",
        QWEN3: "hermes",
        QWEN25: "hermes",
        GEMMA: "gemma",
        PHI: "generic",
        "GLM-4.6": "generic",
    }.items(),
)
def test_the_tool_format_is_found_from_the_template(scribe, name, form):
    assert scribe(name).habits.tools.form.name == form
    notice = scribe(name).write(request(user("Hi"), tools=TOOLS)).notice
    assert "`url` or `command` under `[models.NAME]`" in notice if form == "generic" else not notice


def test_smollm3_is_known_by_its_tokens(downloads):
    smol = Scribe(template(SMOL, downloads), ["<tool_call>", "</tool_call>"])
    script = smol.write(request(user("Hi"), tools=TOOLS))
    assert (smol.habits.tools.form.name, script.notice) == ("hermes", None)
    assert '{"name": "get_weather"' in script.text


@pytest.mark.parametrize("case", MALFORMED)
@pytest.mark.parametrize("name", NATIVE + OTHERS)
def test_a_malformed_history_loses_nothing(scribe, name, case):
    text = written(scribe(name), *MALFORMED[case], tools=TOOLS)
    for message in MALFORMED[case]:
        assert text.count(message.content or "@call") == 1
    assert "get_weather" in text


@pytest.mark.parametrize("name", NATIVE + OTHERS)
@pytest.mark.parametrize("arguments", ["{broken", "[1, 2]", "just words"])
def test_arguments_that_are_not_an_object_are_kept(scribe, name, arguments):
    called = assistant("", ToolCall("c1", "edit", arguments))
    assert arguments in written(scribe(name), user("Hi"), called, result("no"), tools=TOOLS)


def test_a_late_system_message_does_not_wipe_the_turns_reasoning(scribe):
    history = [user("Hi"), assistant("", call("edit", path="a"), reasoning="Why"), result("ok")]
    before = written(scribe(QWEN35), *history, tools=TOOLS)
    after = written(scribe(QWEN35), *history, system("Hurry"), tools=TOOLS)
    assert after.startswith(before[: before.rindex("ok") + 2])
    assert "Hurry" in after


def test_a_last_message_from_the_assistant_is_continued(scribe):
    script = scribe(QWEN35).write(request(user("Count"), assistant("1, 2,")))
    assert script.text.endswith("assistant\n<think>\n\n</think>\n\n1, 2,")
    assert not script.thinking


def test_gemma_is_shown_a_parameter_named_description(scribe):
    tool = Tool("t", "", {"type": "object", "properties": {"description": {"type": "integer"}}})
    assert 'description:{type:<|"|>INTEGER' in written(scribe(GEMMA), user("Hi"), tools=(tool,))


@pytest.mark.parametrize(
    ("name", "by_default", "when_asked"),
    [
        (QWEN35, True, True),
        (QWEN3, True, True),
        (SMOL, True, True),
        ("Qwen-QwQ-32B", False, True),
        (GEMMA, False, True),
        (QWEN25, False, False),
    ],
)
def test_whether_the_model_will_think_is_known(scribe, name, by_default, when_asked):
    scripts = [scribe(name).write(request(user("Hi"), thinking=t)) for t in (None, True, False)]
    assert [script.thinking for script in scripts] == [by_default, when_asked, False]


def test_a_thought_that_the_template_always_opens_can_be_switched_off():
    always = Scribe("{{ messages[0].content }}<think>\n{# #}")
    assert written(always, user("Hi"), thinking=False) == "Hi<think>\n\n</think>\n\n"


def test_a_model_with_no_template_gets_chatml_and_a_notice():
    script = Scribe(None).write(request(user("Hi")))
    assert script.text == "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    assert "ChatML" in script.notice


def test_a_template_that_raises_is_quoted():
    with pytest.raises(BadRequestError, match=r"No: <Hi>.*Change the messages"):
        written(Scribe("{{ raise_exception('No: ' + messages[0].content) }}"), user("<Hi>"))


def test_a_template_that_is_not_jinja_blames_the_model():
    with pytest.raises(BadModelError, match="not valid Jinja"):
        written(Scribe("{% if %}"), user("Hi"))


@pytest.mark.parametrize(
    "source",
    [
        "{{ messages[0].__class__.__mro__ }}",
        "{{ namespace().__class__.mro() }}",
        "{% for m in messages %}{{ loop._undefined.__name__ }}{% endfor %}",
        "{{ messages[0].clear() }}",
    ],
)
def test_a_template_cannot_leave_its_sandbox(source):
    with pytest.raises(BadRequestError, match="unsafe"):
        written(Scribe(source), user("Hi"))


@pytest.mark.parametrize("name", [*NATIVE, PHI])
@pytest.mark.parametrize("depth", [MAX_DEPTH, 400, 5000])
def test_arguments_of_any_depth_are_written_out(scribe, name, depth):
    deep = ToolCall("c1", "edit", '{"a":' * depth + '"core"' + "}" * depth)
    history = user("Hi"), assistant("", deep), result("Done")
    assert "core" in written(scribe(name), *history, tools=TOOLS)


def test_training_marks_in_a_template_are_ignored():
    assert written(Scribe("{% generation %}a{% endgeneration %}b"), user("Hi")) == "ab"


def test_text_that_a_template_escapes_comes_out_unmarked():
    assert written(Scribe("{{ [messages[0].content] }}"), user(r"<a> \udb70")) == r"['<a> \\udb70']"


@pytest.mark.parametrize(
    "options", [{"tool_choice": "required"}, {"tools": TOOLS, "forced_tool": "missing"}]
)
def test_a_call_cannot_be_required_of_a_tool_that_is_not_there(scribe, options):
    with pytest.raises(BadRequestError, match="tool_choice"):
        written(scribe(QWEN35), user("Hi"), **options)
