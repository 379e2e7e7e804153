import math
import random

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from demur.chat import Message, Options, Request, Tool, ToolCall
from demur.forecast.cues import Cues, read_cues
from demur.forecast.length import Length, Lengths

QUESTION = "What makes a bridge stand up?"
SOURCE = "def area(width, height):\n    return width * height\n\n" * 300


def cues(text=QUESTION, before=(), after=(), *, thinks=False, **options):
    request = Request(None, (*before, Message("user", text), *after), Options(**options))
    return read_cues(request, text, "routine", thinking=thinks)


def guess(cues, lengths=None, **progress):
    return (lengths or Lengths()).outlook(cues, **{"ceiling": 10**6} | progress).tokens


def new_question(chance):
    return Cues(checksum=chance.getrandbits(16))


@pytest.mark.parametrize(
    ("text", "least", "most"),
    [
        ("Answer in one word: what colour is the sky?", 2, 10),
        ("Give a one-word answer. Is it raining?", 2, 10),
        ("Is 91 prime? Answer only yes or no.", 2, 10),
        ("Explain gravity in a sentence.", 20, 60),
        ("Explain what this function does in two sentences.", 40, 100),
        ("Summarise the meeting in three bullets.", 80, 160),
        ("Give me 3 short bullet points on Rust.", 80, 160),
        ("Write a 2,000-word essay on tides.", 1800, 3000),
        ("Tell me about tides. 2,000 words.", 1800, 3000),
        ("Describe tides in about two thousand words.", 1800, 3000),
        ("Write 400-600 words on tides, with a title in five words.", 500, 800),
        ("Write five paragraphs on tides.", 400, 700),
        ("List 40 ideas for a party.", 600, 2000),
        ("\u5199\u4e00\u7bc7\u5c0f\u8bf4, 2000\u5b57", 1200, 2500),
    ],
)
def test_a_length_that_is_asked_for_sets_the_quote(text, least, most):
    assert least <= guess(cues(text)).typical <= most


@pytest.mark.parametrize(
    "text",
    [
        "Ann reads 20 pages a day. How long does a book of 300 pages take?",
        "Write a word game.",
        "Write a function that finds the only one character in both strings.",
        "What is wrong with these two sentences?",
        "Name some films, with 5 words each.",
        "My essay has 900 words. Is that too long?",
    ],
)
def test_a_number_in_the_subject_is_not_taken_for_a_length(text):
    assert cues(text).basis == "topic"


def test_a_short_system_prompt_can_set_the_length():
    assert guess(cues(before=[Message("system", "Always reply in one sentence.")])).typical < 60


@pytest.mark.parametrize("text", [f"Refactor this.\n{SOURCE}", f"{SOURCE}\nTranslate it to Go."])
def test_a_file_to_rewrite_comes_back_about_as_long(text):
    assert guess(cues(text)).typical == pytest.approx(len(SOURCE) / 4, rel=0.35)
    assert guess(cues(f"Summarize this.\n{SOURCE}")).typical < 500


def test_thinking_lengthens_a_reply_as_far_as_its_budget_goes():
    plain, brief, free = cues(), cues(thinks=True, thinking_budget=100), cues(thinks=True)
    assert guess(plain).typical < guess(brief).typical < guess(free).typical / 2
    assert guess(cues("Answer in one word: why?", thinks=True)).typical > 200


def test_a_schema_is_quoted_by_what_it_takes_to_fill_it():
    flag = {"properties": {"spam": {"type": "boolean"}}}
    table = {"items": {"properties": {"name": {"type": "string"}}}, "minItems": 100}
    assert guess(cues(response_schema=flag)).typical < 40
    assert guess(cues(response_schema=table)).typical > 800


def test_an_agents_step_is_quoted_from_its_earlier_steps_and_not_its_task():
    def after_steps(chars):
        step = Message("assistant", tool_calls=(ToolCall("1", "write", "x" * chars),))
        history = (step, Message("tool", "Write 5,000 words")) * 5
        return guess(cues("Write 2,000 words.", after=history, tools=(Tool("write"),))).typical

    assert after_steps(40) < 60 < 600 < after_steps(8000)


@pytest.mark.parametrize(
    "draw",
    [
        lambda chance: chance.lognormvariate(math.log(900), 0.2),
        lambda chance: chance.lognormvariate(math.log(60), 1.2),
        lambda chance: chance.choice([50, 3000]) * chance.uniform(0.7, 1.3),
    ],
    ids=["steady", "wild", "two humps"],
)
def test_the_range_holds_four_replies_in_five(draw):
    chance, lengths, held = random.Random(0), Lengths(), []
    for _ in range(600):
        question, tokens = new_question(chance), round(draw(chance))
        quoted = guess(question, lengths)
        held.append(quoted.low <= tokens <= quoted.high)
        lengths.learn(Length(question, tokens))
    assert 0.75 < sum(held[30:]) / len(held[30:]) < 0.85


@pytest.mark.parametrize("ceiling", [5, 700, 1000])
def test_replies_that_were_cut_are_not_learned_as_short(ceiling):
    chance, lengths = random.Random(0), Lengths()
    for number in range(400):
        tokens = round(chance.lognormvariate(math.log(1000), 0.5))
        cut = number % 4 > 0 and tokens > ceiling
        lengths.learn(Length(new_question(chance), ceiling if cut else tokens, cut))
    assert guess(Cues(), lengths).typical == pytest.approx(1000, rel=0.15)


def test_a_model_that_always_runs_to_its_ceiling_is_expected_to():
    chance, lengths = random.Random(0), Lengths()
    for _ in range(4):
        lengths.learn(Length(new_question(chance), 2000, cut=True))
    assert guess(Cues(), lengths, ceiling=2000).typical == 2000


def test_a_model_that_ignores_stated_lengths_is_found_out():
    lengths = Lengths()
    for number in range(20):
        lengths.learn(Length(cues(f"Question {number}: answer in one word."), 200))
    assert guess(cues("Why? Answer in one word."), lengths).typical > 100


def test_a_request_seen_before_is_quoted_from_its_own_replies():
    chance, lengths = random.Random(0), Lengths()
    lengths.learn(Length(cues(), 5000))
    for _ in range(50):
        lengths.learn(Length(new_question(chance), 100))
    assert guess(cues(), lengths).typical > 2000


def test_a_reply_far_past_its_quote_is_expected_to_go_on_but_not_past_its_ceiling():
    left = guess(Cues(), written=10_000, ceiling=20_000)
    assert 0 < left.low < left.typical < left.high == 10_000


def test_cues_hold_none_of_the_text():
    kept = msgspec.json.encode(cues("Write 50 words on hunter2 and Zanzibar.")).lower()
    assert b"hunter" not in kept
    assert b"zanzibar" not in kept


PIECES = ["in ", "write ", "a ", "0", "999999k", "1,000", " words", "-", " to ", "\u5b57", "\ud800"]
TEXT = st.lists(st.sampled_from(PIECES) | st.text(max_size=5)).map("".join)
KEYS = st.sampled_from(["properties", "items", "type", "enum", "minItems", "maxItems"])
SCHEMA = st.recursive(
    st.none() | st.integers() | st.just("string"), lambda of: st.dictionaries(KEYS, of)
)


@given(TEXT, st.dictionaries(KEYS, SCHEMA), st.booleans(), st.integers(0, 10**5))
def test_any_request_gets_an_ordered_range(text, schema, thinks, tokens):
    lengths, read = Lengths(), cues(text, thinks=thinks, response_schema=schema)
    lengths.learn(Length(read, tokens, cut=thinks))
    quoted = guess(read, lengths, ceiling=4096)
    assert 1 <= quoted.low <= quoted.typical <= quoted.high <= 4096
