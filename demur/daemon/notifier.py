"""Takes each question to where the person may be, since the agent owns the terminal."""

import asyncio
import contextlib
import logging
import os
import signal
from collections.abc import Coroutine, Sequence
from pathlib import Path
from typing import Any

from demur.daemon.live_settings import LiveSettings
from demur.daemon.log import log_once
from demur.daemon.questions import Question, Questions
from demur.display import printable
from demur.errors import DemurError

_log = logging.getLogger(__name__)
_COMMAND_GRACE_S = 30.0  # once its question is closed
_BODY_CHARS = 4000
_VARIABLE_CHARS = 30_000  # Linux starts no program with a variable over 128 KiB


class Notifier:
    def __init__(self, settings: LiveSettings, questions: Questions) -> None:
        self._settings = settings
        self._questions = questions
        self._closed: dict[str, asyncio.Event] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        questions.on_open = self._open
        questions.on_close = lambda question: self._closed.pop(question.id).set()

    async def close(self) -> None:
        for closed in self._closed.values():
            closed.set()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=1)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def announce(self, task: str, text: str) -> None:
        """A scheduled task's result. It needs no answer, and stays until it is dismissed."""
        (over := asyncio.Event()).set()
        self._start(_show(f"demur: {task}", _showable(text, _BODY_CHARS)))
        self._tell_command(text, {"reason": "task", "task": task}, over)

    def _tell_command(self, text: str, fields: dict[str, str], closed: asyncio.Event) -> None:
        if command := self._settings.current.notify_command:
            words = ("/bin/sh", "-c", command) if isinstance(command, str) else command
            self._start(_run_command(words, text, fields, closed))

    def _open(self, question: Question) -> None:
        closed = self._closed[question.id] = asyncio.Event()
        self._start(self._on_the_desktop(question, closed))
        fields = {name: getattr(question, name) for name in ("id", "run", "reason", "task")}
        self._tell_command(question.question, fields, closed)

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _on_the_desktop(self, question: Question, closed: asyncio.Event) -> None:
        def answer(choice: str) -> None:
            with contextlib.suppress(DemurError):  # another answer came first
                self._questions.answer(question.id, "yes" if choice == "yes" else "no")

        text = _showable(question.question, _BODY_CHARS)
        body = f"{text}\n\nTask: {question.task}\ndemur approve {question.id}"
        await _show("demur needs an answer", body, {"yes": "Proceed", "no": "Stop"}, answer, closed)


async def _show(title: str, body: str, *asking: Any) -> None:
    from demur.daemon.desktop import NoDesktopError, notify  # an idle daemon does without it

    try:
        await notify(title, body, *asking)
    except NoDesktopError as error:
        log_once(f"Questions are not shown on the desktop: {error}")


async def _run_command(
    words: Sequence[str], text: str, fields: dict[str, str], closed: asyncio.Event
) -> None:
    """The text goes in the environment and on standard input, never into the command."""
    environment = {
        f"DEMUR_{name.upper()}": _showable(value, _VARIABLE_CHARS)
        for name, value in (fields | {"question": text}).items()
    }
    try:
        process = await asyncio.create_subprocess_exec(
            *(f"{Path.home()}{word[1:]}" if word.startswith("~/") else word for word in words),
            stdin=asyncio.subprocess.PIPE,
            env=os.environ | environment,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        _log.error("notify_command could not be run: %s", error)
        return
    try:
        async with asyncio.timeout(None) as patience:
            overdue = asyncio.create_task(_run_out(patience, closed))
            try:
                await process.communicate(f"{printable(text)}\n".encode())
            finally:
                overdue.cancel()
        if process.returncode:
            _log.error("notify_command ended with code %s", process.returncode)
    except TimeoutError:
        _log.error("notify_command was ended, since it outlasted its question")
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()


async def _run_out(patience: asyncio.Timeout, closed: asyncio.Event) -> None:
    await closed.wait()
    patience.reschedule(asyncio.get_running_loop().time() + _COMMAND_GRACE_S)


def _showable(text: str, length: int) -> str:
    """Neither D-Bus nor the environment can carry a NUL. A cut is never silent."""
    text = printable(text)
    if len(text) <= length:
        return text
    return f"{text[:length]} [{len(text) - length} more characters: see `demur pending`]"
