import pytest

from demur.chat import Message, Options, Request, Tool, ToolCall
from demur.classifier.action import Workspace
from demur.config import GuardSettings
from demur.daemon.callers import Caller
from demur.daemon.hearing import hear
from demur.daemon.runs import Runs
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

    def serve(messages, reply, at, caller=ANYONE, tools=()):
        request = Request(None, tuple(messages), Options(tools))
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


def test_a_system_message_after_the_persons_does_not_hide_it(serve):
    session, context = ANYONE._replace(session="s"), Message("system", "Today is Monday.")
    first = serve([TASK, context], DONE, 0, session)
    history = [TASK, context, DONE, Message("user", "Now add tests."), context]
    assert serve(history, DONE, 30, session).task == "Now add tests." != first.task


def test_a_slow_start_after_a_title_is_still_one_run_of_the_persons_task(serve):
    session = ANYONE._replace(session="s")
    title = serve([Message("user", "Write a title for: fix the parser")], DONE, 0, session)
    assert serve([TASK], CALL, 30, session, tools=(Tool("ls"),)) is title
    assert title.task == TASK.content


@pytest.mark.parametrize(
    "text",
    [
        "# Fix any errors below, if possible.\n\nE999 SyntaxError",
        "\nUSER: Fix the parser.\n\nASSISTANT: Done.\n\n# Diffs:\ndiff --git a/p.py b/p.py",
        "# 1 SEARCH/REPLACE block failed to match!",
    ],
)
def test_aiders_own_requests_stay_in_the_run_however_late(serve, text):
    session = ANYONE._replace(session="s")
    assert serve([TASK], DONE, 0, session) is serve([Message("user", text)], DONE, 30, session)


@pytest.mark.parametrize(
    ("sent", "said"),
    [
        ('"Rename \\"a\\" to b"', 'Rename "a" to b'),
        ('"a" should be "b"', '"a" should be "b"'),
        (
            "Please solve this issue: Why?\n\nYou can execute bash commands and edit files to",
            "Why?",
        ),
        ("Please solve this issue: it hangs", "Please solve this issue: it hangs"),
        ("Why?\n\nReply in English.\n\n", "Why?"),
        ("The user added a new task: Add tests.", "Add tests."),
    ],
)
def test_the_task_is_heard_without_its_agents_wrapping(sent, said):
    assert hear([Message("user", sent)]).text == said


@pytest.mark.parametrize(
    ("system", "text", "at", "same"),
    [
        ("You are the agent.", "Explain how the parser works.", 30, False),
        ("You are the agent.", "A summary of the work so far.", 1, True),
        ("You are the agent.", TASK.content, 30, True),
        ("You are a subagent.", "Look for the parser.", 30, True),
    ],
)
def test_a_new_conversation_does_not_inherit_a_run_that_was_broken_off(system, text, at, same):
    key = Fingerprinter()
    runs = Runs(key, lambda _, now: Watch(GuardSettings(), (), key, Workspace(), now))

    def serve(system, said, at):
        request = Request(None, (Message("system", system), said), Options(tools=(Tool("ls"),)))
        run = runs.enter(request, hear(request.messages), ANYONE._replace(session="s"), at)
        runs.leave(run, request, CALL, at)
        return run

    first = serve("You are the agent.", TASK, 0)
    assert (serve(system, Message("user", text), at) is first) == same
