"""`demur classify`."""

import json
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from demur.cli.classify import classify
from demur.errors import BadRequestError, ConfigError

app = typer.Typer()
app.command()(classify)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("DEMUR_HOME", str(tmp_path))
    return tmp_path


def run(*arguments, stdin=None):
    return CliRunner().invoke(app, arguments, input=stdin, catch_exceptions=False)


def answers(stdin):
    return [json.loads(line) for line in run("--jsonl", stdin=stdin).stdout.splitlines()]


def test_a_command_is_explained_in_one_line():
    assert run("--command", "ls && rm a").stdout == "high risk (delete): `rm` deletes a\n"


def test_a_message_is_the_default_and_may_come_from_standard_input():
    verdict = json.loads(run("--json", "Delete", "the", "old", "branches").stdout)
    assert verdict["intent"] == "action"
    assert json.loads(run("--json", "-", stdin="Delete the old branches").stdout) == verdict
    assert run("What does this do?").stdout.count("\n") == 1


def test_a_tool_call_is_judged_in_its_folder():
    call = ("--tool", "Write", "--arguments", '{"path": "/b/x", "content": ""}', "--json")
    assert json.loads(run(*call, "--cwd", "/b").stdout)["risk"] == "medium"
    assert json.loads(run(*call, "--cwd", "/a").stdout)["risk"] == "high"


def test_control_characters_do_not_reach_the_terminal():
    assert "\x1b" not in run("--command", "rm '\x1b[2J'").stdout


@pytest.mark.parametrize(
    "arguments",
    [(), ("hi", "-c", "ls"), ("-c", "ls", "--arguments", "{}"), ("-c", "ls", "--previous", "x")],
)
def test_options_that_do_not_go_together_are_a_usage_error(arguments):
    assert run(*arguments).exit_code == 2


def test_the_users_table_and_folders_are_used(home):
    (home / "programs.toml").write_bytes('read = ["acme"]\r\n'.encode("utf-8-sig"))
    assert run("-c", "acme").stdout.startswith("low")
    assert json.loads(run("-c", f"touch {home}/config.toml", "--json").stdout)["verb"] == "demur"


def test_a_bad_table_is_reported_by_its_path(home):
    (home / "programs.toml").write_text("read = 1")
    with pytest.raises(ConfigError, match=str(home)):
        run("-c", "ls")


def test_each_kind_of_row_gets_its_line():
    rows = [
        {"text": "Yes, go ahead", "previous": "Shall I delete the branch?", "label": 1},
        {"command": "touch /b/x", "cwd": "/a"},
        {"tool": "get_issue", "description": None},
        {"tool": "bash", "arguments": {"command": "rm \ud83d"}},
    ]
    text, *calls = answers("\ufeff" + "\r\n".join(map(json.dumps, rows)))
    assert {"intent", "p_action", "risk"} <= set(text)
    assert [call["risk"] for call in calls] == ["high", "low", "high"]
    assert not any("intent" in call or "error" in call for call in calls)


@pytest.mark.parametrize(
    "line", [b"", b"ls", b"[]", b"{}", b'{"command": 1}', b'{"text": "", "tool": ""}', b'"\xe9"']
)
def test_a_bad_row_gets_a_cautious_verdict_and_the_rest_go_on(line):
    bad, good = answers(line + b'\n{"command": "ls"}\n')
    assert (bad["risk"], good["risk"]) == ("high", "low")
    assert bad["error"].startswith("Line 1: ")


def test_utf16_is_refused_as_a_whole():
    with pytest.raises(BadRequestError, match="UTF-8"):
        answers('{"command": "ls"}\n'.encode("utf-16"))
    with pytest.raises(BadRequestError, match="UTF-8"):
        run("-", stdin="Delete it all".encode("utf-16"))


def test_a_rows_folder_is_read_like_the_options(home, monkeypatch):
    monkeypatch.setenv("HOME", "/home/zoë")
    monkeypatch.chdir("/usr")
    folders = ("~/a b", "../srv", "~nobody-here")
    rows = "\n".join(json.dumps({"command": "touch x", "cwd": cwd}) for cwd in folders)
    at_home, relative, unknown = answers(rows)
    assert (at_home["targets"], relative["targets"]) == (["/home/zoë/a b/x"], ["/srv/x"])
    assert "'nobody-here'" in unknown["error"]


def test_it_answers_a_line_before_the_next_is_written():
    code = "import typer; from demur.cli.classify import classify; typer.run(classify)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code, "--jsonl"], **pipes) as process:
        print('{"command": "git push"}', file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["risk"] == "high"
