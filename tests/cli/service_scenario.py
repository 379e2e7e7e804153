"""Run by test_service.py, beside a real user manager."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.harness import DEMUR, until


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, (command, done.stderr)
    return done.stdout.strip()


def unit(name):
    return run("systemctl", "--user", "show", "--value", "-p", name, "demur.service")


def daemon_pid():
    return json.loads(run(*DEMUR, "status", "--json"))["pid"]


units = Path.home() / ".config/systemd/user"
started_by_hand = daemon_pid()
run(*DEMUR, "service", "install")
run("systemd-analyze", "--user", "verify", "--recursive-errors=yes", units / "demur.service")
assert unit("Type") == "notify"
assert int(unit("MainPID")) == daemon_pid() != started_by_hand

# The doctor finds the units sound, and a reload fails for a config that is wrong.
findings = json.loads(subprocess.run([*DEMUR, "doctor", "--json"], capture_output=True).stdout)
assert [f["state"] for f in findings if f["check"] == "units"] == ["ok"], findings
run("systemctl", "--user", "reload", "demur.service")
(config := Path.home() / ".config/demur/config.toml").parent.mkdir(exist_ok=True)
config.write_text("idle_ttl = 'soon'")
assert subprocess.run(["systemctl", "--user", "reload", "demur.service"]).returncode
assert unit("ActiveState") == "active"

# Started on that config, it tells every client why, and serves once the file is mended.
run("systemctl", "--user", "restart", "demur.service")
for _ in range(8):
    refused = subprocess.run([*DEMUR, "status"], capture_output=True, text=True)
    assert (refused.returncode, "'soon' is not a duration" in refused.stderr) == (1, True)
assert "'soon' is not a duration" in unit("StatusText")
config.unlink()
assert int(unit("MainPID")) == daemon_pid()

# The socket brings a stopped service back, and the status line follows the model.
(units / "demur.service.d").mkdir()
(units / "demur.service.d/quick.conf").write_text("[Service]\nWatchdogSec=3\nLimitCORE=0\n")
run("systemctl", "--user", "daemon-reload")
run("systemctl", "--user", "stop", "demur.service")
assert json.loads(run(*DEMUR, "status", "--waybar"))["class"] == "off"
assert unit("ActiveState") == "inactive"
assert run(*DEMUR, "ask", "--model", sys.argv[1], "--max-tokens", "2", "Hi")
pid = daemon_pid()
assert int(unit("MainPID")) == pid
until(lambda: "ready, unloads in" in unit("StatusText"))

# The watchdog is fed while the daemon lives, and restarts it when it hangs.
fed_at = unit("WatchdogTimestampMonotonic")
until(lambda: unit("WatchdogTimestampMonotonic") != fed_at)
assert unit("NRestarts") == "0"
os.kill(pid, signal.SIGSTOP)
until(lambda: unit("NRestarts") == "1")
assert daemon_pid() != pid

run(*DEMUR, "service", "uninstall")
assert unit("ActiveState") == "inactive"
assert not list(units.rglob("demur.socket"))

# A config folder that only the shell knows of, and a program in a folder with an awkward name.
os.environ["XDG_CONFIG_HOME"] = str(Path.home() / "mes réglages")
(awkward := Path.home() / "o'neil's ${venv} 100%").symlink_to(sys.prefix)
run(awkward / "bin/python", *DEMUR[1:], "service", "install")
assert int(unit("MainPID")) == daemon_pid()
run(*DEMUR, "service", "uninstall")
assert unit("LoadState") == "not-found"
print("all steps passed")
