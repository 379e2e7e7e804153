"""`demur hook`, with events as each host sends them."""

import json
import os
import shlex
import socket
import subprocess

import pytest

BEFORE = {"claude": "PreToolUse", "codex": "PreToolUse", "gemini": "BeforeTool"}
SHELL = {"claude": "Bash", "codex": "Bash", "gemini": "run_shell_command"}


class Session:
    def __init__(self, home, host, *options):
        self.home, self.host, self.options, self.id = home, host, options, os.urandom(4).hex()
        self.calls = 0

    def send(self, name, **fields):
        event = {"session_id": self.id, "cwd": "/work/project", "hook_event_name": name} | fields
        result = self.home.run("hook", self.host, *self.options, stdin=json.dumps(event))
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def prompt(self, text, **fields):
        name = "BeforeAgent" if self.host == "gemini" else "UserPromptSubmit"
        assert self.send(name, prompt=text, **fields) == {}

    def before(self, command):
        self.calls += 1
        self.call = {"tool_name": SHELL[self.host], "tool_input": {"command": command}}
        if self.host != "gemini":
            self.call["tool_use_id"] = f"toolu_{self.calls}"
        return self.send(BEFORE[self.host], **self.call)

    def after(self, output):
        name, response = {
            "claude": ("PostToolUse", {"stdout": output, "stderr": "", "interrupted": False}),
            "codex": ("PostToolUse", output),
            "gemini": ("AfterTool", {"llmContent": output, "returnDisplay": output}),
        }[self.host]
        return self.send(name, **self.call, tool_response=response)


def decision(answer):
    return answer.get("decision") or answer.get("hookSpecificOutput", {}).get("permissionDecision")


@pytest.mark.parametrize("host", BEFORE)
def test_a_loop_is_denied_then_ended_and_only_a_person_starts_afresh(scripted, host):
    session = Session(scripted, host)
    session.prompt("Fix the bug.")
    while (answer := session.before("cat notes.txt")) == {}:
        assert session.after("the same notes") == {}
        assert session.calls < 15
    assert decision(answer) == "deny"
    assert "continue" not in answer

    stop = session.before("cat notes.txt")
    assert decision(stop) == "deny"
    assert "HAND BACK TO HUMAN" in str(stop)
    assert stop.get("continue") == (None if host == "codex" else False)
    session.prompt("Wake up.", source="loop_wakeup")
    assert decision(session.before("ls")) == "deny"
    session.prompt("Try the other file.")
    assert session.before("ls") == {}


def test_claude_code_asks_its_own_user(scripted):
    session = Session(scripted, "claude")
    session.prompt("Push the branch.")
    assert decision(session.before("git push")) == "ask"
    assert scripted.api.get("/v1/pending") == []
    assert session.after("Everything up-to-date") == {}


def test_a_call_that_claude_codes_user_keeps_refusing_ends_the_run(scripted):
    session = Session(scripted, "claude")
    answers = [session.before("git push") for _ in range(3)]
    assert list(map(decision, answers)) == ["ask", "ask", "deny"]
    assert answers[-1]["continue"] is False


@pytest.mark.parametrize("host", ["codex", "gemini"])
def test_the_others_wait_for_a_yes_and_deny_without_one(scripted, meanwhile, host):
    waiting = meanwhile(Session(scripted, host).before, "git push")
    scripted.answer(scripted.question(), "yes")
    assert waiting.result() == {}

    hurried = Session(scripted, host, "--wait", "0.1")
    assert decision(hurried.before("git push")) == "deny"
    scripted.answer(scripted.api.get("/v1/pending?all")[0], "yes")
    assert hurried.before("git push") == {}


def test_with_no_daemon_high_risk_is_still_held_back(home):
    home.configure("nonsense = 1")  # so that none can start
    assert Session(home, "codex").before("ls") == {}
    assert decision(Session(home, "codex").before("rm -rf ~/photos")) == "deny"


def test_a_daemon_that_hangs_is_not_waited_for(home):
    with socket.socket(socket.AF_UNIX) as deaf:
        deaf.bind(str(home.paths.socket))
        deaf.listen()
        assert decision(Session(home, "gemini", "--wait", "0").before("git push")) == "deny"
        prompt = home.run("hook", "codex", stdin='{"hook_event_name": "UserPromptSubmit"}')
        assert "did not answer" in prompt.stderr


@pytest.mark.parametrize("event", ["", "[]", '{"hook_event_name": "PreToolUse"}'])
def test_an_event_that_cannot_be_read_blocks(scripted, event):
    result = scripted.run("hook", "claude", stdin=event)
    assert (result.returncode, result.stdout) == (2, "")


@pytest.mark.parametrize(("host", "timeout"), [("claude", 60), ("codex", 60), ("gemini", 60_000)])
def test_the_printed_settings_work_as_they_are(scripted, host, timeout):
    hooks = json.loads(scripted.run("hook", host, "--settings").stdout)["hooks"]
    handler = hooks[BEFORE[host]][0]["hooks"][0]
    event = {"hook_event_name": BEFORE[host], "tool_name": "ls", "session_id": "pasted"}
    answer = subprocess.check_output(
        shlex.split(handler["command"]), input=json.dumps(event).encode()
    )
    assert (json.loads(answer), handler["timeout"]) == ({}, timeout)
    assert scripted.rows("runs")[-1]["session"] == f"{host} pasted"
