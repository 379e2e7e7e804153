"""`demur service`: the systemd user units."""

import contextlib
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import typer

from demur.cli.glance import Glance, NoAnswerError
from demur.cli.output import note, show
from demur.errors import DemurError
from demur.paths import Paths, xdg_folder

service = typer.Typer(help="Install, remove, reload or stop the daemon.", no_args_is_help=True)

UNITS = ("demur.socket", "demur.service")
# What decides where demur's files are, and which GPU and libraries it uses.
_PASSED_ON = (
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
    "CUDA_VISIBLE_DEVICES",
    "LD_LIBRARY_PATH",
)


@service.command()
def install() -> None:
    """Install and start the user service. Run it again after moving or upgrading demur."""
    from demur.config_file import load_settings

    paths, folder = Paths.from_environment(), unit_folder()
    load_settings(paths.config)  # its faults are easier to read here than in the journal
    units = unit_files(paths)
    _systemctl("daemon-reload")  # fails where there is no user manager, before anything changes
    _stop(paths)
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in units.items():
        (folder / name).write_text(text, encoding="utf-8")
    _systemctl("daemon-reload")
    # By path, since the manager does not know of an XDG_CONFIG_HOME that only the shell sets.
    _systemctl("enable", "--force", *(str(folder / name) for name in UNITS))
    _systemctl("restart", *UNITS)
    show(f"Installed in {folder}, and listening on {paths.socket}.")


@service.command()
def uninstall() -> None:
    """Stop and remove the user service. Settings, models and the ledger stay."""
    if installed := [name for name in UNITS if (unit_folder() / name).exists()]:
        _systemctl("daemon-reload")  # fails where there is no manager to tell
        # Units that a failed install left behind cannot be stopped, and have to go all the same.
        for verb in ("stop", "disable"):
            with contextlib.suppress(DemurError):
                _systemctl(verb, *installed)
        for name in installed:
            (unit_folder() / name).unlink()
        _systemctl("daemon-reload")
    show("Removed." if installed else "The service is not installed.")


@service.command()
def reload() -> None:
    """Take up the config now. If it is wrong, say why; the settings before it stay."""
    from demur.config_file import load_settings
    from demur.scheduler.task_plan import Fault, read_plans
    from demur.workspace import load_workspace

    paths = Paths.from_environment()
    status = Glance(paths).status()  # the daemon looks at its files before each request
    if status and status["config_error"]:
        raise DemurError(
            f"The config was not taken up; the settings before it stay. {status['config_error']}"
        )
    settings = load_settings(paths.config)
    if status is None:
        load_workspace(paths)
        show("The daemon is not running. It will take up the config when it starts.")
    else:
        show("The config is in force.")
    for plan in read_plans(settings.tasks, paths.config):
        if isinstance(plan, Fault):
            note(f"A task is left out. {plan.message}")
    if status and status["port"] is None and settings.port is not False:
        note(f"Port {settings.port} is not served. `demur doctor` says why.")


@service.command()
def stop() -> None:
    """End the running daemon. The next command starts it again."""
    show("Stopped." if _stop(Paths.from_environment()) else "The daemon is not running.")


def unit_files(paths: Paths) -> dict[str, str]:
    """The shipped units, pointed at this installation and its folders."""
    from importlib import metadata

    shipped = Path(str(metadata.distribution("demur").locate_file("demur/systemd")))
    environment = {name: os.environ[name] for name in _PASSED_ON if os.environ.get(name)}
    if os.environ.get("DEMUR_HOME"):
        environment["DEMUR_HOME"] = str(paths.state_dir)
    demur = f"{_command(sys.executable)} -P -m demur"
    start = [f"ExecStart={demur} serve"]
    start += [f"Environment={_quoted(f'{name}={value}')}" for name, value in environment.items()]
    lines = {
        "ExecStart": "\n".join(start),
        "ExecReload": f"ExecReload={demur} service reload",
        "ListenStream": f"ListenStream={str(paths.socket).replace('%', '%%')}",
    }
    pattern = re.compile(f"^({'|'.join(lines)})=.*$", re.MULTILINE)
    return {
        name: pattern.sub(lambda found: lines[found[1]], (shipped / name).read_text("utf-8"))
        for name in UNITS
    }


def _command(program: str) -> str:
    # systemd refuses a program with a quote in its path, and expands ${NAME} in its argv[0].
    if re.search(r"""['"\\]|\$[{$]""", program):
        return f"/usr/bin/env {_quoted(program.replace('$', '$$'))}"
    return _quoted(program)


def _quoted(word: str) -> str:
    if re.search(r"[\x00-\x1f\ud800-\udfff]", word):
        raise DemurError(f"systemd takes only printable UTF-8, which {word!r} is not.")
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def unit_folder() -> Path:
    return xdg_folder("XDG_CONFIG_HOME", ".config") / "systemd/user"


def _stop(paths: Paths) -> bool:
    import psutil

    try:
        status = Glance(paths).status()
    except NoAnswerError as error:
        raise DemurError(f"{error} `demur doctor` says how to end it.") from None
    if status is None:
        return False
    with contextlib.suppress(psutil.NoSuchProcess):
        daemon = psutil.Process(status["pid"])
        daemon.terminate()
        while daemon.status() != psutil.STATUS_ZOMBIE:  # its parent may be slow to collect it
            time.sleep(0.02)
    return True


def _systemctl(*arguments: str) -> None:
    try:
        subprocess.run(
            ["systemctl", "--user", *arguments], check=True, capture_output=True, text=True
        )
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "stderr", "systemctl is not installed").strip()
        raise DemurError(
            f"`systemctl --user {arguments[0]}` failed: {cause}\n"
            "demur also works without the service: any command starts the daemon."
        ) from None
