"""Replies from stand-in models that follow a text or draw at random, and from the tiny model."""

import json

import numpy as np
import pytest

from demur.chat import Sampling, Tool
from demur.engine.protocol import CallText, Draft
from demur.engine.worker.context import Context
from demur.engine.worker.reply import Reply
from demur.errors import BadRequestError
from demur.models.fit import Fit
from tests.formats.conversations import (
    EDIT,
    TOOLS,
    WEATHER,
    assistant,
    call,
    request,
    result,
    summary,
    user,
    written,
)
from tests.formats.families import GEMMA, NATIVE, PHI, QWEN3, QWEN25, QWEN35
from tests.formats.vocabularies import tokens_of

GREEDY = Sampling(temperature=0)
CALL = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Oslo"}}\n</tool_call>'
OSLO = ("get_weather", {"city": "Oslo"})
BOUNDED = Tool(
    "plan",
    "",
    {
        "properties": {
            "title": {"type": "string", "minLength": 1, "maxLength": 5},
            "steps": {"items": {"enum": ["a", 1, None]}, "maxItems": 3},
            "hours": {"type": "number", "minimum": 0.5, "maximum": 8},
        },
        "required": ["title", "steps", "hours"],
    },
)


def run(prompter, model, *, limit=400, seed=0, forgetful=False, question="Hi", **options):
    """`model` gives the logits after some tokens. A `forgetful` run pauses after every one."""
    asked = request(user(question), **{"sampling": GREEDY} | options)
    draft = Draft(prompter.build(asked), asked.options, seed)
    reply, events = Reply(prompter, draft, limit), []
    while not reply.finish:
        if forgetful:
            reply = Reply(prompter, draft, limit)
        draft.tokens.append(reply.choose(model(draft)))
        events += reply.accept(draft.tokens[-1])
    return (*summary(events), reply.finish)


def saying(prompter, *parts):
    """A model that wants these texts or tokens, one token a step, and then to end."""
    vocabulary = prompter.vocabulary
    wanted = [t for p in parts for t in (vocabulary.spell(p) if isinstance(p, str) else p)]

    def model(draft):
        logits = np.zeros(vocabulary.size, np.float32)
        logits[vocabulary.spell("?")] = 1
        logits[[*wanted[len(draft.tokens) :], vocabulary.eos_token][0]] = 2
        return logits

    return model


def babbling(prompter):
    def model(draft):
        noise = np.random.default_rng([draft.seed, len(draft.tokens)])
        return noise.standard_normal(prompter.vocabulary.size, np.float32)

    return model


def answer(prompter, *parts, **options):
    return run(prompter, saying(prompter, *parts), **options)


@pytest.mark.parametrize("kind", ["tags", "plain"])
@pytest.mark.parametrize("name", [*NATIVE, PHI])
def test_calls_that_a_template_writes_are_allowed_and_read_back(prompter, scribe, name, kind):
    ours = prompter(name, kind)
    text = "def f():\n    return \"</tool_call>\" + '<b>\\n'  # é😀\n"
    calls = [
        (
            "edit",
            {"path": "12", "text": text, "force": True, "lines": [1, 2], "meta": {"note": ""}},
        ),
        OSLO,
    ]
    called = assistant("", *(call(tool, **arguments) for tool, arguments in calls))
    history = written(scribe(name), user("@start"), called, result("ok"), tools=TOOLS)
    form = ours.tool_format
    start = history.index(form.opener, history.index("@start"))
    said = history[start : history.rindex(form.closer) + len(form.closer)]
    assert answer(ours, said, tools=TOOLS, thinking=False, limit=900) == (
        "",
        "",
        calls,
        "tool_calls",
    )


@pytest.mark.parametrize("kind", ["tags", "plain"])
@pytest.mark.parametrize("name", [QWEN35, QWEN3, GEMMA, PHI])
def test_even_noise_makes_a_valid_call(prompter, name, kind):
    ours = prompter(name, kind)
    for seed in range(5):
        _, text, calls, finish = run(
            ours,
            babbling(ours),
            seed=seed,
            limit=900,
            tools=(WEATHER, BOUNDED),
            tool_choice="required",
            forced_tool="plan",
            parallel_calls=False,
            thinking=True,
            thinking_budget=9,
            sampling=Sampling(),
        )
        [(tool, arguments)] = calls
        assert (text, tool, finish) == ("", "plan", "tool_calls")
        assert 1 <= len(arguments["title"]) <= 5
        assert len(arguments["steps"]) <= 3
        assert set(arguments["steps"]) <= {"a", 1, None}
        assert 0.5 <= arguments["hours"] <= 8


@pytest.mark.parametrize(("name", "kind"), [(QWEN35, "plain"), (GEMMA, "tags")])
def test_a_reply_rebuilt_at_every_token_is_the_same_reply(prompter, name, kind):
    ours = prompter(name, kind)
    options = {"tools": (BOUNDED,), "tool_choice": "required", "parallel_calls": False}
    options |= {"thinking": True, "thinking_budget": 9, "sampling": Sampling(presence_penalty=1)}
    straight = run(ours, babbling(ours), **options)
    assert straight[2]
    assert run(ours, babbling(ours), forgetful=True, **options) == straight


def test_reasoning_text_and_parallel_calls(prompter):
    said = f"<think>\nHm\n</think>\n\nOn it.\n{CALL}\n{CALL}"
    assert answer(prompter(QWEN3), said, tools=TOOLS) == ("Hm", "On it.", [OSLO] * 2, "tool_calls")


def test_without_parallel_calls_the_first_ends_the_reply(prompter):
    said = answer(prompter(QWEN25), CALL * 2, tools=TOOLS, parallel_calls=False)
    assert said == ("", "", [OSLO], "tool_calls")


def test_a_wish_to_talk_after_a_call_ends_the_reply(prompter):
    assert answer(prompter(QWEN25), f"{CALL}\nDone!", tools=TOOLS) == ("", "", [OSLO], "tool_calls")


def test_in_the_generic_form_a_repeated_call_ends_the_reply(prompter):
    said = answer(prompter(PHI, "plain"), CALL * 3, tools=TOOLS)
    assert said == ("", "", [OSLO], "tool_calls")


@pytest.mark.parametrize("kind", ["tags", "plain"])
def test_a_call_cut_off_at_any_point_is_not_delivered(prompter, kind):
    ours = prompter(QWEN25, kind)
    for limit in range(1, len(ours.vocabulary.spell(CALL)), 3):
        said = answer(ours, CALL, tools=TOOLS, tool_choice="required", limit=limit)
        assert said == ("", "", [], "length")


@pytest.mark.parametrize("kind", ["tags", "plain"])
def test_with_tool_choice_none_no_call_can_open(prompter, kind):
    _, text, calls, finish = answer(prompter(QWEN25, kind), CALL, tools=TOOLS, tool_choice="none")
    assert (calls, finish) == ([], "stop")
    assert "<tool_call>" not in text


def test_a_token_may_not_run_past_the_opener_into_nonsense(prompter):
    ours = prompter(QWEN25, "plain")
    overshoot = [t for t in range(ours.vocabulary.size) if ours.vocabulary.piece(t) == b">x"]
    assert answer(ours, "<tool_call", overshoot, tools=TOOLS) == ("", "<tool_call?", [], "stop")


def test_a_marker_that_is_spelled_out_is_only_quoted(prompter):
    said = answer(prompter(QWEN35), "a <", "/think> b</think>Use <", "tool_call>.", tools=TOOLS)
    assert said == ("a </think> b", "Use <tool_call>.", [], "stop")


def test_tokens_that_break_the_grammar_can_be_replayed(prompter):
    ours, asked = prompter(QWEN25), request(user("Hi"), tools=TOOLS)
    tokens = ours.vocabulary.spell("<tool_call>nonsense")
    reply = Reply(ours, Draft(ours.build(asked), asked.options, 0, tokens), 99)
    assert summary(reply.accept(ours.vocabulary.eos_token)) == ("", "<tool_call>nonsense", [])


def test_a_bias_that_leaves_no_valid_token_is_reported(prompter):
    ours = prompter(QWEN25)
    bias = {t: -np.inf for t in range(ours.vocabulary.size) if ours.vocabulary.piece(t) != b"x"}
    with pytest.raises(BadRequestError, match="logit_bias"):
        answer(ours, "1", response_schema={"type": "integer"}, sampling=Sampling(logit_bias=bias))


def test_a_response_schema_leaves_the_thought_free(prompter):
    said = answer(prompter(QWEN3), "<think>Hm</think>\n\n12", response_schema={"type": "integer"})
    assert said == ("Hm", "12", [], "stop")


def test_with_tools_and_a_response_schema_either_may_be_the_answer(prompter):
    options = {"tools": TOOLS, "response_schema": {"type": "string"}}
    assert answer(prompter(QWEN25), CALL, **options)[2] == [OSLO]
    assert answer(prompter(QWEN25), '"<tool_call>"', **options)[1:] == ('"<tool_call>"', [], "stop")


@pytest.mark.parametrize("kind", ["tags", "plain"])
def test_the_thinking_budget_closes_the_thought_and_gets_an_answer(prompter, kind):
    reasoning, text, _, finish = answer(prompter(QWEN35, kind), "z" * 40, thinking_budget=7)
    assert (reasoning, finish) == ("z" * 7, "stop")
    assert set(text) == {"z"}


@pytest.mark.parametrize("limit", [12, 100])
def test_max_tokens_leaves_room_for_an_answer(prompter, limit):
    reasoning, text, _, finish = answer(prompter(QWEN35), "z" * 200, limit=limit)
    assert (len(reasoning), len(text), finish) == (limit // 2 - 1, limit // 2 - 1, "length")


def test_the_budget_does_not_cut_a_character(prompter):
    assert answer(prompter(QWEN35), "😀" * 3, thinking_budget=5)[0] == "😀😀"


def test_a_reply_does_not_end_inside_its_thought(prompter):
    ours = prompter(QWEN35)
    assert answer(ours, "Hm", [ours.vocabulary.eos_token], "Yes") == ("Hm", "Yes", [], "stop")


def test_a_stop_string_ends_the_reply_and_is_left_out(prompter):
    assert answer(prompter(QWEN25), "one, two", stop=(", t",)) == ("", "one", [], "stop")


def test_control_tokens_are_not_shown(prompter):
    assert answer(prompter(QWEN25), "a<|im_start|>b")[1] == "ab"


@pytest.fixture(scope="module")
def real(tiny):
    context = Context(tiny, Fit(gpu_layers=0, context=1024), [], 1, lambda _: True)

    def model(draft):
        if not draft.tokens:
            context.clear()
        tokens = np.array(draft.tokens[-1:] or tokens_of(draft.prompt), np.int32)
        for start in range(0, len(tokens), context.batch_tokens):
            context.decode(tokens[start : start + context.batch_tokens])
        return context.logits()

    return model


@pytest.mark.parametrize("sampling", [GREEDY, Sampling()])
def test_the_tiny_model_makes_a_valid_call_and_ends(prompter, real, sampling):
    _, text, calls, finish = run(
        prompter(None, "tiny"),
        real,
        question="What is the weather in Paris?",
        tools=(WEATHER,),
        tool_choice="required",
        sampling=sampling,
    )
    assert (text, finish) == ("", "tool_calls")
    for name, arguments in calls:
        assert name == "get_weather"
        assert isinstance(arguments["city"], str)
        assert arguments.get("days", 1) in range(1, 8)


def test_the_tiny_model_answers_in_the_schema(prompter, real):
    question = "Name a Python file, as JSON."
    schema = EDIT.parameters | {"properties": {"path": {"type": "string", "maxLength": 20}}}
    _, text, _, finish = run(
        prompter(None, "tiny"), real, question=question, response_schema=schema
    )
    assert finish == "stop"
    assert list(json.loads(text)) == ["path"]


def test_an_unfinished_call_is_reported_as_it_is_written(prompter):
    ours, asked = prompter(QWEN25), request(user("Hi"), tools=TOOLS)
    reply = Reply(ours, Draft(ours.build(asked), asked.options, 0), 400)
    begun = '\n{"name": "edit", "arguments": {"path": "a a a'
    tokens = ours.vocabulary.spell(f"On it.<tool_call>{begun}")
    events = [event for token in tokens for event in reply.accept(token)]
    assert "".join(e.text for e in events if isinstance(e, CallText)).endswith(begun)
    assert summary(events) == ("", "On it.", [])
