"""Runs a command line so that it can always be ended."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

_LONGEST_S = 600
_GRACE_S = 2
_KEPT_BYTES = 3000  # of the output's start, and as much of its end


class Ran(NamedTuple):
    code: int | None  # None: it took too long, and was ended
    output: str

    def __str__(self) -> str:
        if self.code is None:
            return f"Error: timed out after {_LONGEST_S} s.\n{self.output}"
        return (
            f"Exit code {self.code}\n{self.output}" if self.code else self.output or "(no output)"
        )


def run_shell(line: str, folder: Path) -> Ran:
    """However this returns or raises, nothing that the line started in its group is left."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            ["bash", "-c", line],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        code = None
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                code = process.wait(_LONGEST_S)
        finally:
            _end_group(process)
        size = output.seek(0, os.SEEK_END)
        output.seek(0)
        data = output.read(_KEPT_BYTES)
        if (left_out := size - 2 * _KEPT_BYTES) > 0:
            output.seek(-_KEPT_BYTES, os.SEEK_END)
            data += f"\n[{left_out:,} bytes left out]\n".encode()
        return Ran(code, (data + output.read(_KEPT_BYTES)).decode(errors="replace"))


def _end_group(process: subprocess.Popen[bytes]) -> None:
    try:
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(_GRACE_S)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
