"""`demur run`, with a scripted model for each way that it can end."""

import json
import signal

import psutil
import pytest

from demur.agent.clarity import clarifying_question
from tests.harness import Screen, gone, until
from tests.upstream import Refuse, Say, call

TASK = "Change the greeting in hello.txt to say goodbye."
EDIT = call("edit_file", path="hello.txt", old_string="hello", new_string="goodbye")
STUBBORN = "trap '' TERM INT; sleep 300 & echo $! > pid; wait"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/hello.txt").write_text("hello\n")
    return tmp_path / "work"


@pytest.fixture
def run(scripted, folder):
    def run(*script, options=(), task=TASK):
        scripted.upstream.script += script
        result = scripted.run(
            "run", "--json", "--no-wait", "--allow=1h", *options, task, cwd=folder
        )
        assert result.stdout, result.stderr
        return json.loads(result.stdout) | {"code": result.returncode, "shown": result.stderr}

    return run


def last_told(scripted):
    return scripted.upstream.requests[-1]["messages"][-1]["content"]


def test_it_quotes_edits_shows_the_diff_asks_if_that_met_it_and_can_be_undone(
    run, scripted, folder
):
    report = run(call("read_file", path="hello.txt"), EDIT)
    assert (report["code"], report["outcome"], report["done"]) == (0, "done", ["edited hello.txt"])
    assert report["shown"].startswith("This will take")
    assert "-hello\n+goodbye" in report["shown"]
    assert "Is the original request now met?" in last_told(scripted)
    assert (folder / "hello.txt").read_text() == "goodbye\n"
    assert scripted.run("undo", cwd=folder).returncode == 0
    assert (folder / "hello.txt").read_text() == "hello\n"
    assert "no edits" in scripted.run("undo", cwd=folder).stderr


def test_the_whole_task_is_asked_about_before_the_model_is_called(scripted, folder):
    scripted.configure("[budget]\nask_over = 0")
    screen = Screen(scripted, "run", TASK, cwd=folder)
    screen.expect("Proceed? [y/N]")
    screen.type("n\n")
    screen.expect("Nothing was changed")
    assert (screen.process.wait(), scripted.upstream.requests) == (3, [])


def test_it_may_decline(run):
    report = run(call("no_action_needed", explanation="It says that already."))
    assert (report["code"], report["outcome"], report["done"]) == (0, "no_action_needed", [])


def test_an_unclear_request_is_asked_about_before_the_model_is_called(run, scripted, folder):
    report = run(task="fix it")
    assert (report["code"], scripted.upstream.requests) == (3, [])
    assert "What exactly" in report["card"]

    screen = Screen(scripted, "run", "--allow=1h", "make it better", cwd=folder)
    screen.expect("What exactly")
    screen.type("Shorten hello.txt\n")
    assert screen.process.wait() == 0
    assert "Shorten hello.txt" in last_told(scripted)


@pytest.mark.parametrize("task", ["fix the bug", "refactor", "make it faster", "", "hello there"])
def test_a_request_that_names_nothing_gets_a_question(task):
    assert clarifying_question(task)


@pytest.mark.parametrize(
    "task",
    ["typo in README", "fix the failing test", "add a README", "dark mode", "lint", "fix a.out"],
)
def test_a_short_request_that_names_something_goes_through(task):
    assert clarifying_question(task) is None


def test_an_empty_reply_is_not_done(run):
    report = run(Say(""))
    assert (report["code"], report["ending"]) == (3, None)
    assert "empty reply" in report["card"]


def test_a_failing_server_still_gets_a_report_and_closes_the_run(run, scripted):
    scripted.upstream.otherwise = lambda body: Refuse(500, "boom")
    report = run(EDIT)
    assert (report["code"], report["outcome"], report["done"]) == (1, "error", ["edited hello.txt"])
    assert "boom" in report["answer"]
    assert report["stop_reason"]


def test_the_report_comes_though_the_daemon_restarts_in_mid_run(scripted, folder):
    scripted.upstream.script.append(
        call("shell", command="touch began; until [ -e go ]; do sleep 0.05; done")
    )
    agent = scripted.spawn("run", "--allow=1h", TASK, cwd=folder)
    until((folder / "began").exists)
    scripted.process.terminate()
    scripted.process.wait()
    (folder / "go").touch()
    report = agent.stderr.read()
    assert "Done: ran `touch began" in report
    assert "Ended as" in report
    assert "Traceback" not in report


def test_a_background_job_lasts_until_the_run_ends_and_the_report_says_so(run, scripted, folder):
    start = "sleep 300 & echo $! > pid"
    report = run(call("shell", command=start), call("shell", command="cat /proc/$(cat pid)/stat"))
    assert "(sleep) S" in last_told(scripted)
    assert report["background_ended"] == [start]
    until(lambda: gone(int((folder / "pid").read_text())))


def test_stop_reaches_a_search_that_backtracks(scripted, folder):
    (folder / "f").write_text("a" * 60 + "!")
    scripted.upstream.script.append(call("search", pattern="(a+)+$"))
    agent = scripted.spawn("run", "--plan", "--allow=1h", TASK, cwd=folder)
    (searcher,) = until(psutil.Process(agent.pid).children)
    until(lambda: searcher.cpu_times().user > 0.1)
    scripted.api.post(f"/v1/runs/{scripted.rows('runs')[-1]['id']}/stop", {})
    assert agent.wait(10) == 3
    until(lambda: gone(searcher.pid), 5)


def test_the_models_question_with_nobody_there_is_handed_back(run):
    report = run(call("ask_user", question="In which language?"))
    assert report["code"] == 3
    assert "In which language?" in report["card"]


def test_until_decides_and_not_the_models_word(run, scripted):
    until_met = ("--until", "grep goodbye hello.txt")
    report = run(Say("All done!"), EDIT, call("shell", command="touch more"), options=until_met)
    assert (report["outcome"], report["done"]) == ("goal_met", ["edited hello.txt"])
    assert "not met yet" in last_told(scripted)
    scripted.upstream.requests.clear()
    assert (run(options=until_met)["outcome"], scripted.upstream.requests) == ("goal_met", [])


def test_a_model_that_only_claims_success_is_stopped_by_the_guards(run, scripted):
    report = run(options=("--until", "false"))
    assert report["code"] == 3
    assert len(scripted.upstream.requests) < 15


def test_plan_changes_nothing_whatever_the_model_calls(run, folder):
    report = run(EDIT, call("shell", command="touch made"), options=("--plan",))
    assert report["done"] == []
    assert [(p.name, p.read_text()) for p in folder.iterdir()] == [("hello.txt", "hello\n")]


def test_a_high_risk_command_is_not_run_without_a_yes(run, folder):
    report = run(call("shell", command="rm hello.txt"))
    assert (report["code"], report["outcome"]) == (3, "high_stakes")
    assert (folder / "hello.txt").exists()


@pytest.mark.parametrize("how", ["ctrl-c", "demur stop"])
def test_a_stop_kills_a_tool_that_ignores_it_and_the_report_says_so(scripted, folder, how):
    scripted.upstream.script += [EDIT, call("shell", command=STUBBORN)]
    agent = scripted.spawn("run", "--allow=1h", TASK, cwd=folder)
    sleeper = int(until(lambda: (folder / "pid").exists() and (folder / "pid").read_text()))
    if how == "ctrl-c":
        agent.send_signal(signal.SIGINT)
    else:
        scripted.run("stop", scripted.api.get("/v1/runs")[-1]["id"])
    report = agent.stderr.read()
    assert agent.wait() == 3
    until(lambda: gone(sleeper))
    for line in ("cancelled", "Done: edited hello.txt", "May have half happened", "Not done"):
        assert line in report


def test_ctrl_c_reaches_the_real_models_generation(shared, folder):
    agent = shared.spawn("run", "--allow=1h", "Write a long story to story.txt", cwd=folder)
    until(lambda: shared.status()["working"])
    agent.send_signal(signal.SIGINT)
    assert agent.wait() == 3
    until(lambda: not shared.status()["working"])
    assert shared.api.get("/v1/runs")[-1]["stop_reason"] == "cancelled"


def test_a_plan_on_the_tiny_model_ends_within_its_limit(home, folder):
    home.configure("[limits.run]\ntokens = 900")
    result = home.run("run", "--plan", "--json", "--no-wait", TASK, cwd=folder)
    report = json.loads(result.stdout)
    assert result.returncode == (3 if report["card"] else 0)
    assert 0 < report["reply_tokens"] < 900


def test_a_check_that_cannot_run_says_so(scripted, folder):
    result = scripted.run("run", TASK, "--until", "pytset -q", "--allow", "1h", cwd=folder)
    assert "pytset: command not found" in result.stderr
