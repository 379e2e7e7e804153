"""`demur launch`, with a few lines of Python for the agent."""

import json
import os
import signal
import sys

import httpx2
import pytest

from tests.harness import gone, until, user
from tests.upstream import Say, call

PRELUDE = """
import json, os, signal, sys, time, urllib.request

def ask(text):
    body = {"model": "gpt-of-its-own", "messages": [{"role": "user", "content": text}]}
    body["tools"] = [{"function": {"name": "bash"}}]
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps(body).encode(),
        {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "X-Demur-Wait": "no"},
    )
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]

def report(**more):
    print(json.dumps({"arguments": sys.argv[1:], "env": dict(os.environ), **more}), flush=True)
"""


@pytest.fixture
def agent(scripted, tmp_path, monkeypatch):
    """Puts a program on the PATH of the commands that `scripted` runs."""
    monkeypatch.setitem(scripted.env, "PATH", f"{tmp_path}:{os.environ['PATH']}")

    def install(code, name="agent"):
        (path := tmp_path / name).write_text(f"#!{sys.executable} -S\n{PRELUDE}\n{code}\n")
        path.chmod(0o700)
        return name

    return install


def test_the_agent_is_served_and_its_run_is_summed_up(scripted, agent, tmp_path):
    scripted.upstream.script.append(Say("It adds."))
    done = scripted.run("launch", agent("print(ask('What does it do?'))"), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "It adds.\n")
    run = scripted.rows("runs")[-1]
    assert (run["client"], run["folder"]) == ("agent", str(tmp_path))
    assert run["session"]
    assert all(said in done.stderr for said in (run["id"], "done, 1 step", "Wh", "What does it"))
    assert [path.name for path in tmp_path.iterdir()] == ["agent"]


def test_the_users_own_keys_and_proxy_are_set_aside_and_the_rest_is_kept(
    scripted, agent, monkeypatch
):
    own = {"OPENAI_API_KEY": "own", "ANTHROPIC_API_KEY": "own", "no_proxy": "intra", "EDITOR": "ed"}
    for name, value in own.items():
        monkeypatch.setitem(scripted.env, name, value)
    done = scripted.run("launch", agent("report()"))
    env = json.loads(done.stdout)["env"]
    assert env["OPENAI_BASE_URL"] == env["ANTHROPIC_BASE_URL"] + "/v1"
    assert env["OPENAI_API_KEY"] == env["ANTHROPIC_API_KEY"] != "own"
    assert (env["NO_PROXY"], env["EDITOR"]) == ("intra,127.0.0.1", "ed")
    assert "sent demur no request" in done.stderr


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("sys.exit(7)", 7),
        ("os.kill(os.getpid(), signal.SIGKILL)", 137),
        ("ask('Push it.')", 3),
        ("ask('Push it.'); sys.exit(1)", 3),
        ("ask('Push it.'); time.sleep(2.1); ask('Never mind. Say hello.')", 0),
    ],
)
def test_the_exit_code_is_the_agents_unless_its_last_run_was_handed_back(
    scripted, agent, code, status
):
    scripted.upstream.script.append(call("bash", command="git push origin main"))
    done = scripted.run("launch", agent(code))
    assert done.returncode == status
    assert ("high_stakes" in done.stderr) == ("Push" in code)


@pytest.mark.parametrize(
    ("line", "passed", "agreed_s"),
    [
        ("agent -m x --help", "-m x --help", 0),
        ("--allow 20m agent -p --model x", "-p --model x", 1200),
        ("agent --allow 20m --model=mine -p x", "-p x", 1200),
        ("agent --allow=20m -- --model x -- y", "--model x -- y", 1200),
        ("-m mine -- agent --allow 20m -- x", "--allow 20m -- x", 0),
    ],
)
def test_options_are_demurs_up_to_the_first_that_is_the_agents(
    scripted, agent, line, passed, agreed_s
):
    agent("ask('Hi'); report()")
    assert json.loads(scripted.run("launch", *line.split()).stdout)["arguments"] == passed.split()
    assert scripted.rows("runs")[-1]["agreed_s"] == agreed_s


@pytest.mark.parametrize("name", ["claude", "codex", "opencode", "aider", "mini"])
def test_a_known_agent_gets_its_arguments_last_and_its_key_in_none_of_them(scripted, agent, name):
    done = scripted.run("launch", agent("report()", name), "--", "-p", "x")
    arguments, env = json.loads(done.stdout).values()
    assert (arguments[-2:], "--" in arguments) == (["-p", "x"], False)
    key = (
        json.loads(env["OPENCODE_CONFIG_CONTENT"])["provider"]["demur"]["options"]["apiKey"]
        if name == "opencode"
        else env[
            {"claude": "ANTHROPIC_AUTH_TOKEN", "codex": "DEMUR_API_KEY"}.get(name, "OPENAI_API_KEY")
        ]
    )
    assert key not in str(arguments) + done.stderr
    assert ("edits in prose" in done.stderr) == (name == "aider")


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("no-such-agent", 1, "not installed"),
        ("agent --model nonesuch", 1, "nonesuch"),
        ("agent --allow soon", 2, "--allow"),
        ("agent --model", 2, "needs a value"),
    ],
)
def test_a_mistake_is_explained_and_nothing_is_started(scripted, agent, line, status, said):
    agent("print('started')")
    done = scripted.run("launch", *line.split())
    assert (done.returncode, done.stdout) == (status, "")
    assert said in done.stderr


def test_ctrl_c_is_the_agents_to_handle(scripted, agent):
    code = "try:\n    report(); time.sleep(60)\nexcept KeyboardInterrupt:\n    print(ask('Bye'))"
    launch = scripted.spawn("launch", agent(code))
    launch.stdout.readline()
    os.killpg(launch.pid, signal.SIGINT)
    assert (launch.wait(), launch.stdout.read()) == (0, "Done.\n")
    assert "Bye" in launch.stderr.read()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_the_key_dies_with_the_launch(scripted, agent, number):
    launch = scripted.spawn("launch", agent("report(pid=os.getpid()); time.sleep(60)"))
    told = json.loads(launch.stdout.readline())

    def status():
        url, key = (told["env"][name] for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY"))
        body, headers = {"messages": [user("Hi")]}, {"Authorization": f"Bearer {key}"}
        reply = httpx2.post(f"{url}/chat/completions", json=body, headers=headers, trust_env=False)
        return reply.status_code

    assert status() == 200
    launch.send_signal(number)
    launch.wait()
    if number == signal.SIGKILL:
        os.kill(told["pid"], signal.SIGKILL)
    assert gone(told["pid"]) or number == signal.SIGKILL
    until(lambda: status() == 401)
