"""A streamed answer, notes about it and a status line, which may all share one terminal."""

import os
import shutil
import stat
import sys
import unicodedata

from demur.cli.output import note, show

_ERASE_LINE = "\r\x1b[K"
# Scroll first if need be, so that the saved position stays right. Then write one line down.
_BELOW = "\x1bD\x1bM\x1b7\x1bD" + _ERASE_LINE + "{}\x1b8"


class Screen:
    def __init__(self) -> None:
        self._mid_line = False
        self._column = 0  # of the cursor, as far as it can be told from the text
        self._eraser = ""  # removes the status line that is showing

    def write(self, text: str) -> None:
        self._erase()
        show(text, end="")
        self._mid_line = not text.endswith("\n")
        self._column = _column_after(text, self._column)

    def end(self) -> None:
        self._erase()
        if self._mid_line:
            show("")
        self._mid_line = False

    def note(self, text: str) -> None:
        self.fresh_line()
        note(text)

    def fresh_line(self) -> None:
        # On standard error, so that a pause leaves no mark in the answer itself.
        self._erase()
        if self._mid_line and sys.stdout.isatty():
            note("")
            self._mid_line, self._column = False, 0

    def flash(self, text: str) -> None:
        """Show the status line: under a line of the answer that is unfinished, else in place."""
        if not text or not sys.stderr.isatty():
            return
        width = shutil.get_terminal_size().columns
        if not self._mid_line or _to_a_file():
            form, self._eraser = _ERASE_LINE + "{}", _ERASE_LINE
        elif sys.stdout.isatty() and 0 < self._column % width < width - 1:
            # Not at the margin, where moving the cursor would make the terminal forget to wrap.
            form, self._eraser = _BELOW, _BELOW.format("")
        else:
            return
        print(form.format(text[: width - 1]), end="", file=sys.stderr, flush=True)

    def _erase(self) -> None:
        if self._eraser:
            print(self._eraser, end="", file=sys.stderr, flush=True)
            self._eraser = ""


def _column_after(text: str, column: int) -> int:
    for character in text:
        if character in "\r\n":
            column = 0
        elif character == "\t":
            column += 8 - column % 8
        elif not unicodedata.combining(character):
            column += 2 if unicodedata.east_asian_width(character) in "WF" else 1
    return column


def _to_a_file() -> bool:
    """A pipe does not count: what goes into one often comes out on the same terminal."""
    return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
