"""The cheap look that decides whether a task is worth waking the model for."""

import asyncio
import contextlib
import os
import signal
import time
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128

from demur.display import preview
from demur.errors import ConfigError
from demur.footprint import Footprint
from demur.scheduler.task_plan import Plan

_LONGEST_S = 60
_LOOK_LAG_S = 0.02  # files are stamped from a clock that ticks coarsely
_CANNOT_RUN = (126, 127)
_NOT_WATCHED = {".git", "__pycache__"}  # these change whenever they are merely used


class _File(NamedTuple):
    size: int
    mtime_ns: int
    touched_at: float  # the ctime, which unlike the mtime no copy or move carries along


class Sight(NamedTuple):
    """What one look showed."""

    at: float
    files: dict[Path, _File]
    output: bytes

    def digest(self) -> str:
        digest = xxh3_128(self.output)
        for path, file in sorted(self.files.items()):
            digest.update(os.fsencode(f"{path} {file.size} {file.mtime_ns}\n"))
        return digest.hexdigest()


async def probe(plan: Plan) -> Sight | None:
    """None if the task watches nothing."""
    if not plan.folder.is_dir():
        raise ConfigError(plan.fault("folder", f"{plan.folder} is not a folder"))
    if not (plan.settings.probe or plan.watched):
        return None
    at, files = time.time(), {}
    for path in plan.watched:
        if not path.exists():
            raise ConfigError(plan.fault("watch", f"{path} does not exist"))
        files.update(await asyncio.to_thread(_files_at, path))
    output = await _output_of(plan, plan.settings.probe) if plan.settings.probe else b""
    return Sight(at, files, output)


def changed_by_others(before: Sight, after: Sight, own: Footprint) -> bool:
    """What cannot be told counts as the run's own change, or a task could wake itself for ever."""
    if before.output != after.output and not (own.wrote or own.commands):
        return True
    if before.files.keys() - after.files.keys() and not own.commands:
        return True  # no file tool removes anything
    for path, file in after.files.items():
        known = before.files.get(path)
        if known and (known.size, known.mtime_ns) == (file.size, file.mtime_ns):
            continue
        written = own.wrote.get(os.path.realpath(path)) == file.mtime_ns
        # A file that is older than the last look, and yet new here, came with its folder.
        moved = own.commands and not known and file.touched_at < before.at - _LOOK_LAG_S
        if not (written or moved or own.command_ran_at(file.touched_at)):
            return True
    return False


def _files_at(path: Path) -> dict[Path, _File]:
    files, paths = {}, [] if path.is_dir() else [path]
    for folder, folders, names in os.walk(path):
        folders[:] = set(folders) - _NOT_WATCHED
        paths += (Path(folder, name) for name in names)
    for file in paths:
        with contextlib.suppress(OSError):
            found = file.stat()
            files[file] = _File(found.st_size, found.st_mtime_ns, found.st_ctime)
    return files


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
