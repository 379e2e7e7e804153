import json
import socket
import sys
from types import SimpleNamespace

import pytest

from demur.cli import doctor
from demur.cli.doctor import files, machine, serving, units
from demur.cli.service import unit_files, unit_folder
from demur.ledger.store import Ledger
from demur.paths import Paths


@pytest.fixture
def paths(home, tmp_path, monkeypatch):
    for name in ("DEMUR_HOME", "DBUS_SESSION_BUS_ADDRESS"):
        monkeypatch.setenv(name, home.env[name])
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    home.env["XDG_CONFIG_HOME"] = str(tmp_path)
    return home.paths


@pytest.fixture
def installed(paths, tmp_path, monkeypatch):
    """The units, and a `systemctl` that reports whatever it is given."""
    unit_folder().mkdir(parents=True)
    for name, text in unit_files(paths).items():
        (unit_folder() / name).write_text(text)
    monkeypatch.setenv("PATH", str(tmp_path))

    def report(active="active", enabled="enabled"):
        said = f"ActiveState={active}\nUnitFileState={enabled}\nResult=exit-code"
        (tmp_path / "systemctl").write_text(f"#!/bin/sh\necho '{said}'")
        (tmp_path / "systemctl").chmod(0o755)

    report()
    return report


def contents(paths):
    return {path: path.read_bytes() for path in paths.state_dir.iterdir()}


def test_a_sound_setup_passes_and_nothing_is_started_or_changed(home, paths):
    Ledger(paths.ledger).close()
    before, result = contents(paths), home.run("doctor", "--json")
    states = {finding["check"]: finding["state"] for finding in json.loads(result.stdout)}
    assert {states[name] for name in ("config", "model", "ledger", "daemon", "port")} == {"ok"}
    assert result.returncode == ("fault" in states.values())  # this machine's own may be unsound
    assert contents(paths) == before


def test_where_the_daemon_cannot_start_each_fault_is_given_with_its_cure(home, paths):
    home.configure("idle_tll = 5")
    paths.ledger.write_bytes(b"not a database" * 100)
    result = home.run("doctor")
    assert result.returncode == 1
    assert "cure:        The nearest is 'idle_ttl'" in result.stdout
    assert "cure:        If it is damaged, move it aside" in result.stdout
    assert "notifications" in result.stdout


def test_a_task_that_cannot_run_is_a_fault(home, paths):
    home.configure('[[tasks]]\nname = "nightly"\nprompt = "Tidy"\nfolder = "."\ncron = "often"')
    assert (found := files.config(paths)).state == "fault"
    assert "nightly" in found.detail


@pytest.mark.parametrize(
    ("source", "cure"),
    [
        ('path = "config.toml"', "Give the path of one"),
        ('hf = "a/b:Q4_K_M"', "demur pull mine"),
        ('command = ["no-such-server", "{port}"]', "Install it"),
    ],
)
def test_a_default_model_that_cannot_run_is_a_fault(paths, source, cure):
    paths.config.write_text(f"[models.mine]\n{source}")
    found = doctor.check(files.default_model, paths)
    assert (found.state, cure in found.cure) == ("fault", True)


def test_a_port_that_another_program_has_is_a_fault(home, paths):
    with socket.create_server(("127.0.0.1", 0)) as other:
        home.configure(f"port = {other.getsockname()[1]}")
        assert (found := serving.port(paths)).state == "fault"
        assert "Set another `port`" in found.cure
    assert serving.port(paths).state == "ok"


def test_the_daemons_own_port_is_no_fault(scripted):
    scripted.configure(f"port = {scripted.status()['port']}")
    assert serving.port(scripted.paths).state == serving.daemon(scripted.paths).state == "ok"


@pytest.mark.parametrize(("free", "state"), [(10**6, "fault"), (10**9, "warning"), (10**11, "ok")])
def test_the_disk_is_judged_by_its_free_room(paths, monkeypatch, free, state):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=free))
    assert files.disk(paths).state == state


def test_a_home_that_is_a_file_is_a_fault(paths):
    assert files.disk(Paths.under(paths.config / "home")).state == "fault"


def test_no_units_is_a_warning_and_half_of_them_a_fault(paths, installed):
    assert units.units(paths).state == "ok"
    (unit_folder() / "demur.socket").unlink()
    assert units.units(paths).state == "fault"
    (unit_folder() / "demur.service").unlink()
    assert units.units(paths).state == "warning"


def test_units_that_have_failed_or_are_not_enabled_are_found(paths, installed):
    installed(active="failed")
    assert (found := units.units(paths)).state == "fault"
    assert "journalctl" in found.cure
    installed(enabled="disabled")
    assert "not enabled" in units.units(paths).detail


def test_units_that_point_at_a_moved_installation_are_a_fault(paths, installed):
    service = unit_folder() / "demur.service"
    service.write_text(service.read_text().replace(sys.executable, "/old 100%%/python"))
    detail = "The service runs /old 100%/python, which is not there."
    assert units.units(paths) == ("fault", detail, "Run: demur service install")


def test_units_for_another_home_are_pointed_out(paths, installed):
    assert "differ" in units.units(Paths.under(paths.state_dir / "other")).detail


def test_a_llama_cpp_that_kills_its_process_is_a_fault(paths, tmp_path, monkeypatch):
    (tmp_path / "llama_cpp.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert (found := machine.build(paths)).state == "fault"
    assert "uv pip install --reinstall --no-cache --no-deps llama-cpp-python==" in found.cure


def test_a_cpu_build_beside_a_card_is_a_fault(paths, tmp_path, monkeypatch):
    (tmp_path / "llama_cpp.py").write_text("__version__ = '0'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(machine, "has_gpu_backend", lambda: False)
    monkeypatch.setattr(machine.pci, "nvidia_slots", lambda: [SimpleNamespace(driver="nvidia")])
    assert "-DGGML_CUDA=on" in machine.build(paths).cure


def test_a_drivers_fault_comes_with_its_cure(paths, monkeypatch):
    monkeypatch.setattr(machine.nvidia, "diagnose", lambda: "The driver was updated. Reboot.")
    assert machine.driver(paths) == ("fault", "The driver was updated.", "Reboot.")


@pytest.mark.parametrize(
    ("command", "state"), [("[]", "warning"), ('["true"]', "ok"), ('["no-such-program"]', "fault")]
)
def test_with_no_desktop_questions_need_a_command_that_exists(home, paths, command, state):
    home.configure(f"notify_command = {command}")
    assert machine.notifications(paths).state == state
