"""Paths, hours and durations as people type them, wherever demur takes one."""

import json
import os
import shlex
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest

from demur.classifier.action import classify_command
from demur.config import ModelSettings, Settings
from demur.errors import BadModelError, ConfigError, UnknownModelError
from demur.models.library import Library
from demur.paths import Paths
from demur.scheduler.task_plan import read_plans
from demur.units import parse_duration
from demur.workspace import load_workspace
from tests.harness import DEMUR


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    (user := tmp_path / "zoë d").mkdir()
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("DEMUR_HOME", "~/mon état")
    monkeypatch.chdir(user)
    return user


def model_path(written):
    settings = Settings(models={"m": ModelSettings(path=written)})
    return Library(settings, Paths.from_environment()).find("m").source.path


def plan(**fields):
    table = {"name": "a", "prompt": "b", "folder": "~", "every": 60} | fields
    return next(read_plans((table,), Paths.from_environment().config))


def demur(*arguments, stdin=""):
    environment = os.environ | {"LC_ALL": "C", "COLUMNS": "200"}
    return subprocess.run(
        [*DEMUR, *arguments], input=stdin, capture_output=True, encoding="utf-8", env=environment
    )


@pytest.mark.parametrize("written", ["~/mon état", "mon état/", "../zoë d/mon état"])
def test_demurs_home_is_protected_however_it_is_written(user, monkeypatch, written):
    monkeypatch.setenv("DEMUR_HOME", written)
    paths = Paths.from_environment()
    assert paths.config == user / "mon état/config.toml"
    edit = classify_command(f"touch '{paths.config}'", load_workspace(paths, "."))
    assert edit.verb == "demur"


def test_a_linked_home_is_protected_by_both_names(user):
    (user / "mon état").symlink_to("dotfiles")
    workspace = load_workspace(Paths.from_environment(), ".")
    assert classify_command("touch dotfiles/config.toml", workspace).verb == "demur"


def test_an_xdg_folder_may_start_with_a_tilde(user, monkeypatch):
    monkeypatch.delenv("DEMUR_HOME")
    monkeypatch.setenv("XDG_CONFIG_HOME", "~/réglages")
    assert Paths.from_environment().config_dir == user / "réglages/demur"


@pytest.mark.parametrize("written", ["~/é 1.gguf", "~//é 1.gguf", "../é 1.gguf"])
def test_a_models_path(user, written):
    (user / "mon état").mkdir()
    (user / "é 1.gguf").touch()
    assert Path(model_path(written)).resolve() == user / "é 1.gguf"


def test_a_models_path_that_is_not_utf8_is_named_as_such(user):
    (user / (name := os.fsdecode(b"\xe9.gguf"))).touch()
    with pytest.raises(BadModelError, match="UTF-8"):
        model_path(f"~/{name}")


@pytest.mark.parametrize(
    ("written", "cause"),
    [("~models/a", "a user 'models'"), ("$HOME/a", "Variables are not expanded")],
)
def test_a_path_that_leads_nowhere_says_why(monkeypatch, written, cause):
    with pytest.raises(UnknownModelError, match=cause):
        model_path(written)
    assert cause in plan(folder=written).message
    assert cause in plan(watch=[written]).message
    monkeypatch.setenv("DEMUR_HOME", written)
    with pytest.raises(ConfigError, match=cause):
        Paths.from_environment()


def test_a_tasks_paths(user):
    task = plan(folder="~/à faire", watch=["notes", "~/boîte"])
    assert task.watched == [user / "à faire/notes", user / "boîte"]


@pytest.mark.parametrize(
    ("hours", "active_at_3"), [("22-6", True), ("09:00-05:00", True), ("9-17", False)]
)
def test_active_hours(hours, active_at_3):
    night = datetime(2026, 3, 14, 3, tzinfo=UTC).timestamp()
    assert (plan(active_hours=hours).active_from(night, UTC) == night) == active_at_3


@pytest.mark.parametrize("hours", ["9-5", "8:30-5:00"])
def test_nine_to_five_is_not_taken_for_all_night(hours):
    assert "could end at 05:00 or at 17:00" in plan(active_hours=hours).message


@pytest.mark.parametrize("allow", [("--allow", "5"), ("--allow=5",)])
def test_an_unquoted_unit_does_not_become_part_of_the_prompt(allow):
    result = demur("ask", *allow, "min", "Why?")
    assert result.returncode == 2
    assert "Write 5min" in result.stderr


def test_a_hooks_settings_say_what_was_meant(user):
    hooks = json.loads(demur("hook", "codex", "--settings", "--wait", "30 days").stdout)["hooks"]
    words = shlex.split(hooks["PreToolUse"][0]["hooks"][0]["command"])
    assert (words[1], parse_duration(words[-1])) == (f"DEMUR_HOME={user}/mon état", 30 * 86400)


@pytest.mark.parametrize(("event", "cause"), [("", "not one JSON"), ("{}", "no 'hook_event_name'")])
def test_a_hook_says_why_it_cannot_read_an_event(event, cause):
    result = demur("hook", "codex", stdin=event)
    assert result.returncode == 2
    assert cause in result.stderr
