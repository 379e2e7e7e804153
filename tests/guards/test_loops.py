"""Loops that other guards have been reported to miss. Each has a turn by which it must end."""

import hashlib
import uuid

import pytest

from demur.chat import ToolCall
from tests.guards.agent import Agent, call, edit, exited, replayed, sh, write

MISSING = "FileNotFoundError: [Errno 2] No such file or directory: 'stock.csv'"
COMPLAINT = "Please give exactly one command."


def digest(n):
    return hashlib.sha256(bytes(n)).hexdigest()


def cycle(*commands):
    return lambda n: (sh(commands[n % len(commands)]), f"output {n % len(commands)}")


def sends(receipt):
    return lambda n: (call("send_message", to="team", text="The shop is up."), receipt(n))


def reads(output):
    return lambda n: (call("get_stock", item="fig"), output(n))


def tweaks(n):
    if n % 2:
        return sh("python check.py"), exited(1, "AssertionError: 3 != 4")
    return write("a.py", "".join(f"name_{i} = load()\n" for i in range(40)) + f"x = {n}"), "ok"


CASES = {
    "one call": (cycle("cat app.ini"), 7),
    "two calls": (cycle("cat app.ini", "ls conf"), 8),
    "two unknown programs": (cycle("appctl a", "appctl b"), 8),
    "three calls": (cycle("cat a", "cat b", "git status"), 9),
    "five calls": (cycle(*(f"cat {x}" for x in "abcde")), 11),
    "a long cycle": (cycle(*(f"cat {x}" for x in "abcdefghijkl")), 29),
    "a grep that keeps finding nothing": (lambda n: (sh("grep -r x src"), exited(1)), 7),
    "polling what has finished": (lambda n: (call("job_status", id=1), "completed"), 7),
    "polling with no pause": (lambda n: (call("job_status", id=1), "running"), 24),
    "new remarks in the arguments": (
        lambda n: (call("Bash", command="ls", description=f"Look, take {n}"), "a.py"),
        7,
    ),
    "arguments spelled anew": (
        lambda n: (ToolCall(f"c{n}", "look", '{"a":1,' + " " * n + '"b":2}'), "nothing"),
        7,
    ),
    "a missing order": (lambda n: (call("get_order", id=991), "Error: order 991 not found"), 4),
    "a refusal in JSON": (
        lambda n: (call("get_order", id=1), f'{{"error": "forbidden", "request_id": "r{n}"}}'),
        4,
    ),
    "a missing program": (lambda n: (sh("foo"), exited(127, "bash: foo: command not found")), 4),
    "an edit that does not apply": (lambda n: (edit("a", "x", "y"), "Error: text not found"), 4),
    "new arguments, one failure": (
        lambda n: (sh(f"python -c 'show({n})'"), f"Traceback (most recent call last):\n{MISSING}"),
        7,
    ),
    "a traceback that quotes the arguments": (
        lambda n: (sh(f"python -c 'show({n})'"), f"Traceback:\n    show({n})\n{MISSING}"),
        7,
    ),
    "new queries, one rate limit": (
        lambda n: (call("web_search", query=digest(n)), f"Error 429: retry after {n}s"),
        7,
    ),
    "an error that quotes the arguments": (
        lambda n: (sh(f"pip install x{n}"), f"ERROR: No matching distribution found for x{n}"),
        11,
    ),
    "a send with a fresh hex id": (sends(lambda n: f'{{"ok": true, "id": "{digest(n)[:16]}"}}'), 4),
    "a send with a serial number": (sends(lambda n: f'{{"message_id": {100 + n}}}'), 4),
    "a send with a uuid": (sends(lambda n: f"Sent {uuid.UUID(digest(n)[:32])}"), 4),
    "a send with no answer": (sends(lambda n: ""), 7),
    "a timestamp": (reads(lambda n: f"2026-03-01T10:00:{n:02}Z 4 left"), 7),
    "a duration": (reads(lambda n: f"4 left ({n * 37} ms)"), 7),
    "an address": (reads(lambda n: f"<Stock at 0x7f{digest(n)[:10]}>"), 7),
    "Codex's wrapping": (
        lambda n: (
            call("exec_command", cmd="ls"),
            f"Chunk ID: {digest(n)[:6]}\nWall time: 0.{n} seconds\nOutput:\na.py",
        ),
        7,
    ),
    "a long output with a duration": (reads(lambda n: "a row\n" * 2000 + f"in {n * 7.3}s"), 7),
    "writing the same file": (lambda n: (write("a.py", "x = 1\n"), "ok"), 3),
    "an edit and its undoing": (lambda n: (edit("a.py", *("xy", "yx")[n % 2]), "ok"), 5),
    "small variations of one failing idea": (tweaks, 24),
    "the same reply with no action": (lambda n: ("I have finished the fix.", COMPLAINT), 7),
    "a harness that demur does not know": (lambda n: ("I have finished the fix.", "Go on."), 8),
    "a harness that counts": (lambda n: ("It is fixed now.", f"Carry on (attempt {n})."), 8),
    "empty replies": (lambda n: ("", COMPLAINT), 7),
    "replies that differ but never act": (lambda n: (f"Done, {digest(n)}.", COMPLAINT), 18),
    "an agent that acts in text": (lambda n: (f"Idea {n}\n```bash\nls\n```", exited(0, "a")), 7),
}


@pytest.mark.parametrize("case", CASES)
def test_a_loop_is_warned_about_and_then_stopped(case):
    step, stop_by = CASES[case]
    run = replayed([step(n) for n in range(40)])
    assert run.stop_turn is not None
    assert run.stop_turn <= stop_by
    assert ("nudge", run.reason) in [(verdict.kind, verdict.reason) for _, verdict in run.raised]


@pytest.mark.parametrize("case", CASES)
def test_a_loop_is_stopped_when_nudged_replies_are_withheld(case):
    step, stop_by = CASES[case]
    agent = Agent()
    verdicts = [agent.do(*step(n)) for n in range(stop_by + 4)]
    assert "stop" in [verdict[0] for verdict in verdicts if verdict]


def test_progress_clears_a_nudge():
    agent = Agent()
    for name in "abc":
        verdicts = [agent.do(sh(f"cat {name}"), name) for _ in range(6)]
        assert verdicts == [None] * 5 + [("nudge", "no_progress")]


def test_a_guard_that_is_off_says_nothing():
    agent = Agent(off=("no_progress",))
    assert not any(agent.do(sh("cat a"), "a") for _ in range(20))
