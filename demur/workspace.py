"""What the action classifier has to know of this user's machine."""

from pathlib import Path

from demur.classifier.action import Programs, Workspace
from demur.errors import ConfigError
from demur.paths import Paths


def load_workspace(paths: Paths, cwd: str | None = None) -> Workspace:
    return Workspace(
        cwd=cwd and str(Path(cwd).expanduser().absolute()),
        home=str(Path.home()),
        protected=tuple({str(folder) for folder in paths}),
        programs=_programs(paths.programs),
    )


def _programs(path: Path) -> Programs:
    try:
        return Programs().extended(path.read_bytes(), str(path))
    except (FileNotFoundError, NotADirectoryError):
        return Programs()
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Fix or remove it.") from error
