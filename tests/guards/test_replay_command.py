import gzip
import json
import lzma
import subprocess

import pytest
import typer
from typer.testing import CliRunner

from demur.chat_json import call_json
from demur.cli.replay import replay
from tests.guards.agent import recording, sh
from tests.harness import DEMUR

app = typer.Typer()
app.command()(replay)


def line(name, messages):
    rows = [
        {
            "role": message.role,
            "content": message.content,
            "tool_calls": list(map(call_json, message.tool_calls)),
            "tool_call_id": message.tool_call_id,
        }
        for message in messages
    ]
    return json.dumps({"id": name, "messages": rows})


LOOP = line("loop", recording([(sh("ls"), "a.py") for _ in range(20)]))
GOOD = line("good", recording([(sh("git push"), "done")], "Push the branch."))
EXPECTED = [
    {"id": "loop", "stop_turn": 7, "stop_fraction": 1.0, "reason": "no_progress", "nudges": 1}
    | {"asks": 0},
    {"id": "good", "stop_turn": None, "stop_fraction": 1.0, "reason": None, "nudges": 0, "asks": 1},
]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("DEMUR_HOME", str(tmp_path))

    def run(data, *options):
        (tmp_path / "runs").write_bytes(data if isinstance(data, bytes) else data.encode())
        return CliRunner().invoke(app, [*options, str(tmp_path / "runs")])

    return run


def rows(result):
    return list(map(json.loads, result.stdout.splitlines()))


@pytest.mark.parametrize(
    "data",
    [
        f"{LOOP}\n{GOOD}",
        f"\ufeff{LOOP}\r\n\r\n  \r\n\ufeff{GOOD}\r\n",
        gzip.compress(f"\ufeff{LOOP}\n{GOOD}\n".encode()),
        f"{LOOP}\n{GOOD}".replace('"assistant"', '"Assistant"').replace('"user"', '"USER"'),
    ],
    ids=["plain", "windows", "gzip", "capitals"],
)
def test_each_run_gets_one_line(run, data):
    result = run(data, "--json")
    assert (rows(result), result.exit_code) == (EXPECTED, 0)


@pytest.mark.parametrize("bad", ["{cut", "[]", '{"id": 1}', '{"messages": "hello"}', "[" * 9999])
def test_a_bad_line_is_named_and_costs_no_other(run, bad):
    result = run(f"{LOOP}\n{bad}\n{GOOD}\n", "--json")
    assert (rows(result), result.exit_code) == (EXPECTED, 1)
    assert "line 2" in result.stderr


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (gzip.compress(LOOP.encode())[:-20], "gzip"),
        (LOOP.encode("utf-16"), "UTF-16"),
        (f"[\n{LOOP},\n{GOOD}\n]", "not JSON Lines"),
        (f"[{LOOP}, {GOOD}]", "not JSON Lines"),
        (lzma.compress(LOOP.encode()), "not UTF-8 text or gzip"),
    ],
)
def test_an_unreadable_file_says_why(run, data, cause):
    result = run(data)
    assert result.exit_code == 1
    assert cause in result.stderr


def test_an_unknown_role_is_named(run):
    result = run(LOOP.replace('"assistant"', '"ai"'), "--json")
    assert len(rows(result)) == 1
    assert "'ai' is not known" in result.stderr


def test_calls_in_another_form_are_not_passed_over_in_silence(run):
    call = {"type": "tool_use", "name": "bash", "input": {"command": "git push"}}
    result = run(json.dumps({"messages": [{"role": "assistant", "content": [call]}]}), "--json")
    assert "go unjudged" in result.stderr


def test_a_quoted_tilde_is_the_home(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "été 1.jsonl").write_text(LOOP)
    assert rows(run(GOOD, "--json", "~/été 1.jsonl")) == EXPECTED


def test_a_missing_file_costs_no_other(run):
    result = run(f"{LOOP}\n{GOOD}", "--json", "nowhere.jsonl")
    assert (rows(result), result.exit_code) == (EXPECTED, 1)


def test_the_users_settings_apply(run, tmp_path):
    config = '[guards]\noff = ["no_progress"]\n[[rules]]\nverb = "git push"\n'
    (tmp_path / "config.toml").write_text(config)
    loop, good = rows(run(f"{LOOP}\n{GOOD}", "--json"))
    assert (loop["reason"], good["asks"]) == (None, 0)


@pytest.mark.parametrize("field", ["content", "reasoning_content"])
def test_a_loop_of_text_is_cut_part_of_the_way_through(run, field):
    messages = [{"role": "assistant", field: "Wait, I should check the index first. " * 400}]
    (row,) = rows(run(json.dumps({"id": 1, "messages": messages}), "--json"))
    assert (row["stop_turn"], row["reason"]) == (1, "repetitive_output")
    assert 0 < row["stop_fraction"] < 0.2


def test_each_message_from_the_person_starts_a_new_run(run):
    asked = [f"Show me {name}." for name in ("the files", "them now", "the list", "what is there")]
    turns = [m for task in asked for m in recording([(sh("ls"), "a") for _ in range(4)], task)]
    assert rows(run(line("chat", turns), "--json"))[0]["nudges"] == 0


def test_without_json_there_is_a_table_and_a_summary(run):
    shown = run(f"{LOOP}\n{GOOD}").stdout
    assert "stopped at turn 7: no_progress" in shown
    assert "Stopped 1 of 2 runs, which saves 14 of 23 turns." in shown


def test_a_character_that_the_locale_lacks_is_replaced(tmp_path):
    (file := tmp_path / "runs.jsonl").write_text(line("café", recording([(sh("ls"), "a.py")])))
    env = {"DEMUR_HOME": str(tmp_path), "LC_ALL": "C", "PYTHONUTF8": "0"}
    assert b"caf? " in subprocess.check_output([*DEMUR, "replay", file], env=env)
