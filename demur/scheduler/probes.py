"""The cheap look that decides whether a task is worth waking the model for."""

import asyncio
import contextlib
import os
import signal
from pathlib import Path

from xxhash import xxh3_128

from demur.display import preview
from demur.errors import ConfigError
from demur.scheduler.task_plan import Plan

_LONGEST_S = 60
_CANNOT_RUN = (126, 127)
_NOT_WATCHED = {".git", "__pycache__"}  # these change whenever they are merely used


async def probe(plan: Plan) -> str | None:
    """A digest of what the task watches, or None if it watches nothing."""
    if not plan.folder.is_dir():
        raise ConfigError(plan.fault("folder", f"{plan.folder} is not a folder"))
    if not (plan.settings.probe or plan.watched):
        return None
    digest = xxh3_128()
    for path in plan.watched:
        if not path.exists():
            raise ConfigError(plan.fault("watch", f"{path} does not exist"))
        digest.update(await asyncio.to_thread(_state_of, path))
    if plan.settings.probe:
        digest.update(await _output_of(plan, plan.settings.probe))
    return digest.hexdigest()


def _state_of(path: Path) -> bytes:
    digest, files = xxh3_128(), [] if path.is_dir() else [path]
    for folder, folders, names in os.walk(path):
        folders[:] = set(folders) - _NOT_WATCHED
        files += (Path(folder, name) for name in names)
    for file in sorted(files):
        with contextlib.suppress(OSError):
            found = file.stat()
            digest.update(os.fsencode(f"{file} {found.st_size} {found.st_mtime_ns}\n"))
    return digest.digest()


async def _output_of(plan: Plan, command: str) -> bytes:
    process = await asyncio.create_subprocess_shell(
        command,
        cwd=plan.folder,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        start_new_session=True,
    )
    try:
        output, errors = await asyncio.wait_for(process.communicate(), _LONGEST_S)
    except TimeoutError:
        raise ConfigError(plan.fault("probe", f"it took over {_LONGEST_S} s")) from None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    # Exit code 1 is an answer, as from grep or diff. A complaint with no output is a fault.
    if process.returncode in _CANNOT_RUN or (process.returncode and errors and not output):
        said = preview(errors.decode(errors="replace"))
        raise ConfigError(plan.fault("probe", f"it failed with code {process.returncode} ({said})"))
    return b"%d %s" % (process.returncode or 0, output)
