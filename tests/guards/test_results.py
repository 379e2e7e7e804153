"""The guard API's way in: calls and results as their caller reports them."""

import pytest

from demur.chat import Message, Scores
from demur.config import Rule
from demur.guards.watch import Result
from tests.guards.agent import call, new_watch, reply, said, sh

FOR_GOOD = ("stop", "repeated_permanent_failure")
REQUEST = Scores("action", 0.99, "medium", "routine")


def step(watch, act, output="", **declared):
    """The verdicts on a call and on its result."""
    verdict = watch.judge(reply(act), (), 0.0)
    watch.deliver(reply(act), 0.0)
    return said(verdict), said(watch.report(Result(act.id, output, **declared), 0.0))


def test_a_failure_declared_permanent_stops_the_run_the_second_time():
    watch = new_watch()
    assert step(watch, call("lookup", id=1), failure="permanent") == (None, None)
    assert step(watch, call("lookup", id=1), failure="permanent") == (None, FOR_GOOD)
    assert said(watch.before_step(0.0)) == FOR_GOOD


def test_a_late_result_does_not_lift_a_stop():
    watch, calls = new_watch(), [call("lookup", id=1) for _ in range(3)]
    watch.judge(reply(*calls), (), 0.0)
    watch.deliver(reply(*calls), 0.0)
    for failed in calls[:2]:
        watch.report(Result(failed.id, failure="permanent"), 0.0)
    assert said(watch.report(Result(calls[2].id, succeeded=True), 0.0)) == FOR_GOOD


def test_a_changed_input_or_a_changed_world_is_not_a_repeat():
    watch = new_watch()
    step(watch, call("lookup", id=1), failure="permanent")
    assert step(watch, call("lookup", id=2), failure="permanent") == (None, None)
    step(watch, sh("touch index.db"))
    assert step(watch, call("lookup", id=1), failure="permanent") == (None, None)


@pytest.mark.parametrize("declared", [{"failure": "transient"}, {"succeeded": True}])
def test_the_callers_word_beats_the_text(declared):
    watch = new_watch()
    for _ in range(4):
        assert step(watch, call("lookup"), "Error: not found", **declared) == (None, None)


def test_the_users_own_signal_is_progress():
    watch = new_watch()
    assert {step(watch, call("lookup"), "same", progress=True) for _ in range(20)} == {(None, None)}


@pytest.mark.parametrize(
    ("output", "declared"), [("", {"side_effect": True}), ("Error: the request timed out", {})]
)
def test_a_failure_that_may_have_taken_effect_is_never_retried_in_silence(output, declared):
    watch = new_watch([Rule("send_payment")])
    assert step(watch, call("send_payment", to="ann"), output, **declared) == (None, None)
    verdict = watch.judge(reply(call("send_payment", to="ann")), (), 0.0)
    assert "may have taken effect" in verdict.sentence
    watch.grant(verdict, for_run=True)
    assert step(watch, call("send_payment", to="ann"))[0] == ("ask", "high_stakes")


def test_only_new_words_from_the_person_clear_the_memory_of_loops():
    watch = new_watch()
    watch.hear("Find the order.", REQUEST)
    for _ in range(2):
        step(watch, call("lookup"), failure="permanent")
    watch.hear("Find the order.", REQUEST)
    assert said(watch.before_step(0.0)) == FOR_GOOD
    watch.hear("I have restored the database. Look again.", REQUEST)
    assert watch.before_step(0.0) is None


def prompts(texts):
    watch, system = new_watch(), Message("system", "You are careful. " * 500)
    return [said(watch.before_step(0.0, prompt=[system, Message("user", t)])) for t in texts]


@pytest.mark.parametrize(
    "text", ["Sum up the report.", "Attempt {n}: sum up the report", "Sum up the report{marks}"]
)
def test_nearly_the_same_request_is_nudged_and_then_stopped(text):
    verdicts = prompts(text.format(n=n, marks="!" * n) for n in range(7))
    assert verdicts[4:] == [None, ("nudge", "similar_prompt_loop"), ("stop", "similar_prompt_loop")]


@pytest.mark.parametrize("text", ["{rules} Order {n}.", "Order {n}. {rules}", "{rules}{n}{rules}"])
def test_a_batch_with_one_template_is_not_a_loop(text):
    assert not any(prompts(text.format(n=n, rules="Be brief. " * 200) for n in range(50)))
