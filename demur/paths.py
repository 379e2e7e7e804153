"""Where demur keeps things: all under `DEMUR_HOME`, or else in the XDG folders."""

import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

from demur.errors import ConfigError

_MAX_SOCKET_BYTES = 107  # sun_path, less its NUL


class Paths(NamedTuple):
    config_dir: Path
    state_dir: Path
    cache_dir: Path
    runtime_dir: Path

    @classmethod
    def from_environment(cls) -> "Paths":
        if home := os.environ.get("DEMUR_HOME"):
            return cls.under(whole_path(home))
        state = xdg_folder("XDG_STATE_HOME", ".local/state") / "demur"
        # cron and `su` leave the variable out, and must still find the login session's daemon.
        runtime = Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}")
        return cls(
            xdg_folder("XDG_CONFIG_HOME", ".config") / "demur",
            state,
            xdg_folder("XDG_CACHE_HOME", ".cache") / "demur",
            runtime / "demur" if runtime.is_dir() else state,
        )

    @classmethod
    def under(cls, home: Path) -> "Paths":
        return cls(home, home, home, home)

    def environment(self) -> dict[str, str]:
        """For a child process, which has to find these same folders from anywhere."""
        home = {"DEMUR_HOME": str(self.state_dir)} if self == self.under(self.state_dir) else {}
        systemds = ("NOTIFY_SOCKET", "WATCHDOG_USEC")
        return {name: value for name, value in os.environ.items() if name not in systemds} | home

    @property
    def journals(self) -> Path:
        return self.state_dir / "undo"

    @property
    def config(self) -> Path:
        return self.config_dir / "config.toml"

    @property
    def programs(self) -> Path:
        return self.config_dir / "programs.toml"

    @property
    def ledger(self) -> Path:
        return self.state_dir / "demur.db"

    @property
    def key(self) -> Path:
        return self.state_dir / "fingerprint.key"

    @property
    def token(self) -> Path:
        return self.state_dir / "port.token"

    @property
    def lock(self) -> Path:
        return self.state_dir / "demur.lock"

    @property
    def log(self) -> Path:
        return self.state_dir / "demur.log"

    @property
    def models(self) -> Path:
        return self.cache_dir / "models"

    @property
    def prompts(self) -> Path:
        return self.cache_dir / "prompts"

    @property
    def socket(self) -> Path:
        path = self.runtime_dir / "demur.sock"
        if len(bytes(path)) > _MAX_SOCKET_BYTES:
            raise ConfigError(
                f"{path} is too long for a Unix socket (at most {_MAX_SOCKET_BYTES} bytes). "
                "Set DEMUR_HOME to a shorter path."
            )
        return path


def xdg_folder(variable: str, default: str) -> Path:
    # Not platformdirs, whose import alone would take a quarter of the time that a hook has.
    return Path.home() / (os.environ.get(variable) or default).removeprefix("~/")


def expand_home(path: str | Path) -> Path:
    """A path as a person writes it where no shell expands it: `~` and `~user` are homes."""
    if re.match(r"\$\{?\w+\}?/", str(path)):
        raise ConfigError(f"Variables are not expanded in {path}. Start it with ~/ or /.")
    try:
        return Path(path).expanduser()
    except (RuntimeError, ValueError):
        user = Path(path).parts[0][1:]
        raise ConfigError(
            f"{path} starts in the home of a user {user!r}, and there is none. Yours is ~/."
        ) from None


def whole_path(path: str | Path) -> Path:
    """From the root and without `..`, so that it compares equal to others. Links are kept."""
    return Path(os.path.normpath(expand_home(path).absolute()))


def make_private(folder: Path) -> None:
    """Create a folder that only this user can enter. One that is shared on purpose is left so."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    found = folder.stat()
    if found.st_uid == os.getuid() and not found.st_mode & stat.S_ISVTX:
        folder.chmod(0o700)
