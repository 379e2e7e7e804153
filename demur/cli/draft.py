"""`demur draft`."""

import re
from pathlib import Path
from typing import Annotated

import typer
from msgspec import structs

from demur.agent import drafting
from demur.cli import HANDED_BACK
from demur.cli.obtain import obtain_model
from demur.cli.options import Allow, ModelName, NoWait, filled
from demur.cli.output import AsJson, note, print_json, show
from demur.cli.piped import piped_text
from demur.cli.session import Json, Session
from demur.client import Connection
from demur.config import DraftSettings
from demur.config_file import load_settings
from demur.errors import BadRequestError
from demur.paths import Paths, expand_home

_THINKING_TOKENS = 2048


def draft(
    words: Annotated[
        list[str], typer.Argument(metavar="TASK", callback=filled, help="What to draft.")
    ],
    files: Annotated[
        list[Path] | None,
        typer.Option("--file", "-f", help="Read this too. Unset: those here that the task names."),
    ] = None,
    max_chars: Annotated[int | None, typer.Option(min=1, help="Hand a longer draft back.")] = None,
    model: ModelName = None,
    allow: Allow = 0,
    no_wait: NoWait = False,
    as_json: AsJson = False,
) -> None:
    """Propose, and never execute: print PASS and a draft, or hand it back."""
    daemon, task = Connection(), " ".join(words)
    settings = load_settings(daemon.paths.config).draft
    settings = structs.replace(settings, max_chars=max_chars or settings.max_chars)
    sources = {str(path): _read(path) for path in files or _named_in(task)}
    if piped := piped_text(optional=True):
        sources["standard input"] = piped
    session = Session(daemon, "demur draft", run=None, allow_s=allow, wait=not no_wait)
    session.start(task)
    try:
        with session.interruptible():
            proposal, stop = _propose(session, task, sources, settings, model, daemon.paths)
    except KeyboardInterrupt:
        proposal, stop = drafting.Proposal(), session.cancel()
    except Exception as error:
        session.fail(error)
        if as_json:
            print_json({"run": session.run, "passed": False, "error": str(error)})
        raise
    if as_json:
        told = {name: stop[name] if stop else None for name in ("stop_reason", "card")}
        print_json({"run": session.run, "passed": not stop, **structs.asdict(proposal), **told})
    else:
        show(stop["card"] if stop else f"PASS\n{proposal.draft}")
    if stop:
        raise typer.Exit(HANDED_BACK)


def _propose(
    session: Session,
    task: str,
    sources: dict[str, str],
    settings: DraftSettings,
    model: str | None,
    paths: Paths,
) -> tuple[drafting.Proposal, Json | None]:
    """The proposal, and the stop if it does not pass."""
    if objection := drafting.object_to_task(task, settings):
        return drafting.Proposal(), session.stop(*objection)
    if sources:
        note(f"Reading {', '.join(sources)}.")
    body = drafting.request(task, sources, settings) | {
        "model": obtain_model(model, paths, agreed=False),
        "thinking_budget": _THINKING_TOKENS,
        "max_tokens": settings.max_chars + _THINKING_TOKENS,  # a token has at least a character
    }
    reply = session.follow("/v1/chat/completions", body, echo=False, quotes=True)
    proposal = drafting.read_proposal(reply["text"])
    if reply["stop_reason"]:
        return proposal, reply
    objection = drafting.object_to(proposal, settings, cut_off=reply["finish_reason"] == "length")
    return proposal, session.stop(*objection, proposal.draft) if objection else None


def _named_in(task: str) -> list[Path]:
    """Files below this folder, named by their path or, like "the README", in capitals."""
    spaced = [p.name for p in Path().glob("* *.*")]  # "my notes.md" does not mean notes.md
    pattern = "|".join([*(rf"{re.escape(name)}\b" for name in spaced), r"[\w./-]+"])
    words = [word.rstrip(".") for word in re.findall(pattern, task)]
    here = Path.cwd().resolve()
    named = [Path(word) for word in words if "." in word and len(word) < 255]
    stems = {word.upper() for word in words if word.isupper() or word.lower() == "readme"}
    named += [path for path in sorted(Path().iterdir()) if path.stem in stems]
    return [p for p in dict.fromkeys(named) if p.is_file() and p.resolve().is_relative_to(here)]


def _read(path: Path) -> str:
    try:
        return expand_home(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BadRequestError(f"{path} is not UTF-8 text. Convert it first.") from None
