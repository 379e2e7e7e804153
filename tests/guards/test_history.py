"""The gateway's way in: whole histories, as real clients send and mangle them."""

import gc
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from demur.chat import Message, ToolCall
from demur.classifier.action import Workspace
from demur.config import Settings
from demur.guards.replay import replay
from tests.guards.agent import Agent, new_watch, recording, reply, said, sh, write

NUDGE, STOP = ("nudge", "no_progress"), ("stop", "no_progress")


def look(agent):
    return agent.do(sh("cat app.ini"), "[app]")


def test_subagents_have_their_own_memory_but_share_the_runs_steps():
    watch = new_watch()
    agents = [Agent(watch, task=f"Study part {n}.") for n in range(4)]
    assert not any(look(agent) for _ in range(4) for agent in agents)
    assert len({agent.thread for agent in agents}) == 4
    assert watch.steps == 16


def test_side_requests_do_not_hide_a_loop():
    agent, verdicts = Agent(), []
    for n in range(7):
        Agent(agent.watch, system="Write a title.").do(f"Title number {n}", "")
        verdicts.append(look(agent))
    assert verdicts[-2:] == [NUDGE, STOP]


def test_a_compacted_history_may_read_everything_again():
    agent = Agent()
    for _ in range(5):
        look(agent)
    before = agent.thread
    agent.history[2:-2] = [Message("user", "A summary of the work so far.")]
    assert [look(agent) for _ in range(3)] == [None] * 3
    assert agent.thread != before


def slide(history):
    del history[2:-4]


def prune(history):
    for at, message in enumerate(history[:-1]):
        if message.role == "tool":
            history[at] = Message("tool", "[cleared]", tool_call_id=message.tool_call_id)


def restamp(history):
    history[0] = Message("system", f"It is minute {len(history)}.")


def remind(history):
    history.append(Message("user", f"<system-reminder>{len(history)}</system-reminder>"))


@pytest.mark.parametrize("mangle", [slide, prune, restamp, remind])
def test_a_loop_is_seen_through_a_clients_edits(mangle):
    agent, verdicts = Agent(), []
    for _ in range(7):
        verdicts.append(look(agent))
        mangle(agent.history)
    assert verdicts[-2:] == [NUDGE, STOP]


def test_a_resent_history_is_not_taken_in_twice():
    agent = Agent()
    for _ in range(5):
        for _ in range(10):
            agent.watch.follow(agent.history, 0.0)
        assert look(agent) is None


def test_a_history_first_seen_mid_way_counts_from_the_persons_last_message():
    history = recording([(sh("cat app.ini"), "[app]") for _ in range(6)])
    agent = Agent()
    agent.history = history[:-1]
    assert look(agent) == NUDGE
    agent = Agent()
    agent.history = [*history, Message("user", "I changed it. Look again.")]
    assert look(agent) is None


def test_a_turn_reads_only_the_ends_of_a_long_history():
    class Counting(list):
        read = 0

        def __getitem__(self, at):
            found = super().__getitem__(at)
            self.read += len(found) if isinstance(at, slice) else 1
            return found

        def __iter__(self):
            raise AssertionError("the whole history was read")

    agent = Agent(max_steps=10**6)
    for n in range(300):
        agent.do(sh(f"cat {n}"), f"{n}")
    history = Counting(agent.history)
    agent.watch.before_step(0.0, thread=agent.watch.follow(history, 0.0), prompt=history)
    assert history.read < 30


def test_memory_stops_growing():
    agent = Agent(max_steps=10**6, off=("change_too_large", "deadline_exceeded"))

    def held_after(steps):
        for n in steps:
            agent.do(write(f"{n % 50}.txt", f"{n}") if n % 2 else sh(f"cat {n}"), f"{n} " * 200)
            slide(agent.history)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early, late = held_after(range(700)), held_after(range(700, 1400))
    finally:
        tracemalloc.stop()
    assert late - early < 50_000


@pytest.mark.parametrize(
    "opening",
    [
        Message("system", "<env>\n  Working directory: /srv/my shop\n</env>"),
        Message("system", " - Primary working directory: /srv/my shop (a git repository)"),
        Message("user", "<environment_context>\n<cwd>/srv/my shop</cwd>\n</environment_context>"),
    ],
)
def test_the_working_folder_is_read_from_the_harness(opening):
    watch = new_watch(cwd=None)
    watch.follow([opening, Message("user", "Fix it.")], 0.0)
    assert watch.folder == "/srv/my shop"
    assert watch.judge(reply(write("/srv/my shop/a.py", "")), (), 0.0) is None
    assert said(watch.judge(reply(write("/srv/b.py", "")), (), 0.0)) == ("ask", "high_stakes")


@pytest.mark.parametrize("call_id", ["", "call_0"])
def test_a_loop_is_seen_when_calls_have_no_ids_of_their_own(call_id):
    steps = [(ToolCall(call_id, "bash", '{"command": "ls"}'), "a.py")] * 20
    assert replay(recording(steps), Settings(), Workspace()).stop_turn == 7


_TEXT = st.text(max_size=20) | st.sampled_from(["\ud800", "\x00\xff" * 3000, "Error: no", "{"])
_IDS = st.sampled_from(["", "a", "b", "\ud800"])
_ARGUMENTS = _TEXT | st.sampled_from(
    ['{"command": "rm \\ud800"}', '{"path": "\\ud800", "content": "\\udfff"}', "[" * 5000, "[1]"]
)
_NAMES = _TEXT | st.sampled_from(["bash", "write_file", "send_message"])
_MESSAGES = st.builds(
    Message,
    role=st.sampled_from(["system", "user", "assistant", "tool"]),
    content=_TEXT,
    tool_calls=st.lists(st.builds(ToolCall, _IDS, _NAMES, _ARGUMENTS), max_size=2).map(tuple),
    tool_call_id=st.none() | _IDS,
)


@given(st.lists(_MESSAGES, max_size=12))
def test_no_history_is_too_malformed(messages):
    for _, verdict in replay(messages, Settings(), Workspace()).raised:
        assert (verdict.sentence + verdict.action).encode()
