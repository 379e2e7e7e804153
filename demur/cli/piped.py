"""Text on standard input."""

import io
import os
import select
import stat
import sys

from demur.cli.output import note
from demur.errors import BadRequestError


def piped_text(*, optional: bool) -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    mode = os.fstat(0).st_mode
    if optional and not (stat.S_ISFIFO(mode) or stat.S_ISREG(mode)):
        return ""
    if not select.select([0], [], [], 2)[0]:
        note("Waiting for standard input. If there is none, add `< /dev/null`.")
    return read_standard_input()


def read_standard_input() -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(sys.stdin.buffer.read()), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise BadRequestError("Standard input is not UTF-8 text. Convert it first.") from None
