"""Runs command lines so that they, and whatever they start, can always be ended."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil

from demur.footprint import Footprint

_LONGEST_S = 600
_GRACE_S = 2
_KEPT_BYTES = 3000  # of the output's start, and as much of its end
_STILL_RUNNING = "\n[What this started in the background goes on until the run ends.]"


class Ran(NamedTuple):
    code: int | None  # None: it took too long, and was ended
    output: str

    def __str__(self) -> str:
        if self.code is None:
            return f"Error: timed out after {_LONGEST_S} s.\n{self.output}"
        return (
            f"Exit code {self.code}\n{self.output}" if self.code else self.output or "(no output)"
        )


class _Job:
    """A command line in a session of its own.

    Its shell is not reaped before `end`, so the session's id cannot pass to a stranger.
    """

    def __init__(self, line: str, folder: Path, output: int) -> None:
        self.line, self.began = line, time.time()
        self._process = subprocess.Popen(
            ["bash", "-c", line],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def exit_code(self) -> int | None:
        found = os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if found is None:
            return None
        return found.si_status if found.si_code == os.CLD_EXITED else -found.si_status

    def living(self) -> list[int]:
        found = []
        for pid in psutil.pids():
            with contextlib.suppress(OSError, psutil.Error):
                ours = os.getsid(pid) == self._process.pid
                if ours and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                    found.append(pid)
        return found

    def end(self) -> None:
        try:
            self._signal(signal.SIGTERM)
            _wait_until(lambda: not self.living(), _GRACE_S)
        finally:
            self._signal(signal.SIGKILL)
            self._process.wait()

    def _signal(self, number: int) -> None:
        groups = {self._process.pid}
        for pid in self.living():
            with contextlib.suppress(OSError):
                groups.add(os.getpgid(pid))
        for group in groups:
            with contextlib.suppress(OSError):
                os.killpg(group, number)


class Shell:
    def __init__(self, folder: Path, footprint: Footprint) -> None:
        self._folder = folder
        self._footprint = footprint
        self._background: list[_Job] = []

    def run(self, line: str, *, keep_background: bool) -> Ran:
        """A line that is interrupted or times out leaves nothing running."""
        with tempfile.TemporaryFile() as output:
            job, kept = _Job(line, self._folder, output.fileno()), False
            try:
                _wait_until(lambda: job.exit_code() is not None, _LONGEST_S)
                code = job.exit_code()
                if keep_background and code is not None and job.living():
                    self._background.append(job)
                    kept = True
            finally:
                if not kept:
                    self._end(job)
            return Ran(code, _both_ends(output.fileno()) + _STILL_RUNNING * kept)

    def close(self) -> list[str]:
        """End the background jobs. Gives the lines whose jobs were still running."""
        jobs, self._background = self._background, []
        running = [job.line for job in jobs if job.living()]
        for job in jobs:
            self._end(job)
        return running

    def _end(self, job: _Job) -> None:
        job.end()
        self._footprint.commands.append((job.began, time.time()))


def _wait_until(condition: Callable[[], bool], longest_s: float) -> None:
    deadline, pause_s = time.monotonic() + longest_s, 0.001
    while not condition() and time.monotonic() < deadline:
        time.sleep(pause_s := min(pause_s * 2, 0.05))


def _both_ends(output: int) -> str:
    """Read without seeking, since a background job writes at the same offset."""
    size = os.fstat(output).st_size
    if (left_out := size - 2 * _KEPT_BYTES) > 0:
        start, end = (os.pread(output, _KEPT_BYTES, at) for at in (0, size - _KEPT_BYTES))
        data = start + f"\n[{left_out:,} bytes left out]\n".encode() + end
    else:
        data = os.pread(output, size, 0)
    return data.decode(errors="replace")
