"""The worker, or the daemon, is killed at each moment that matters."""

import json
import os
import signal
import sqlite3
import subprocess
from contextlib import closing

import httpx2
import psutil
import pytest

from demur.client import DaemonError, Guard, HandedBackError
from demur.engine.outside.launcher import free_port
from demur.errors import DemurError
from tests.harness import ENDLESS, NEVER_END, STORY, gone, text_of, until, user
from tests.upstream import call

BASH = {"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}


def test_a_worker_killed_while_loading_fails_that_request_only(home, meanwhile):
    home.configure("[budget]\nask_over = 0")
    reply = meanwhile(home.start().chat, STORY)
    question, [worker] = home.question(), home.workers()
    worker.suspend()  # so that it cannot finish loading first
    home.answer(question, "yes")
    until(lambda: home.status()["model"]["state"] == "loading")
    worker.kill()
    assert "ended unexpectedly" in reply.result()["error"]["message"]  # its 200 had gone out
    until(lambda: home.status()["model"]["state"] == "unloaded")
    assert text_of(home.chat("Hi", {"X-Demur-Allow": "1h"}))


def test_a_worker_killed_while_generating_does_not_fail_the_queue(home, meanwhile):
    reply = meanwhile(home.start().chat, STORY, **ENDLESS)
    worker, queued = home.generating(), meanwhile(home.chat, "Hi")
    until(lambda: home.status()["queue"])
    os.kill(worker, signal.SIGKILL)
    with pytest.raises(DaemonError, match="ended unexpectedly"):
        reply.result()
    assert text_of(queued.result())
    assert home.rows("requests")[0]["outcome"] == "error"
    assert home.rows("requests")[0]["reply_tokens"] > 0


def test_a_worker_killed_under_a_parked_reply_loses_none_of_it(home, meanwhile):
    home.start().teach_short_replies()
    home.configure("[budget]\nask_over = 0")
    reply = meanwhile(home.chat, STORY, max_tokens=100, logit_bias=NEVER_END, temperature=1, seed=7)
    home.answer(home.question(), "yes")
    assert home.question()["question"].startswith("Paused after")
    [worker] = home.workers()
    worker.kill()
    until(lambda: home.status()["model"]["state"] == "unloaded")
    while not reply.done():
        for question in home.api.get("/v1/pending"):
            home.answer(question, "yes")
    assert reply.result()["usage"]["completion_tokens"] == 100
    assert reply.result()["demur"]["stop_reason"] is None


def test_a_killed_daemon_leaves_no_worker_and_remembers_what_was_spent(home, meanwhile):
    home.start().chat("Hi")
    session = {"X-Demur-Session": "mine", "X-Demur-Limit": "time=3s"}
    reply = meanwhile(home.chat, STORY, session, **ENDLESS | {"temperature": 1})
    worker = home.generating()
    until(lambda: home.rows("runs")[-1]["spent_s"] > 0.9)
    home.kill()
    with pytest.raises(DemurError, match="went away"):
        reply.result()
    until(lambda: gone(worker))
    assert home.paths.socket.exists()

    _, run = json.loads(home.run("runs", "--json").stdout)
    assert run["stop_reason"] == "interrupted"
    assert run["spent_s"] > 0.9
    assert run["reply_tokens"] > 0
    assert home.rows("requests")[-1]["outcome"] == "interrupted"
    with closing(sqlite3.connect(home.paths.ledger)) as ledger:
        assert ledger.execute("pragma integrity_check").fetchall() == [("ok",)]

    again = home.chat(STORY, {"X-Demur-Session": "mine"}, **ENDLESS | {"temperature": 1})["demur"]
    assert (again["run"], again["stop_reason"]) == (run["id"], "budget_exceeded")
    assert home.rows("runs")[-1]["spent_s"] > 2.9


def test_an_open_question_dies_with_the_daemon_and_is_asked_again(upstreamed, meanwhile):
    home = upstreamed
    home.upstream.otherwise = lambda body: call("bash", command="git push origin main")
    reply = meanwhile(home.start().chat, "Push it.", tools=[BASH], max_tokens=99)
    question = home.question()
    home.kill()
    with pytest.raises(DemurError, match="went away"):
        reply.result()

    assert home.start().api.get("/v1/pending?all") == []
    with pytest.raises(DaemonError, match="No question"):
        home.answer(question, "yes")
    assert home.rows("questions")[0]["answer"] == "withdrawn"
    assert home.rows("runs")[0]["stop_reason"] == "interrupted"
    retry = home.chat("Push it.", {"X-Demur-Wait": "no"}, tools=[BASH], max_tokens=99)
    assert retry["demur"]["stop_reason"] == "high_stakes"
    assert "tool_calls" not in retry["choices"][0]["message"]


def test_a_nameless_agent_finds_its_run_and_its_limit_after_a_restart(upstreamed):
    home, history = upstreamed.start(), [user("Find the fault.")]

    def step(headers=None):
        home.upstream.script.append(call("bash", command=f"cat {len(history)}.py"))
        completion = home.chat(history, headers, tools=[BASH], max_tokens=99)
        history.append(reply := completion["choices"][0]["message"])
        for made in reply.get("tool_calls", ()):
            history.append({"role": "tool", "tool_call_id": made["id"], "content": "print(1)"})
        return completion["demur"]

    run = step({"X-Demur-Limit": "tokens=5000"})["run"]
    home.kill()
    home.start()
    assert step()["run"] == run
    home.kill()
    assert home.start().run("stop", run).returncode == 0
    home.kill()
    home.start()
    assert step()["stop_reason"] == "cancelled"
    assert json.loads(home.rows("runs")[0]["limits"])["tokens"] == 5000


def test_a_subagent_that_starts_after_a_restart_is_in_its_agents_run(upstreamed):
    home, session = upstreamed.start(), {"X-Demur-Session": "mine"}
    home.upstream.script.append(call("bash", command="ls"))
    run = home.chat("Find the fault.", session, tools=[BASH], max_tokens=99)["demur"]["run"]
    home.kill()
    assert home.start().chat("Read the parser.", session, tools=[BASH])["demur"]["run"] == run
    home.kill()  # after a final answer, new words are the person's
    assert home.start().chat("Now add tests.", session, tools=[BASH])["demur"]["run"] != run


def test_a_runs_steps_outlast_a_restart_and_one_yes_allows_as_many_again(upstreamed):
    def step(number):
        action = {"tool": "bash", "arguments": {"command": f"cat {number}.py"}, "on_ask": "caller"}
        decision = upstreamed.api.post("/v1/guard/before_action", action | {"session": "s"})
        report = {"session": "s", "ticket": decision["ticket"], "progress": True}
        upstreamed.api.post("/v1/guard/after_action", report)
        return decision["verdict"]

    upstreamed.configure("[guards]\nmax_steps = 3")
    upstreamed.start()
    assert [step(number) for number in range(8)].count("ask") == 2
    upstreamed.kill()
    upstreamed.start()
    assert [step(number) for number in range(8, 11)] == ["ask", "allow", "allow"]


def test_a_run_that_ended_well_is_not_marked_interrupted_for_an_unreported_call(upstreamed):
    reserved = {"run": "r", "model": "paid", "input_tokens": 5, "max_output_tokens": 5}
    upstreamed.start().api.post("/v1/guard/before_model_call", reserved)
    upstreamed.api.post("/v1/guard/finish", {"run": "r"})
    upstreamed.stop()
    [run] = upstreamed.start().api.get("/v1/runs")
    assert (run["ending"], run["stop_reason"]) == ("done", None)


def test_a_launched_agents_key_is_good_with_the_next_daemon(upstreamed):
    home = upstreamed
    home.configure(f"port = {free_port()}")
    script = 'echo "$OPENAI_BASE_URL $OPENAI_API_KEY"; read line'
    launch = home.start().spawn("launch", "sh", "-c", script, stdin=subprocess.PIPE)
    url, key = launch.stdout.readline().split()

    def ask():
        body, headers = {"messages": [user("Hi")]}, {"Authorization": f"Bearer {key}"}
        reply = httpx2.post(f"{url}/chat/completions", json=body, headers=headers, trust_env=False)
        return reply.is_success and reply.json()["demur"]["run"]

    run = ask()
    home.kill()
    home.start()
    assert ask() == run
    assert run in launch.communicate("\n")[1]


def test_a_scheduled_agent_does_not_outlive_the_daemon(upstreamed, tmp_path):
    home = upstreamed
    home.configure(
        f'[[tasks]]\nname = "t"\nprompt = "Run the build."\nfolder = "{tmp_path}"\nevery = "1d"'
    )
    home.start().chat("Hi")
    home.upstream.script.append(call("shell", command="sleep 100"))
    home.api.post("/v1/tasks/t/run", {})
    daemon = psutil.Process(home.status()["pid"])
    until(lambda: "sleep" in [child.name() for child in daemon.children(recursive=True)], 20)
    children = daemon.children(recursive=True)
    home.kill()
    until(lambda: all(gone(child.pid) for child in children), 20)


def test_a_reservation_stands_against_the_days_limit_after_a_restart(upstreamed):
    upstreamed.configure("[limits.day]\ntokens = 1000")

    def reserve():
        guard = Guard(connection=upstreamed.start().api)
        guard.start("Summarise the report.")
        guard.before_model_call("paid", input_tokens=500, max_output_tokens=100)

    reserve()
    upstreamed.kill()
    with pytest.raises(HandedBackError, match="budget_exceeded"):
        reserve()


def test_a_declined_prompt_is_not_charged_after_a_restart(upstreamed):
    home = upstreamed.start()
    home.configure("[budget]\nask_over = 0\n[limits.day]\ntokens = 1500")
    for _ in range(3):
        home.chat("word " * 500, {"X-Demur-Wait": "no"})
    home.kill()
    allowed = home.start().chat("word " * 500, {"X-Demur-Allow": "1h"})
    assert allowed["demur"]["stop_reason"] is None


def test_of_daemons_that_race_to_start_one_serves_and_the_rest_touch_nothing(upstreamed):
    racers = [upstreamed.spawn("serve") for _ in range(3)]
    until(lambda: sum(racer.poll() is not None for racer in racers) == 2)
    [winner] = [racer for racer in racers if racer.poll() is None]
    for loser in set(racers) - {winner}:
        assert (loser.returncode, "already running" in loser.stderr.read()) == (1, True)
    until(upstreamed.reachable)
    assert upstreamed.status()["pid"] == winner.pid
    assert text_of(upstreamed.chat("Hi")) == "Done."
