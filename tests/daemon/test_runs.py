import pytest

from demur.chat import Message, Request, ToolCall
from demur.classifier.action import Workspace
from demur.config import GuardSettings
from demur.daemon.callers import Caller
from demur.daemon.runs import Runs, hear
from demur.fingerprint import Fingerprinter
from demur.guards.watch import Watch

ANYONE = Caller("test", "group")
TASK = Message("user", "Fix the parser.")
DONE = Message("assistant", "Done.")
CALL = Message("assistant", tool_calls=(ToolCall("call_1", "ls", "{}"),))


@pytest.fixture
def serve():
    key = Fingerprinter()
    runs = Runs(key, lambda _, now: Watch(GuardSettings(), (), key, Workspace(), now))

    def serve(messages, reply, at, caller=ANYONE):
        request = Request(None, tuple(messages))
        run = runs.enter(request, hear(messages), caller, at)
        runs.leave(run, request, reply, at)
        return run

    return serve


def test_a_tool_result_continues_the_run_however_late(serve):
    assert serve([TASK], CALL, 0) is serve([TASK, CALL, Message("tool", "a.py")], DONE, 900)


@pytest.mark.parametrize(
    ("text", "at", "same"),
    [
        ("Now add tests.", 30, False),
        ("Now add tests.", 1, True),
        (TASK.content, 30, True),
        ("<system-reminder>Keep going.</system-reminder>", 30, True),
    ],
)
def test_after_a_final_answer_only_the_person_starts_a_new_run(serve, text, at, same):
    first = serve([TASK], DONE, 0)
    assert (serve([TASK, DONE, Message("user", text)], DONE, at) is first) == same


def test_twin_scripts_stay_apart_even_with_identical_replies(serve):
    twins = {serve([TASK], DONE, 0), serve([TASK], DONE, 0)}
    history = [TASK, DONE, Message("user", "Output: ok")]
    assert len(twins) == 2
    assert {serve(history, CALL, 1), serve(history, CALL, 1)} == twins


def test_a_named_run_holds_whatever_its_requests_say(serve):
    named = ANYONE._replace(run="nightly")
    assert serve([TASK], DONE, 0, named) is serve([Message("user", "Other")], DONE, 900, named)


def test_a_subagent_stays_inside_its_sessions_run(serve):
    session = ANYONE._replace(session="s")
    assert serve([TASK], CALL, 0, session) is serve([Message("user", "Look")], DONE, 30, session)


def test_a_minutes_rest_ends_a_batch(serve):
    first, second, third = (serve([TASK], DONE, at).batch for at in (0, 59, 120))
    assert first is second is not third
