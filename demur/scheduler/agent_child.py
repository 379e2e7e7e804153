"""A scheduled run as a child process, with a deadline: tasks take turns, so none may hang."""

import asyncio
import contextlib
import ctypes
import signal
import sys
from collections.abc import Mapping, Sequence
from functools import partial

import msgspec
import psutil

from demur.display import preview
from demur.footprint import Footprint
from demur.scheduler.task_plan import Plan
from demur.scheduler.tasks import Result
from demur.units import format_duration

_BEYOND_BUDGET_S = 1800.0  # the budget counts engine time alone, not commands or the queue
_GRACE_S = 10.0
_SET_PARENT_DEATH_SIGNAL = 1
_SUMMARY_CHARS = 600


class _Report(msgspec.Struct):
    outcome: str
    answer: str
    card: str | None
    done: tuple[str, ...]
    footprint: Footprint


async def run_child(
    plan: Plan, run: str, done: Sequence[str], environment: Mapping[str, str]
) -> Result:
    try:
        agent = await asyncio.create_subprocess_exec(
            *_command(plan, run, done),
            cwd=plan.folder,
            env=environment,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
            # Or it would outlive a daemon that is killed, and overlap the next one's run of it.
            preexec_fn=partial(ctypes.CDLL(None).prctl, _SET_PARENT_DEATH_SIGNAL, signal.SIGTERM),
        )
    except (OSError, ValueError) as error:
        return Result("error", str(error))
    longest_s = plan.settings.budget + _BEYOND_BUDGET_S
    said = asyncio.create_task(agent.communicate())
    try:
        await asyncio.wait([said], timeout=longest_s)
        if said.done():
            return _result(*said.result())
    finally:
        with contextlib.suppress(ProcessLookupError):
            agent.terminate()  # it ends its commands, reports, and leaves
    await asyncio.wait([said], timeout=_GRACE_S)
    if not said.done():
        _kill_with_descendants(agent.pid)
        await asyncio.wait([said], timeout=_GRACE_S)
    so_far = _result(*said.result()).done if said.done() else ()
    return Result("error", f"It was ended, unfinished, after {format_duration(longest_s)}.", so_far)


def _command(plan: Plan, run: str, done: Sequence[str]) -> list[str]:
    task = plan.settings
    options = [
        ("unattended", run),
        ("allow", f"{task.budget:f}"),
        ("model", task.model),
        ("until", task.until),
        *(("done-before", step) for step in done),
    ]
    arguments = [f"--{name}={value}" for name, value in options if value]
    return [sys.executable, "-P", "-m", "demur", "run", "--json", *arguments, "--", task.prompt]


def _result(output: bytes, errors: bytes) -> Result:
    try:
        report = msgspec.json.decode(output, type=_Report)
    except msgspec.DecodeError:
        last_words = errors.decode(errors="replace").strip().rpartition("\n")[2]
        return Result("error", preview(last_words, _SUMMARY_CHARS))
    summary = report.card or preview(report.answer, _SUMMARY_CHARS)
    return Result(report.outcome, summary, report.done, report.footprint)


def _kill_with_descendants(pid: int) -> None:
    with contextlib.suppress(psutil.Error):
        agent = psutil.Process(pid)
        for process in (agent, *agent.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                process.kill()
