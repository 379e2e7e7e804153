"""The check of the systemd user units."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from demur.cli.doctor.finding import Finding, fault, ok, warning
from demur.cli.service import UNITS, unit_files, unit_folder
from demur.paths import Paths

_INSTALL = "Run: demur service install"
_PATIENCE_S = 10


def units(paths: Paths) -> Finding:
    folder = unit_folder()
    missing = [name for name in UNITS if not (folder / name).exists()]
    if len(missing) == len(UNITS):
        return warning("Not installed, so scheduled tasks do not start at login.", _INSTALL)
    if missing:
        return fault(f"{folder / missing[0]} is missing.", _INSTALL)
    texts = {name: (folder / name).read_text("utf-8", "replace") for name in UNITS}
    program = _program(texts["demur.service"])
    if not (program and os.access(program, os.X_OK)):
        return fault(f"The service runs {program or 'nothing'}, which is not there.", _INSTALL)
    if finding := _state():
        return finding
    # By folder, since each environment's python is a link to the same file.
    if Path(sys.executable).parent.resolve() not in (
        program.parent.resolve(),
        program.resolve().parent,
    ):
        return warning(f"The service runs another installation, {program}.", _INSTALL)
    if _settings(texts) != _settings(unit_files(paths)):
        return warning("They differ from what this installation and DEMUR_HOME need.", _INSTALL)
    return ok(f"They are in {folder}, and listening.")


def _program(service: str) -> Path | None:
    found = re.search(r"^ExecStart=(\S.*)$", service, re.MULTILINE)
    try:
        word = shlex.split(found[1])[0] if found else None
    except ValueError:
        return None
    specifiers = {"%%": "%", "%h": str(Path.home())}
    return Path(re.sub("%[%h]", lambda m: specifiers[m[0]], word)) if word else None


def _settings(texts: dict[str, str]) -> set[str]:
    """The environment is left out: this shell's may differ from the one that installed them."""
    lines = (line for text in texts.values() for line in text.splitlines())
    return {line for line in lines if "=" in line and not line.startswith(("#", "Environment="))}


def _state() -> Finding | None:
    for name in UNITS:
        command = ["systemctl", "--user", "show", "-p", "ActiveState,UnitFileState,Result", name]
        try:
            said = subprocess.check_output(
                command, text=True, stderr=subprocess.DEVNULL, timeout=_PATIENCE_S
            )
        except (OSError, subprocess.SubprocessError):
            return warning(
                "They are installed, but `systemctl --user` does not answer.",
                "Run this from a login session, or else: loginctl enable-linger",
            )
        unit = dict(line.split("=", 1) for line in said.splitlines() if "=" in line)
        if unit.get("ActiveState") == "failed":
            return fault(
                f"{name} has failed ({unit.get('Result')}).",
                "`journalctl --user -u demur` says why. Then run: "
                f"systemctl --user reset-failed {' '.join(UNITS)} && demur service install",
            )
        if unit.get("UnitFileState") != "enabled":
            return warning(f"{name} is not enabled.", _INSTALL)
        if name == "demur.socket" and unit.get("ActiveState") != "active":
            return warning(f"{name} is not listening.", f"Run: systemctl --user start {name}")
    return None
