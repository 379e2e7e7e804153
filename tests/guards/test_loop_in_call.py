"""A loop inside tool calls is cut, though no call is shown until it is whole."""

import itertools

import pytest

from demur.chat import Message
from demur.classifier.action import Workspace
from demur.config import Settings
from demur.guards.replay import replay
from tests.dialects import Chat
from tests.guards.agent import reply, write
from tests.upstream import Say, call

LINE = "echo once more; "


@pytest.mark.parametrize(
    "said",
    [
        call("bash", command=LINE * 4000),
        Say(calls=itertools.repeat(("bash", {"command": LINE * 20}))),
    ],
    ids=["in one call", "call after call"],
)
def test_the_run_is_handed_back_with_no_call(scripted, said):
    scripted.upstream.script.append(said)
    completion = scripted.chat("Run the script.", tools=Chat.tools, max_tokens=None)
    assert completion["demur"]["stop_reason"] == "repetitive_output"
    assert "tool_calls" not in completion["choices"][0]["message"]
    assert len(scripted.upstream.requests) == 1


def test_replay_says_how_much_of_the_call_was_written():
    history = [Message("user", "Write the script."), reply(write("a.sh", LINE * 4000))]
    replayed = replay(history, Settings(), Workspace())
    assert replayed.reason == "repetitive_output"
    assert replayed.stop_fraction == pytest.approx(0.5, abs=0.01)
