import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from demur.cli.service import unit_files
from demur.paths import Paths

ROOT = Path(__file__).parents[2]


def can_run_a_user_manager():
    script = ["bash", ROOT / "tests/user_manager.sh", "systemctl", "--user", "show-environment"]
    return os.getuid() == 0 and shutil.which("systemctl") and not subprocess.run(script).returncode


def test_the_service_under_a_real_user_manager(tiny):
    if not can_run_a_user_manager():
        pytest.skip("a throwaway user manager needs systemd, root and namespaces")
    scenario = [sys.executable, "-m", "tests.cli.service_scenario", tiny]
    done = subprocess.run(
        ["bash", "tests/user_manager.sh", *scenario], cwd=ROOT, capture_output=True, text=True
    )
    assert "all steps passed" in done.stdout, done.stderr


def test_units_follow_demur_home_whatever_its_name(monkeypatch):
    monkeypatch.setenv("DEMUR_HOME", folder := "/home/zoë/100% mine")
    units = unit_files(Paths.under(Path(folder)))
    assert "ListenStream=/home/zoë/100%% mine/demur.sock\n" in units["demur.socket"]
    assert 'Environment="DEMUR_HOME=/home/zoë/100%% mine"\n' in units["demur.service"]
    assert f'ExecStart="{sys.executable}" ' in units["demur.service"]


def test_a_program_that_systemd_would_refuse_is_started_through_env(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", "/home/o'neil/${a} 5%/python")
    start = """ExecStart=/usr/bin/env "/home/o'neil/$${a} 5%%/python" -P -m demur serve\n"""
    assert start in unit_files(Paths.under(tmp_path))["demur.service"]


def test_install_without_a_user_manager_says_so_and_changes_nothing(home, tmp_path):
    home.env |= {"PATH": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    result = home.run("service", "install")
    assert result.returncode == 1
    assert "works without the service" in result.stderr
    assert not list(tmp_path.iterdir())
