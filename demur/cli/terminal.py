"""Yes-or-no questions on the terminal itself. Standard input is data, and never an answer."""

import contextlib
import os
import select
import termios
import threading
from collections.abc import Callable

from demur.display import printable


class Terminal:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    @classmethod
    def open(cls) -> "Terminal | None":
        """None with no terminal, or in the background of one, where a read would halt us."""
        try:
            descriptor = os.open("/dev/tty", os.O_RDWR)
        except OSError:
            return None
        if os.tcgetpgrp(descriptor) == os.getpgrp():
            return cls(descriptor)
        os.close(descriptor)
        return None

    def confirm(self, question: str) -> bool:
        self._put(question)
        return self._read()

    def ask(self, question: str) -> str:
        self._put(question, "\n> ")
        return self._line()

    def confirm_meanwhile(self, question: str, then: Callable[[bool], None]) -> Callable[[], bool]:
        """Ask on another thread. The result withdraws the question, and says if it was in time."""
        withdrawn, withdraw = os.pipe()
        answered = threading.Event()

        def wait() -> None:
            if withdrawn not in select.select([self._descriptor, withdrawn], [], [])[0]:
                answered.set()
                then(self._read())

        def end() -> bool:
            os.close(withdraw)
            thread.join()
            os.close(withdrawn)
            if not answered.is_set():
                os.write(self._descriptor, b"\n")
            return not answered.is_set()

        self._put(question)
        (thread := threading.Thread(target=wait, daemon=True)).start()
        return end

    def _put(self, question: str, cue: str = " [y/N] ") -> None:
        termios.tcflush(self._descriptor, termios.TCIFLUSH)  # what was typed before is no answer
        os.write(self._descriptor, f"{printable(question)}{cue}".encode())

    def _read(self) -> bool:
        return self._line().lower() in ("y", "yes")

    def _line(self) -> str:
        line = b""
        try:
            line = os.read(self._descriptor, 4096)
        finally:
            if not line.endswith(b"\n"):  # Ctrl-D and Ctrl-C leave the cursor on the question
                with contextlib.suppress(OSError):  # the terminal may have been closed
                    os.write(self._descriptor, b"\n")
        return line.decode(errors="replace").strip()
