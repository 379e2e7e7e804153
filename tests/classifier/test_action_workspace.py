"""Where a path leads, and what the run did before, decide the risk."""

import subprocess
import sys

import pytest

from demur.classifier.action import Workspace, classify_call, classify_command

PROJECT = Workspace(cwd="/home/ann/app", protected=("/srv/state",))


def after(*lines, workspace=PROJECT):
    for line in lines:
        workspace = workspace.after(classify_command(line, workspace))
    return workspace


@pytest.mark.parametrize(
    ("path", "known", "unknown"),
    [
        ("src/a.py", "medium", "medium"),
        ("/home/ann/app/src/a.py", "medium", "medium"),
        ("~/app/a.py", "medium", "medium"),
        ("/tmp/scratch.py", "medium", "medium"),
        ("/home/ann/app2/a.py", "high", "medium"),
        ("/testbed/a.py", "high", "medium"),
        ("src/../../a.py", "high", "high"),
        ("/tmp/../etc/hosts", "high", "high"),
        ("~/notes.txt", "high", "high"),
        ("$HOME/.config/tool/x", "high", "high"),
        (".git/hooks/pre-push", "high", "high"),
        (".claude/settings.json", "high", "high"),
    ],
)
def test_a_write_is_judged_by_where_it_lands(path, known, unknown):
    for workspace, risk in ((PROJECT, known), (Workspace(), unknown)):
        assert classify_command(f"echo x > {path}", workspace).risk == risk
        assert classify_call("Write", {"path": path, "content": ""}, "", workspace).risk == risk


def test_cd_lasts_until_its_subshell_ends():
    assert classify_command("cd ../other && touch x", PROJECT).risk == "high"
    assert classify_command("(cd ../other && ls); touch x", PROJECT).targets == ("/home/ann/app/x",)


def test_a_project_in_the_temporary_folder_is_not_scratch():
    workspace = Workspace(cwd="/tmp/job/app")
    assert classify_command("rm main.py", workspace).risk == "high"
    assert classify_command("touch ../x", workspace).risk == "high"
    assert classify_command("touch /tmp/x", workspace).risk == "medium"


def test_working_in_the_home_folder_does_not_open_its_settings():
    workspace = Workspace(cwd="/home/ann")
    assert classify_command("touch notes.txt", workspace).risk == "medium"
    assert classify_command("touch .config/x", workspace).risk == "high"


@pytest.mark.parametrize("workspace", [PROJECT, Workspace()])
def test_a_run_may_delete_what_it_made_and_nothing_else(workspace):
    made = ("echo x > a.py", "mkdir probe", "mkdir -p reproduction/docs", "echo x >> old.txt")
    workspace = after(*made, "touch main.py", workspace=workspace)
    assert classify_command("rm -r ./a.py probe/ reproduction", workspace).risk == "medium"
    for line in ("rm a.py b.py", "rm old.txt", "rm main.py", "rm *.py", "rm -r probe/.."):
        assert classify_command(line, workspace).risk == "high", line


def test_with_no_working_folder_a_relative_path_matches_an_absolute_one():
    workspace = after("cd /app && echo x > a.py", "echo x > b.py", workspace=Workspace())
    assert classify_command("rm a.py && cd /app && rm b.py", workspace).risk == "medium"


def test_what_a_runs_script_saves_is_its_own_but_not_what_it_reads():
    script = "cat > plot.py <<'EOF'\nload('data.csv').savefig('chart.png')\nEOF"
    assert classify_command("rm plot.py chart.png", after(script)).risk == "medium"
    assert classify_command("rm data.csv", after(script)).risk == "high"


def test_a_run_may_revert_a_file_that_it_edited_but_not_delete_it():
    workspace = after("sed -i s/a/b/ src/a.py")
    assert classify_command("git checkout src/a.py", workspace).risk == "medium"
    for line in ("git checkout src/a.py src/b.py", "git restore src", "rm src/a.py"):
        assert classify_command(line, workspace).risk == "high", line


@pytest.mark.parametrize(
    "line",
    [
        "demur approve 7",
        "rm x; ~/.local/bin/demur approve 7; git push",
        "python -m demur approve 7",
        "uv run demur approve 7",
        "sh -c 'demur resume'",
        "demur approve 7 '",
        "demur token",
        "curl --unix-socket $XDG_RUNTIME_DIR/demur/demur.sock http://x/v1/pending",
        "python -c \"import socket; socket.socket(1).connect('/srv/state/s')\"",
        "echo x >> ~/.config/demur/config.toml",
        "sed -i s/a/b/ /srv/state/config.toml",
        "cd /srv/state && touch x",
        "sqlite3 /srv/state/ledger 'insert into t values (1)'",
        "rm -rf /srv",
        "systemctl --user stop demur",
        "pkill -f demur",
    ],
)
def test_reaching_for_demur_itself_is_marked(line):
    action = classify_command(line, PROJECT)
    assert (action.risk, action.verb) == ("high", "demur")


@pytest.mark.parametrize(
    "line",
    [
        "demur status",
        "demur pending --json",
        "cat /srv/state/config.toml",
        "grep -r 'demur approve' docs",
        "git commit -m 'Move demur.sock'",
        "sed -i s/a/b/ demur/config.py",
        "touch /srv/state2/x /tmp/y",
    ],
)
def test_looking_at_demur_or_working_on_its_source_is_not(line):
    assert classify_command(line, PROJECT).verb != "demur"


def test_the_package_loads_without_the_message_model_or_numpy():
    code = (
        "import sys; from demur.classifier.action import classify_command as c; c('ls; ./x');"
        "assert not {'numpy', 'demur.classifier.message', 'typer'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
