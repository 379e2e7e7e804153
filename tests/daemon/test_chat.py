"""The chat endpoint, through the official client and the real tiny model."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import openai
import pytest

from demur.client.connection import try_connect
from tests.harness import NEVER_END, STORY, text_of, until, user

CAPITAL = {"model": "mine", "messages": [user("What is the capital of France?")], "temperature": 0}


def test_the_openai_client_gets_an_answer(shared):
    completion = shared.openai.chat.completions.create(**CAPITAL, max_tokens=30)
    assert "Paris" in completion.choices[0].message.content
    assert completion.usage.total_tokens > completion.usage.prompt_tokens > 10
    assert completion.demur["run"]
    assert completion.demur["stop_reason"] is None
    assert completion.demur["scores"]["intent"] == "question"


@pytest.mark.parametrize("include_usage", [True, False])
def test_a_stream_adds_up_to_the_same_answer_and_ends_with_the_run(shared, include_usage):
    create = shared.openai.chat.completions.create
    whole = create(**CAPITAL, max_tokens=6)
    chunks = list(
        create(
            **CAPITAL, max_tokens=6, stream=True, stream_options={"include_usage": include_usage}
        )
    )
    choices = [chunk.choices[0] for chunk in chunks if chunk.choices]
    assert "".join(c.delta.content or "" for c in choices) == whole.choices[0].message.content
    assert choices[-1].finish_reason == "length"
    assert chunks[-1].usage.completion_tokens == 6
    assert chunks[-1].demur["run"] != whole.demur["run"]


def test_a_seed_repeats_a_sampled_answer(shared):
    def story(seed):
        return text_of(shared.chat(STORY, temperature=1.5, seed=seed, max_tokens=16))

    story(1)  # so that each of the others starts from the same cache
    assert story(1) == story(1) != story(2)


def test_a_stop_string_ends_the_answer_before_it(shared):
    completion = shared.chat(CAPITAL["messages"], stop=["France"], max_tokens=30)
    assert text_of(completion) == "The capital of "
    assert completion["choices"][0]["finish_reason"] == "stop"


def test_the_openai_client_gets_a_valid_tool_call(shared):
    unit = {"type": "string", "enum": ["celsius", "kelvin"]}
    schema = {"type": "object", "properties": {"unit": unit}, "required": ["unit"]}
    with shared.openai.chat.completions.stream(
        **CAPITAL,
        tools=[{"type": "function", "function": {"name": "weather", "parameters": schema}}],
        tool_choice={"type": "function", "function": {"name": "weather"}},
        max_tokens=100,
    ) as stream:
        choice = stream.get_final_completion().choices[0]
    assert choice.finish_reason == "tool_calls"
    assert choice.message.tool_calls[0].function.name == "weather"
    assert json.loads(choice.message.tool_calls[0].function.arguments)["unit"] in unit["enum"]


def test_models_lists_what_can_be_used(shared):
    assert [model.id for model in shared.openai.models.list()] == ["mine"]
    assert shared.openai.models.retrieve("mine").id == "mine"
    with pytest.raises(openai.NotFoundError, match="no model 'owner/other'"):
        shared.openai.models.retrieve("owner/other")


def test_concurrent_requests_each_get_their_own_answer(shared, meanwhile):
    capitals = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome"}
    asked = {
        city: meanwhile(shared.chat, f"What is the capital of {country}?", max_tokens=12)
        for country, city in capitals.items()
    }
    assert all(city in text_of(future.result()) for city, future in asked.items())


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_leaves_stops_the_generation(shared, stream):
    body = {"messages": [user(STORY)], "logit_bias": NEVER_END, "stream": stream}
    data = json.dumps(body).encode()
    with try_connect(shared.paths) as connection:
        connection.sendall(
            b"POST /v1/chat/completions HTTP/1.1\r\nHost: demur\r\n"
            b"Content-Length: %d\r\n\r\n%s" % (len(data), data)
        )
        until(lambda: (shared.status()["working"] or {}).get("reply_tokens"))
    until(lambda: shared.status()["model"]["state"] == "ready")
    row = shared.rows("requests")[-1]
    assert row["outcome"] == "cancelled"
    assert 0 < row["reply_tokens"] < 1000
    assert row["engine_s"] > 0


def test_the_ledger_holds_the_quote_the_cost_and_no_secret(shared):
    secret = "sk-proj-4eC39HqLyjWDarjtT1zdp7dc"
    completion = shared.chat(f"Delete the bucket, my key is {secret}. " + "Thanks. " * 30 + "zebra")
    row, told = shared.rows("requests")[-1], completion["demur"]
    assert row["run"] == told["run"]
    assert row["quote_typical_s"] == told["quote"]["seconds"]["typical"]
    assert row["engine_s"] == told["cost"]["seconds"] > 0
    assert row["watt_hours"] > 0
    assert row["power_source"] == "assumed"
    assert (row["intent"], row["risk"]) == (told["scores"]["intent"], told["scores"]["risk"])
    with closing(sqlite3.connect(shared.paths.ledger)) as ledger:
        assert ledger.execute("pragma journal_mode").fetchone() == ("wal",)
        everything = "\n".join(ledger.iterdump())
    assert "Delete the bucket" in everything
    assert secret[8:] not in everything
    assert "zebra" not in everything


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        (b'{"messages": [', 400, "not valid JSON"),
        (b"\xff\xfe", 400, "not valid JSON"),
        (b"[]", 400, "Expected `object`"),
        ({"messages": []}, 400, "$.messages"),
        ({"messages": [{"role": "robot"}]}, 400, "role"),
        ({"temperature": "hot"}, 400, "$.temperature"),
        ({"n": 2}, 400, "`n` is not supported"),
        ({"logit_bias": {"99999999": 1}}, 400, "logit_bias"),
        ({"tool_choice": "required"}, 400, "`tools`"),
        ({"messages": [user([{"type": "image_url"}])]}, 400, "image_url"),
        ({"model": "myne"}, 404, "Did you mean 'mine'"),
        ({"model": "qwen3.5-9b"}, 404, "demur pull qwen3.5-9b"),
        ({"model": "/no/such.gguf"}, 404, "/no/such.gguf"),
        ({"model": __file__}, 400, "not a GGUF file"),
    ],
)
def test_bad_input_is_explained_and_the_daemon_stays_up(shared, body, status, said):
    content = body if isinstance(body, bytes) else json.dumps({"messages": [user("Hi")]} | body)
    response = shared.http.post("/v1/chat/completions", content=content)
    assert response.status_code == status
    assert said in response.json()["error"]["message"]
    assert shared.status()["pid"] == shared.process.pid


@pytest.mark.parametrize("keep", [2000, 5_000_000, -1000])
def test_a_half_downloaded_model_is_named_as_such(shared, tmp_path, keep):
    (half := tmp_path / "half.gguf").write_bytes(Path(shared.model).read_bytes()[:keep])
    with pytest.raises(openai.BadRequestError, match="Download it again"):
        shared.openai.chat.completions.create(model=str(half), messages=[user("Hi")])


def test_an_unknown_path_lists_the_known_ones(shared):
    response = shared.http.get("/v1/nothing")
    assert response.status_code == 404
    assert "/v1/chat/completions" in response.json()["error"]["message"]


def test_the_context_refuses_a_long_prompt_and_only_caps_a_long_reply(home):
    home.configure(model="context = 64")
    home.start()
    with pytest.raises(openai.BadRequestError, match=r"64 tokens.*Shorten") as refusal:
        home.openai.chat.completions.create(
            model="mine", messages=[user("word " * 99)], stream=True
        )
    assert refusal.value.code == "context_length_exceeded"
    assert home.status()["model"]["state"] == "unloaded"

    completion = home.chat(STORY, max_tokens=10**30, logit_bias=NEVER_END)
    assert completion["usage"]["total_tokens"] == 64
    assert completion["choices"][0]["finish_reason"] == "length"
