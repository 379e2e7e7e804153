"""The cost gate: questions before a job, and the pause at the agreed budget."""

from pathlib import Path

import pytest

from demur.client import DaemonError
from tests.harness import NEVER_END, STORY, text_of, until

ALWAYS_ASK = "[budget]\nask_over = 0\n"
LONG = {"max_tokens": 160, "logit_bias": NEVER_END, "temperature": 1, "seed": 7}


def weights_mapped(worker, model):
    return model in Path(f"/proc/{worker.pid}/maps").read_text()


def test_a_declined_job_loads_no_weights(home, meanwhile):
    home.configure(ALWAYS_ASK)
    reply = meanwhile(home.start().chat, STORY)
    question = home.question()
    assert question["reason"] == "cost_gate"
    assert question["question"].startswith("This will take ~")
    home.answer(question, "no")

    completion = reply.result()
    assert text_of(completion).startswith("HAND BACK TO HUMAN")
    assert completion["demur"]["stop_reason"] == "declined"
    assert completion["demur"]["run"] == question["run"]
    assert home.status()["model"]["state"] == "unloaded"
    assert not any(weights_mapped(worker, home.model) for worker in home.workers())
    assert home.rows("requests")[0]["watt_hours"] is None
    assert home.rows("questions")[0]["answer"] == "no"
    with pytest.raises(DaemonError, match="answered already"):
        home.answer(question, "yes")


def test_no_answer_is_a_no_and_a_later_yes_allows_one_retry(home):
    home.configure(ALWAYS_ASK + "answer_within = 0.2")
    home.start().chat("Hi", {"X-Demur-Allow": "1h"})
    assert home.chat(STORY)["demur"]["stop_reason"] == "approval_timeout"
    assert home.api.get("/v1/pending") == []

    home.answer(home.api.get("/v1/pending?all")[0], "yes")
    assert home.chat("Something else")["usage"]["completion_tokens"] == 0
    assert home.chat(STORY)["usage"]["completion_tokens"] > 0
    assert home.chat(STORY)["usage"]["completion_tokens"] == 0


def test_a_question_is_withdrawn_when_its_client_leaves(home):
    home.configure(ALWAYS_ASK)
    asking = home.start().spawn("ask", STORY)
    home.question()
    asking.kill()
    until(lambda: not home.api.get("/v1/pending"))
    assert home.rows("questions")[0]["answer"] == "withdrawn"


def test_a_parked_reply_lets_others_by_outlives_the_worker_and_ends_the_same(home, meanwhile):
    home.configure("[cache]\nenabled = false")
    home.start().chat("Warm up.")
    home.unload()
    expected = home.chat(STORY, **LONG)
    home.teach_short_replies()
    home.unload()  # with no cache left, both replies read their prompt in the same batches
    home.configure("idle_ttl = 0.2\n" + ALWAYS_ASK)

    reply = meanwhile(home.chat, STORY, **LONG)
    home.answer(home.question(), "yes")
    pause = home.question()
    assert pause["question"].startswith("Paused after")
    assert "Paris" in text_of(home.chat("What is the capital of France?", {"X-Demur-Allow": "1h"}))
    until(lambda: not home.workers())
    while not reply.done():
        for question in home.api.get("/v1/pending"):
            home.answer(question, "yes")

    assert text_of(reply.result()) == text_of(expected)
    assert reply.result()["usage"]["completion_tokens"] == LONG["max_tokens"]


def test_a_reply_declined_at_its_pause_keeps_its_text(home, meanwhile):
    home.start().teach_short_replies()
    home.configure("[budget]\nask_over = 1")
    reply = meanwhile(home.chat, STORY, {"X-Demur-Allow": "1.5s"}, **LONG | {"max_tokens": 5000})
    home.answer(home.question(), "no")

    completion = reply.result()
    story, _, card = text_of(completion).partition("\n\nHAND BACK TO HUMAN\n")
    assert story
    assert "declined" in card
    assert 0 < completion["usage"]["completion_tokens"] < 5000
    assert completion["demur"]["cost"]["seconds"] >= 1.5


def test_a_batch_of_short_requests_is_asked_about_once(home, meanwhile):
    home.start().chat("Warm up.", {"X-Demur-Allow": "1h"})
    home.configure("[budget]\nask_over = 2")

    def batch():
        asked_at = None
        for number in range(10_000):
            assert home.chat(f"Count from {number}.", max_tokens=4)["demur"]["stop_reason"] is None
            asked_at = asked_at or (home.rows("questions") and number)
            if asked_at and number > asked_at + 5:
                return

    running = meanwhile(batch)
    question = home.question()
    assert "short requests have taken" in question["question"]
    home.answer(question, "yes")
    running.result()
    assert len(home.rows("questions")) == 1
