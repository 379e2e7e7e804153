"""Searches files in a child process.

A pattern such as `(a+)+$` can backtrack for years, and holds the interpreter's lock meanwhile.
"""

import contextlib
import itertools
import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from demur.agent.files import ToolError, inside, read_text

_LONGEST_S = 20.0
_MAX_MATCHES = 100
_MAX_SEARCHED_BYTES = 2**21
_NOT_SEARCHED = {".git", ".venv", "node_modules", "__pycache__"}


def search_files(pattern: str, folder: Path, place: Path) -> str:
    re.compile(pattern)  # so that a fault in it is raised here
    if not place.exists():
        raise ToolError(f"{place.name}: No such file or directory.")
    child = subprocess.run(  # which kills the child if it is interrupted
        [sys.executable, "-P", "-m", __name__],
        input=json.dumps([pattern, str(folder), str(place), _LONGEST_S]).encode(),
        capture_output=True,
        start_new_session=True,
        check=False,
    )
    found = child.stdout.decode().split("\n")[:-1]
    if child.returncode == -signal.SIGALRM:
        found.append(f"Error: stopped after {_LONGEST_S:g} s. Simplify the pattern or the path.")
    elif child.returncode:
        raise ToolError(f"the search failed: {child.stderr.decode(errors='replace')[-200:]}")
    elif len(found) > _MAX_MATCHES:
        found[_MAX_MATCHES:] = ["[more matches: narrow the search]"]
    return "\n".join(found) or "No matches."


def _matches(pattern: re.Pattern[str], folder: Path, place: Path) -> Iterator[str]:
    for file in _files(place):
        with contextlib.suppress(ToolError, OSError):
            if inside(folder, str(file)).stat().st_size <= _MAX_SEARCHED_BYTES:
                for number, line in enumerate(read_text(file).splitlines(), 1):
                    if pattern.search(line):
                        yield f"{file.relative_to(folder)}:{number}: {line[:200]}"


def _files(place: Path) -> Iterator[Path]:
    if place.is_file():
        yield place
    for folder, folders, files in os.walk(place):
        folders[:] = sorted(set(folders) - _NOT_SEARCHED)
        yield from (Path(folder, name) for name in sorted(files))


def _main() -> None:
    pattern, folder, place, longest_s = json.load(sys.stdin)
    signal.setitimer(signal.ITIMER_REAL, longest_s)  # the limit holds even if the parent is killed
    matches = _matches(re.compile(pattern), Path(folder), Path(place))
    for match in itertools.islice(matches, _MAX_MATCHES + 1):
        sys.stdout.buffer.write(f"{match}\n".encode(errors="replace"))
        sys.stdout.flush()


if __name__ == "__main__":
    _main()
