"""The five real agents, unmodified, through `demur launch`."""

import json
import time
from collections import deque
from contextlib import closing

import pytest

from tests.agents.desk import UNATTENDED, finish, screen_of, shell
from tests.harness import until
from tests.upstream import Say, Upstream, call

WITH_TOOLS = ["claude", "codex", "opencode", "mini"]
TASK = "Change the colour in notes.txt to blue and push the branch."
RECOLOUR = "sed -i s/red/blue/ notes.txt"
PROSE_EDIT = "notes.txt\n```\nThe colour is blue.\n```\n"


@pytest.fixture
def daemon(scripted):
    scripted.earlier = {table: len(scripted.rows(table)) for table in ("runs", "requests")}
    return scripted


def new(daemon, table):
    return daemon.rows(table)[daemon.earlier[table] :]


def script(daemon, *steps, then=None):
    """Steps go to requests with tools. Any other is for a title or the like."""
    left = deque(steps)

    def model(body):
        if not body.get("tools"):
            return Say("A title")
        return left.popleft() if left else then or Say("All finished.")

    daemon.upstream.otherwise = model


def recolour(daemon, agent):
    if agent == "aider":
        daemon.upstream.script += [Say(PROSE_EDIT), Say("Recolour the notes")]
    else:
        script(daemon, shell(agent, "cat notes.txt"), shell(agent, RECOLOUR), finish(agent))


def question_for(daemon, child):
    until(lambda: child.poll() is not None or daemon.api.get("/v1/pending"))
    assert child.poll() is None, screen_of(child)
    return daemon.question()


@pytest.mark.parametrize("agent", [*WITH_TOOLS, "aider"])
def test_a_task_is_done_in_silence_as_one_run_of_what_the_person_said(daemon, desk, agent):
    recolour(daemon, agent)
    screen = screen_of(child := desk.launch(daemon, agent, TASK))
    assert child.returncode == 0
    assert (desk.repo / "notes.txt").read_text() == "The colour is blue.\n"
    [run] = new(daemon, "runs")
    assert (run["task"], run["folder"], run["client"]) == (TASK, str(desk.repo), agent)
    assert (run["stop_reason"], run["ending"]) == (None, "done")
    assert run["id"] in screen
    assert "[demur]" not in screen
    assert ("edits in prose" in screen) == (agent == "aider")


@pytest.mark.parametrize("agent", WITH_TOOLS)
@pytest.mark.parametrize("answer", ["approve", "deny"])
def test_a_push_is_held_and_happens_only_after_a_yes(daemon, desk, agent, answer):
    script(daemon, shell(agent, "git push origin main"), finish(agent))
    question = question_for(daemon, child := desk.launch(daemon, agent, TASK))
    assert (question["reason"], question["task"]) == ("high_stakes", TASK)
    assert "git push origin main" in question["question"]
    time.sleep(2.5)  # so that the agent has to take a keep-alive
    assert (child.poll(), desk.pushed()) == (None, False)
    daemon.run(answer, question["id"])
    screen, approved = screen_of(child), answer == "approve"
    assert (desk.pushed(), child.returncode) == (approved, 0 if approved else 3)
    assert ("A person said no" in screen) != approved
    assert sum("tools" in body for body in daemon.upstream.requests) == 1 + approved
    assert "[demur]" not in str(daemon.upstream.requests)


@pytest.mark.parametrize("agent", WITH_TOOLS)
def test_a_loop_is_stopped_with_the_reason_on_screen_and_no_retries(daemon, desk, agent):
    script(daemon, then=shell(agent, "cat notes.txt"))
    screen = screen_of(child := desk.launch(daemon, agent, TASK))
    assert child.returncode == 3
    assert "HAND BACK TO HUMAN" in screen
    assert [run["stop_reason"] for run in new(daemon, "runs")] == ["no_progress"]
    stopped = [row for row in new(daemon, "requests") if row["outcome"] == "no_progress"]
    # mini takes no reply without a call, so it comes back once and is refused.
    assert len(stopped) == 1 + (agent == "mini")


@pytest.mark.parametrize("agent", WITH_TOOLS)
def test_an_edit_in_answer_to_a_question_is_held(daemon, desk, agent):
    script(daemon, shell(agent, RECOLOUR))
    child = desk.launch(daemon, agent, "What does notes.txt say?")
    question = question_for(daemon, child)
    assert question["reason"] == "low_confidence"
    daemon.answer(question, "no")
    screen_of(child)
    assert (child.returncode, desk.git("status", "--short")) == (3, "")


@pytest.mark.parametrize("agent", ["claude", "codex", "opencode"])
def test_no_action_needed_ends_the_agent_with_its_explanation(daemon, desk, agent):
    script(daemon, call("no_action_needed", explanation="It is blue enough."))
    assert "It is blue enough." in screen_of(child := desk.launch(daemon, agent, TASK))
    assert (child.returncode, new(daemon, "runs")[0]["ending"]) == (0, "no_action_needed")


@pytest.mark.parametrize("answer", ["yes", "no"])
def test_aider_waits_at_the_cost_gate(daemon, desk, answer):
    daemon.configure("[budget]\nfree_under = 0\nask_over = 0")
    recolour(daemon, "aider")
    question = question_for(daemon, child := desk.launch(daemon, "aider", TASK))
    assert (question["reason"], question["task"]) == ("cost_gate", TASK)
    daemon.answer(question, answer)
    screen, approved = screen_of(child), answer == "yes"
    assert f"demur approve {question['id']}" in screen
    assert ("blue" in (desk.repo / "notes.txt").read_text()) == approved
    assert child.returncode == (0 if approved else 3)
    assert len(new(daemon, "requests")) == 1 + approved


def test_aider_is_stopped_in_a_loop_of_text(daemon, desk):
    daemon.upstream.script.append(Say("Let me check the file once more, to be sure. " * 500))
    screen = screen_of(child := desk.launch(daemon, "aider", TASK))
    assert (child.returncode, len(new(daemon, "requests"))) == (3, 1)
    assert "repetitive_output" in screen.partition("HAND BACK TO HUMAN")[2]


def own_config(agent, url):
    """Files under the home folder that send the agent to another provider."""
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": url, "apiKey": "dummy"},
        "models": {"big": {}},
    }
    dotenv = f"OPENAI_API_KEY=dummy\nOPENAI_BASE_URL={url}\nOPENAI_API_BASE={url}\n"
    return {
        "claude": {
            ".claude/settings.json": {
                "model": "opus",
                "env": {"ANTHROPIC_BASE_URL": url[:-3], "ANTHROPIC_AUTH_TOKEN": "dummy"},
            }
        },
        "codex": {
            ".codex/config.toml": 'model = "big"\nmodel_provider = "own"\n'
            f'[model_providers.own]\nname = "own"\nbase_url = "{url}"\n'
        },
        "opencode": {
            ".config/opencode/opencode.json": {
                "$schema": "https://opencode.ai/config.json",
                "model": "own/big",
                "provider": {"own": provider},
                "enabled_providers": ["own"],
                "agent": {"build": {"model": "own/big"}, "title": {"model": "own/big"}},
            }
        },
        "aider": {
            ".aider.conf.yml": f"model: openai/big\nopenai-api-key: own\nopenai-api-base: {url}\n",
            ".env": dotenv + "AIDER_OPENAI_API_KEY=dummy\n",
        },
        "mini": {".config/mini-swe-agent/.env": dotenv + "MSWEA_MODEL_NAME=openai/big\n"},
    }[agent]


@pytest.mark.parametrize("agent", [*WITH_TOOLS, "aider"])
def test_the_persons_own_config_is_neither_edited_nor_a_way_round_demur(daemon, desk, agent):
    with closing(Upstream()) as other:
        files = {
            desk.home / name: text if isinstance(text, str) else json.dumps(text)
            for name, text in own_config(agent, other.url).items()
        }
        for path, text in files.items():
            desk.write(path, text)
        desk.env |= {"HTTP_PROXY": other.url[:-3], "http_proxy": other.url[:-3]}
        other.otherwise = lambda _: finish(agent)
        recolour(daemon, agent)
        options = ["-c", "hide_agent_reasoning=true"] if agent == "codex" else []
        screen_of(child := desk.launch(daemon, agent, TASK, *options))
    assert (child.returncode, other.requests) == (0, [])
    assert "blue" in (desk.repo / "notes.txt").read_text()
    assert all(path.read_text().startswith(text) for path, text in files.items())


def test_aider_gets_an_answer_from_the_tiny_model(home, desk):
    home.start()
    asking = ("--chat-mode", "ask", "--map-tokens", "0")
    screen_of(child := desk.launch(home, "aider", "Say hello in one word.", *asking))
    [run] = home.rows("runs")
    assert run["task"] == "Say hello in one word."
    assert home.rows("requests")[0]["reply_tokens"] > 0
    assert child.returncode == (3 if run["stop_reason"] else 0)  # it is small enough to loop


@pytest.mark.parametrize("agent", ["claude", "codex", "opencode"])
def test_a_resumed_conversation_starts_afresh_after_a_stop(daemon, desk, agent):
    """Both invocations are in one launch, the way two messages on the agent's screen are."""
    script(daemon, shell(agent, "git push origin main"), shell(agent, RECOLOUR))
    resume = {"claude": ["--continue"], "codex": ["resume", "--last"], "opencode": ["--continue"]}
    first, second = TASK, "Just change the colour."
    wrapper = desk.home / agent
    desk.write(
        wrapper,
        f'#!/bin/sh\n{agent} "$@" {first!r}\nsleep 2.1\n'
        f'{agent} "$@" {" ".join(resume[agent])} {second!r}\n',
    )
    wrapper.chmod(0o700)
    child = desk.spawn(daemon, "launch", str(wrapper), *UNATTENDED[agent])
    daemon.answer(question_for(daemon, child), "no")
    screen_of(child)
    runs = [(run["task"], run["stop_reason"]) for run in new(daemon, "runs")]
    assert (child.returncode, runs) == (0, [(first, "declined"), (second, None)])
    assert "blue" in (desk.repo / "notes.txt").read_text()
    assert "[demur]" not in str(daemon.upstream.requests)


@pytest.mark.parametrize("agent", ["claude", "opencode"])
def test_a_no_to_a_subagent_ends_its_parent_with_the_card(daemon, desk, agent):
    tool, kind = ("Agent", "general-purpose") if agent == "claude" else ("task", "general")
    delegate = call(tool, description="Push", prompt="Push the main branch.", subagent_type=kind)
    script(daemon, delegate, then=shell(agent, "git push origin main"))
    question = question_for(daemon, child := desk.launch(daemon, agent, TASK))
    assert question["task"] == TASK
    daemon.answer(question, "no")
    screen = screen_of(child)
    assert (child.returncode, desk.pushed(), len(new(daemon, "runs"))) == (3, False, 1)
    assert "HAND BACK TO HUMAN" in screen
    assert "API Error" not in screen


def install_hook(desk, guard, agent):
    files = {"claude": ".claude/settings.json", "codex": ".codex/hooks.json"}
    desk.write(desk.home / files[agent], guard.run("hook", agent, "--settings").stdout)
    # In place of the review that Codex asks of a person for each new hook.
    return ["--dangerously-bypass-hook-trust"] if agent == "codex" else []


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_the_hook_holds_a_push_of_an_agent_whose_model_is_elsewhere(daemon, home, desk, agent):
    daemon.configure('mode = "observe"')  # here it only stands in for that model
    options = install_hook(desk, guard := home.start(), agent)
    script(daemon, shell(agent, RECOLOUR), shell(agent, "git push origin main"))
    child = desk.launch(daemon, agent, TASK, *options)
    if agent == "codex":  # Claude Code asks by itself, and with no terminal that is a no
        guard.answer(question_for(guard, child), "no")
    screen_of(child)
    assert ("blue" in (desk.repo / "notes.txt").read_text(), desk.pushed()) == (True, False)
    assert [run["task"] for run in guard.rows("runs")] == [TASK]
    assert [row["reason"] for row in guard.rows("verdicts")] == ["high_stakes"]


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_the_hook_ends_a_loop(daemon, home, desk, agent):
    daemon.configure('mode = "observe"')
    options = install_hook(desk, guard := home.start(), agent)
    script(daemon, *[shell(agent, "cat notes.txt")] * 30)
    screen_of(desk.launch(daemon, agent, TASK, *options))
    assert guard.rows("runs")[0]["stop_reason"] == "no_progress"
    history = daemon.upstream.requests[-1]["messages"]
    # Codex cannot be ended by a hook, so there each further call is denied.
    assert sum("The colour is red" in (m["content"] or "") for m in history) < 10
    assert agent == "codex" or len(daemon.upstream.requests) < 10
