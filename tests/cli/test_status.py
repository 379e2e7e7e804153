"""`demur status`, its waybar form, `demur service reload` and completion."""

import fcntl
import json
import os
import select
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from demur.cli import waybar
from demur.cli.completion import complete
from demur.status import status_lines

WORKING = {
    "task": "Fix <b>a & b</b>\x1b[2J",
    "reply_tokens": 1200,
    "progress": None,
    "seconds_left": 240.0,
    "watt_hours": 11.0,
    "power_source": "measured",
    "spent_s": 120.0,
    "allowance_s": 300.0,
}


def test_a_running_job_has_its_time_left_and_energy_so_far(scripted):
    status = scripted.status() | {"working": WORKING}
    assert status_lines(status)[-1] == "1,200 tokens and 11 Wh (measured) so far, ~4 min left"
    status["working"] = WORKING | {"seconds_left": None, "watt_hours": None}
    assert status_lines(status)[-1] == "1,200 tokens so far"


def test_an_unknown_reading_is_not_shown_as_zero(scripted):
    card = {"name": "RTX", "vram_used_bytes": None, "vram_total_bytes": 24e9, "power_w": None}
    assert status_lines(scripted.status() | {"gpus": [card]})[-1] == "RTX: VRAM unknown"


def test_a_pause_shows_in_the_status_and_in_the_bar(scripted):
    scripted.api.post("/v1/pause", {"seconds": 36000})
    try:
        assert "paused for another 10 h" in scripted.run("status").stdout
        assert json.loads(scripted.run("status", "--waybar").stdout)["class"] == "paused"
    finally:
        scripted.api.post("/v1/resume", {})


def test_a_task_stays_text_in_pango_markup(scripted):
    module = waybar.module(scripted.status() | {"working": WORKING})
    tooltip = ElementTree.fromstring(f"<markup>{module['tooltip']}</markup>")
    assert r"Fix <b>a & b</b>\x1b[2J" in tooltip.text
    assert (module["text"], module["percentage"]) == ("~4 min left", 40)


def test_the_bar_does_not_even_connect_to_a_socket_that_would_start_the_service(home):
    with socket.socket(socket.AF_UNIX) as systemds:
        systemds.bind(str(home.paths.socket))
        systemds.listen()
        assert json.loads(home.run("status", "--waybar").stdout)["class"] == "off"
        assert not select.select([systemds], [], [], 0)[0]


def test_status_imports_nothing_heavy(scripted):
    env = scripted.env | {"PYTHONPROFILEIMPORTTIME": "1"}
    command = [sys.executable, "-m", "demur", "status"]
    said = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in said.splitlines()}
    assert "demur.status" in imported
    assert not imported & {"typer", "rich", "textual", "asyncio", "msgspec", "sqlite3", "psutil"}


def test_reload_says_whether_the_file_was_taken_up(scripted):
    scripted.configure('idle_ttl = "soon"')
    refused = scripted.run("service", "reload")
    assert (refused.returncode, "idle_ttl" in refused.stderr) == (1, True)
    assert scripted.chat("Hi")["demur"]["stop_reason"] is None
    scripted.configure('idle_ttl = "9m"')
    assert scripted.run("service", "reload").stdout == "The config is in force.\n"


def test_stop_neither_wakes_a_stopped_service_nor_waits_for_a_daemon_that_hangs(home):
    with socket.socket(socket.AF_UNIX) as deaf, home.paths.lock.open("w") as lock:
        deaf.bind(str(home.paths.socket))
        deaf.listen()
        assert "not running" in home.run("service", "stop").stdout
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "demur doctor" in home.run("service", "stop").stderr


def test_the_completion_script_can_follow_a_last_line_with_no_end(home):
    profile = "true" + home.run("completion", "bash").stdout + "complete -p demur"
    assert "_demur" in subprocess.check_output(
        ["bash", "-ec", f"{profile}; type _demur"], text=True
    )


def test_reload_starts_no_daemon(home):
    assert "not running" in home.run("service", "reload").stdout
    assert not home.paths.lock.exists()


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("rep", ["report", "replay"]),
        ("service re", ["reload"]),
        ("report --json --c", ["--csv"]),
        ("report -p y", ["yesterday"]),
        ("ask --model mi", ["mine"]),
        ("hook --wait 5m g", ["gemini"]),
        ("launch cod", ["codex"]),
        ("launch codex --mo", []),
        ("approve ", []),
        ("replay ", []),
        ("nonsense --", []),
    ],
)
def test_completion_knows_commands_options_and_values(home, monkeypatch, capsys, line, offered):
    monkeypatch.setenv("DEMUR_HOME", home.env["DEMUR_HOME"])
    complete(line.split(" "))
    assert [row.partition("\t")[0] for row in capsys.readouterr().out.splitlines()] == offered
    assert not home.paths.lock.exists()


@pytest.mark.parametrize(
    ("shell", "script"),
    [
        (
            "bash",
            'eval "$(demur completion bash)"; COMP_WORDS=(demur approve ""); COMP_CWORD=2; '
            '_demur; echo "${COMPREPLY[@]}"',
        ),
        ("fish", "demur completion fish | source; complete -C 'demur approve ' | cut -f1"),
    ],
)
def test_a_real_shell_completes_an_open_questions_id(scripted, tmp_path, shell, script):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    action = {"run": shell, "tool": "bash", "arguments": {"command": "git push"}}
    scripted.api.post("/v1/guard/before_action", action | {"on_ask": "return"})
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = scripted.env | {"PATH": path, "HOME": str(tmp_path)}
    said = subprocess.check_output([shell, "-c", script], env=env, text=True)
    assert said.split() == [scripted.question()["id"]]
