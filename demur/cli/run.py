"""`demur run` and `demur undo`."""

import contextlib
import functools
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from demur.agent import journal
from demur.agent.clarity import clarifying_question
from demur.agent.loop import Agent, EmptyReplyError, Ending
from demur.agent.tools import Toolbox
from demur.cli import HANDED_BACK
from demur.cli.obtain import obtain_model
from demur.cli.options import Allow, ModelName, NoWait, filled
from demur.cli.output import AsJson, note, print_json, show
from demur.cli.runs import run_cost
from demur.cli.session import Session
from demur.cli.terminal import Terminal
from demur.client import Connection
from demur.display import preview
from demur.paths import Paths

_GOOD_ENDINGS = ("done", "goal_met", "no_action_needed")


class _UnansweredError(Exception):
    pass


class _Person:
    def __init__(self, *, present: bool) -> None:
        self._present = present

    show = staticmethod(note)

    def ask(self, question: str) -> str:
        terminal = Terminal.open() if self._present else None
        if terminal and (answer := terminal.ask(question)):
            return answer
        raise _UnansweredError(question)


def run(
    words: Annotated[
        list[str],
        typer.Argument(metavar="TASK", callback=filled, help="What to do, in this folder."),
    ],
    until: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="The task is met when this exits 0.")
    ] = None,
    plan: Annotated[
        bool, typer.Option("--plan", help="Look and plan, and change nothing.")
    ] = False,
    model: ModelName = None,
    allow: Allow = 0,
    no_wait: NoWait = False,
    as_json: AsJson = False,
    unattended: Annotated[str | None, typer.Option(hidden=True)] = None,  # a scheduled run's id
    done_before: Annotated[list[str] | None, typer.Option(hidden=True)] = None,
) -> None:
    """Do a task in the current folder with the built-in agent."""
    if plan and until:
        raise typer.BadParameter("--plan changes nothing, so it cannot go with --until.")
    daemon, folder, task = Connection(start=not unattended), Path.cwd().resolve(), " ".join(words)
    attended = not (no_wait or unattended)
    session = Session(daemon, "demur run", run=unattended, allow_s=allow, wait=attended)
    person, unclear = _Person(present=attended), None if until else clarifying_question(task)
    if unclear:
        with contextlib.suppress(_UnansweredError):
            task, unclear = f"{task}\n\n{person.ask(unclear)}", None
    named = {"model": None if unclear else obtain_model(model, daemon.paths, agreed=False)}
    session.start(task, **({"unattended": True, "limits": {"time": allow}} if unattended else {}))
    edits = journal.Journal(daemon.paths.journals, session.run, folder)
    toolbox = Toolbox(folder, edits, person, read_only=plan)
    agent = Agent(
        task, folder, toolbox, person, until=until, read_only=plan, done_before=done_before or ()
    )
    failure = None
    try:
        if unclear:
            raise _UnansweredError(unclear)
        with session.interruptible():
            ending = _work(agent, session, named, echo=not as_json)
    except KeyboardInterrupt:
        ending = _stopped(session.cancel())
    except _UnansweredError as question:
        ending = _stopped(
            session.stop("low_confidence", f"It needs an answer: {preview(str(question), 400)}")
        )
    except EmptyReplyError:
        ending = _stopped(session.stop("low_confidence", "The model gave an empty reply."))
    except Exception as error:  # whatever it is, the person has to learn what was done
        session.fail(failure := error)
        ending = Ending("error", str(error))
    finally:
        toolbox.close()
    if ending.kind in _GOOD_ENDINGS:
        session.finish(ending.kind)
    _report(ending, toolbox, session, as_json=as_json)
    if failure:
        raise failure
    if ending.kind not in _GOOD_ENDINGS:
        raise typer.Exit(HANDED_BACK)


def undo(
    run: Annotated[str | None, typer.Argument(help="Unset: the last run in this folder.")] = None,
    as_json: AsJson = False,
) -> None:
    """Take back the file edits of a `demur run`. Your own later changes stay."""
    results = list(journal.undo(Paths.from_environment().journals, run, Path.cwd().resolve()))
    if as_json:
        print_json([{"path": path, "undone": not why, "why_not": why} for path, why in results])
    else:
        show(
            "\n".join(f"Left {path}: {why}" if why else f"Restored {path}" for path, why in results)
        )
    raise typer.Exit(any(why for _, why in results))


def _work(agent: Agent, session: Session, named: dict[str, Any], *, echo: bool) -> Ending:
    if agent.already_met():
        return Ending("goal_met", "The check passes already, so nothing was done.")
    quoted = session.follow("/v1/task-quote", agent.request() | named, echo=False, quotes=True)
    if quoted["stop_reason"]:
        return _stopped(quoted)
    complete = functools.partial(session.follow, "/v1/chat/completions", echo=echo, quotes=False)
    return agent.work(lambda body: complete(body | named))


def _stopped(answer: dict[str, Any]) -> Ending:
    return Ending(answer["stop_reason"], card=answer["card"])


def _account(toolbox: Toolbox, run_id: str) -> list[str]:
    lines = [f"Done: {change}" for change in toolbox.changes] or ["Nothing was changed."]
    if toolbox.in_flight:
        lines = [*lines[: len(toolbox.changes)], f"May have half happened: `{toolbox.in_flight}`"]
    lines += [f"Ended what `{line}` left running in the background." for line in toolbox.ended]
    if any(not change.startswith("ran ") for change in toolbox.changes):
        lines.append(f"`demur undo {run_id}` takes the file edits back.")
    return lines


def _report(ending: Ending, toolbox: Toolbox, session: Session, *, as_json: bool) -> None:
    record = session.record()
    if as_json:
        told = {"outcome": ending.kind, "answer": ending.answer, "card": ending.card}
        done = {
            "done": toolbox.changes,
            "half_done": toolbox.in_flight,
            "background_ended": toolbox.ended,
            "footprint": msgspec.to_builtins(toolbox.footprint),
        }
        print_json((record or {}) | {"run": session.run} | told | done)
        return
    met = ending.kind in _GOOD_ENDINGS
    closing = "" if met else "Not done: the task was stopped before it was met."
    cost = run_cost(record) if record else "the daemon could not say what it cost"
    lines = [ending.card, *_account(toolbox, session.run), closing]
    note("\n".join(filter(None, [*lines, f"Ended as {ending.kind}: {cost}."])))
