"""What the action classifier has to know of this user's machine."""

import os
from pathlib import Path

from demur.classifier.action import Programs, Workspace
from demur.errors import ConfigError
from demur.paths import Paths, whole_path


def load_workspace(paths: Paths, cwd: str | None = None) -> Workspace:
    return Workspace(
        cwd=cwd and str(whole_path(cwd)),
        home=str(Path.home()),
        # One that is a link, say into a folder of dotfiles, can be reached by either name.
        protected=tuple({name for f in paths for name in (str(f), os.path.realpath(f))}),
        programs=_programs(paths.programs),
    )


def _programs(path: Path) -> Programs:
    try:
        return Programs().extended(path.read_bytes(), str(path))
    except (FileNotFoundError, NotADirectoryError):
        return Programs()
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Fix or remove it.") from error
