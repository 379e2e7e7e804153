"""The commands, as a person or a script runs them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import STORY, Screen

ALWAYS_ASK = "[budget]\nask_over = 0"
CAPITAL = ("What is the capital of France?", "--temperature", "0", "--max-tokens", "20")


def test_ask_starts_the_daemon_quotes_answers_and_gives_the_cost(home, downloads):
    home.paths.config.unlink()
    home.paths.models.symlink_to(downloads / "models")
    result = home.run("ask", "--model", "tiny", *CAPITAL)
    assert result.returncode == 0
    assert result.stdout.startswith("The capital of France is Paris.")
    notes = result.stderr.splitlines()
    assert notes[0].startswith("This will take ~")
    assert "time and power assumed" in notes[0]
    assert notes[-1].startswith("Took ")


def test_piped_text_and_a_relative_model_path_work(shared):
    model = Path(shared.model)
    arguments = ("ask", "--json", "--max-tokens", "1", "--model", model.name, "Sum this up:")
    short = json.loads(shared.run(*arguments, cwd=model.parent).stdout)
    long = json.loads(shared.run(*arguments, cwd=model.parent, stdin="word " * 50).stdout)
    assert long["cost"]["prompt_tokens"] > short["cost"]["prompt_tokens"] + 50


def test_estimate_and_status_keep_their_contract(shared):
    quote = json.loads(shared.run("estimate", "--json", STORY).stdout)
    assert 0 < quote["seconds"]["low"] < quote["seconds"]["typical"] < quote["seconds"]["high"]
    assert quote["watt_hours"] == pytest.approx(quote["watts"] * quote["seconds"]["typical"] / 3600)
    assert quote["power_source"] == "assumed"
    status = json.loads(shared.run("status", "--json").stdout)
    assert status["pid"] == shared.process.pid
    assert {"name", "state", "pid"} <= status["model"].keys()


@pytest.mark.parametrize(
    ("keys", "code", "shown"),
    [("y\n", 0, "Paris"), ("\n", 3, "HAND BACK"), ("\x04", 3, "\nHAND BACK")],
)
def test_the_terminal_asks_and_the_default_is_no(home, keys, code, shown):
    home.start().chat("Calibrate.", max_tokens=1)
    home.configure(ALWAYS_ASK)
    screen = Screen(home, "ask", *CAPITAL)
    screen.expect("Proceed? [y/N]")
    screen.type(keys)
    screen.expect(shown)
    assert screen.process.wait() == code


def test_an_answer_from_elsewhere_withdraws_the_terminals_question(home):
    home.configure(ALWAYS_ASK)
    screen = Screen(home, "ask", *CAPITAL)
    screen.expect("[y/N]")
    assert home.run("deny", home.question()["id"]).returncode == 0
    screen.expect("Declined elsewhere")
    assert screen.process.wait() == 3


def test_without_a_terminal_input_is_no_answer_and_approve_is(home):
    home.configure(ALWAYS_ASK)
    asking = home.start().spawn("ask", *CAPITAL, stdin=subprocess.PIPE)
    asking.stdin.write("y\n")
    asking.stdin.close()
    asking.stdin = None
    question = home.question()
    assert json.loads(home.run("pending", "--json").stdout) == [question]
    assert home.run("approve", question["id"]).returncode == 0
    assert asking.stdout.read(1)
    assert f"demur approve {question['id']}" in asking.stderr.readline() + asking.stderr.readline()


def test_no_wait_hands_back_and_allow_agrees_beforehand(home):
    home.configure(ALWAYS_ASK)
    refused = home.run("ask", "--no-wait", *CAPITAL)
    assert (refused.returncode, refused.stdout) == (3, "")
    assert "HAND BACK TO HUMAN" in refused.stderr
    assert f"demur approve {home.question()['id']}" in refused.stderr
    assert "Paris" in home.run("ask", "--allow", "20m", *CAPITAL).stdout


def test_control_characters_do_not_reach_the_terminal(home):
    home.configure(ALWAYS_ASK)
    card = home.run("ask", "--no-wait", "Hi \x1b]0;owned\x07").stderr
    listing = home.run("pending").stdout
    assert "\x1b" not in card + listing
    assert r"\x1b]0;owned\x07" in listing


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (("ask",), 2, "no text"),
        (("ask", "--allow", "soon", "Hi"), 2, "not a duration"),
        (("ask", "--model", "tinny", "Hi"), 1, "Did you mean 'tiny'"),
        (("ask", "--model", "qwen3.5-9b", "Hi"), 1, "demur pull qwen3.5-9b"),
        (("approve", "nothing"), 1, "demur pending"),
        (("approve", ""), 2, "empty"),
        (("stop", ""), 2, "empty"),
        (("draft", " "), 2, "empty"),
        (("run", "", "--until", "false"), 2, "empty"),
        (("draft", "--file=~/no such", "Sum up"), 1, f"{Path.home()}/no such: No such file"),
        (("classify", "--tool", "Write", "--arguments", "{path: /etc/x}"), 2, "not JSON"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(shared, arguments, code, said):
    result = shared.run(*arguments)
    assert result.returncode == code
    assert said in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("command", [("status",), ("ask", "Hi"), ("serve",)])
def test_a_config_typo_is_named_by_whichever_command_meets_it(home, command):
    home.configure('idle_tll = "1m"')
    result = home.run(*command)
    assert result.returncode == 1
    assert "'idle_tll'" in result.stderr
    assert "'idle_ttl'" in result.stderr


def test_with_no_model_set_the_best_is_proposed_and_a_no_downloads_nothing(home):
    home.paths.config.unlink()
    screen = Screen(home, "ask", "Hi")
    screen.expect("[y/N]")
    assert "The best one for this machine is Qwen3.5" in screen.text
    screen.type("n\n")
    assert screen.process.wait() == 1
    assert not home.paths.models.exists()


def test_the_command_starts_without_numpy():
    check = "import sys, demur.cli.ask; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
