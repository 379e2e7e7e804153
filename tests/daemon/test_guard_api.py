"""The guard API, through the Python client."""

import asyncio

import pytest

from demur.client import AsyncGuard, DaemonError, Guard, HandedBackError, WithheldError
from tests.harness import until

PRICES = "[prices.paid]\ninput = 1000\noutput = 1000"
CALL = {"input_tokens": 100, "max_output_tokens": 100}  # at most 0.2
PUSH = ("bash", {"command": "git push origin main"})


@pytest.fixture
def guard(scripted, tmp_path):
    def guard(
        task="Look up the order, fix the code and push it.", run=None, limits=None, **options
    ):
        made = Guard(run, connection=scripted.api, cwd=tmp_path, **options)
        made.start(task, limits=limits)
        return made

    return guard


def test_four_identical_lookups_that_fail_for_good_stop_after_the_second(guard):
    run, made = guard(), 0

    def follow_the_plan():
        nonlocal made
        for _ in range(4):
            check = run.before_action("lookup_order", {"id": 7})
            made += 1
            run.after_action(check, "no such order", failure="permanent")

    with pytest.raises(HandedBackError, match="HAND BACK TO HUMAN") as stop:
        follow_the_plan()
    assert (made, stop.value.decision.reason) == (2, "repeated_permanent_failure")


def test_a_result_that_comes_after_the_stop_is_paid_for_and_revives_nothing(guard, scripted):
    scripted.configure(PRICES)
    run = guard()
    thinking, looking = run.before_model_call("paid", **CALL), run.before_action("ls", {})
    scripted.api.post(f"/v1/runs/{run.run}/stop", {})
    assert run.after_action(looking, "all good", progress=True).reason == "cancelled"
    assert run.after_model_call(thinking, input_tokens=100, output_tokens=50).verdict == "stop"
    assert run.finish("goal_met").verdict == "stop"
    row = scripted.api.get("/v1/runs")[-1]
    assert (row["money"], row["stop_reason"], row["ending"]) == (0.15, "cancelled", None)


def test_a_failure_after_a_side_effect_is_retried_only_with_a_yes(guard, scripted):
    run, save = guard(wait=False), ("write_file", {"path": "a.txt", "content": "x"})
    run.after_action(run.before_action(*save), "timed out", failure="transient", side_effect=True)
    with pytest.raises(WithheldError) as withheld:
        run.before_action(*save)
    assert withheld.value.decision.verdict == "ask"
    scripted.answer({"id": withheld.value.decision.question}, "yes")
    assert run.before_action(*save).verdict == "allow"


def test_callers_that_share_a_run_cannot_overspend_it_together(guard, scripted, meanwhile):
    scripted.configure(PRICES)
    shared = guard(limits={"money": 1}).run

    def worker(name):
        try:
            return guard("", shared, {"money": 50}, thread=name).before_model_call("paid", **CALL)
        except HandedBackError as stop:
            return stop.decision

    decisions = [future.result() for future in [meanwhile(worker, str(n)) for n in range(8)]]
    assert sorted(d.reason or "" for d in decisions) == [""] * 5 + ["budget_exceeded"] * 3


def test_a_report_gives_back_what_was_reserved_and_counts_once(guard, scripted):
    scripted.configure(PRICES)
    run = guard(limits={"money": 0.3})
    for number in range(4):
        check = run.before_model_call("paid", **CALL)
        run.after_model_call(check, input_tokens=10, output_tokens=10, text=f"Step {number}")
    with pytest.raises(DaemonError, match="once"):
        run.after_model_call(check, input_tokens=0, output_tokens=0)
    assert scripted.api.get("/v1/runs")[-1]["money"] == pytest.approx(0.08)


def test_a_money_limit_needs_a_price(guard):
    assert guard().before_model_call("unpriced", **CALL).verdict == "allow"
    with pytest.raises(HandedBackError, match=r"unknown_model_pricing.*\[prices"):
        guard(limits={"money": 1}).before_model_call("unpriced", **CALL)


def test_a_misspelt_limit_is_refused_and_not_ignored(guard):
    with pytest.raises(DaemonError, match="dollars"):
        guard(limits={"dollars": 1})


def test_always_adds_a_rule_for_this_folder(guard, scripted, meanwhile):
    (config := scripted.paths.config).write_text(config.read_text(), newline="\r\n")
    waiting = meanwhile(guard().before_action, *PUSH)
    assert scripted.run("approve", "--always", scripted.question()["id"]).returncode == 0
    assert waiting.result().verdict == "allow"
    assert b'verb = "git push"\r\n' in config.read_bytes()
    assert guard(wait=False).before_action(*PUSH).verdict == "allow"
    with pytest.raises(WithheldError):
        Guard(connection=scripted.api, cwd="/elsewhere", wait=False).before_action(*PUSH)


async def test_the_async_client_waits_without_blocking_and_can_be_cancelled(scripted):
    run = AsyncGuard(connection=scripted.api)
    await run.start("Push the branch.")
    pushing = asyncio.create_task(run.before_action(*PUSH))
    await asyncio.to_thread(scripted.question)
    assert (await run.before_action("ls", {})).verdict == "allow"
    pushing.cancel()
    await asyncio.to_thread(until, lambda: not scripted.api.get("/v1/pending"))


def test_always_adds_its_rule_with_nobody_waiting_and_a_stop_withdraws_a_question(guard, scripted):
    def left_open(run, command):
        with pytest.raises(WithheldError) as withheld:
            run.before_action("bash", {"command": command})
        return {"id": withheld.value.decision.question}

    run = guard(wait=False)
    scripted.answer(left_open(run, "git push origin dev"), "always")
    assert 'verb = "git push"' in scripted.paths.config.read_text()
    left_open(run, "npm publish")
    scripted.api.post(f"/v1/runs/{run.run}/stop", {})
    assert scripted.api.get("/v1/pending") == []


def test_stops_limits_spending_and_unattended_questions_outlast_a_restart(home):
    stopped, limited, alone = (Guard(connection=home.api, wait=False) for _ in range(3))
    home.start()
    stopped.start("Tidy up.")
    home.api.post(f"/v1/runs/{stopped.run}/stop", {})
    limited.start("Think.", limits={"tokens": 300})
    limited.before_model_call("paid", **CALL)
    home.api.post("/v1/guard/start", {"run": alone.run, "unattended": True})
    with pytest.raises(WithheldError):
        alone.before_action(*PUSH)
    question = home.question()
    home.stop()

    home.start()
    with pytest.raises(HandedBackError, match="cancelled"):
        stopped.before_action("ls", {})
    with pytest.raises(HandedBackError, match="budget_exceeded"):
        limited.before_model_call("paid", **CALL)
    assert [home.question()[name] for name in ("id", "question")] == [
        question["id"],
        question["question"],
    ]
    home.answer(question, "yes")
    assert alone.before_action(*PUSH).verdict == "allow"
