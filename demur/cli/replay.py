"""`demur replay`: recorded conversations through the guards, with no daemon."""

import gzip
import io
import json
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from demur.chat import Message
from demur.chat_json import read_message, role_of
from demur.cli.output import AsJson, note, print_json, show
from demur.config_file import load_settings
from demur.display import preview
from demur.errors import BadRequestError, ConfigError
from demur.guards import replay as guards
from demur.paths import Paths, expand_home
from demur.workspace import load_workspace

_GZIP = b"\x1f\x8b"
_UTF16 = (b"\xff\xfe", b"\xfe\xff")
_DOCUMENT = re.compile(r"\ufeff?\s*(\[\s*\{|[\[{]\s*$)")
_WANTED = 'Each line is one run: {"id": ..., "messages": [...]}.'
_CONVERT = "`jq -c '.[]'` converts a list of runs, and `jq -c .` a single one."
_ROW = "{:<44} {:>5} {:>6} {:>4}  {}"


def replay(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="JSON Lines, gzipped or not; - for standard input."),
    ],
    cwd: Annotated[
        str | None, typer.Option(help="The runs' working folder, if they do not state it.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what the guards, with your settings, would have done to recorded runs."""
    paths = Paths.from_environment()
    settings, workspace = load_settings(paths.config), load_workspace(paths, cwd)
    errors: list[str] = []
    totals: Counter[str] = Counter()
    reasons: Counter[tuple[str, str]] = Counter()
    for file in files:
        for run_id, messages in _runs(file, errors):
            run = guards.replay(messages, settings, workspace)
            if as_json:
                print_json(_json(run_id, run))
                continue
            if not totals:
                show(_ROW.format("RUN", "TURNS", "NUDGES", "ASKS", "OUTCOME"))
            show(_row(run_id, run))
            cut = run.turns - run.stop_turn if run.stop_turn is not None else 0
            totals.update(runs=1, stopped=int(bool(run.reason)), turns=run.turns, cut=cut)
            reasons.update((verdict.kind, verdict.reason) for _, verdict in run.raised)
    if not as_json:
        _summarise(totals, reasons)
    if errors:
        raise typer.Exit(1)


def _runs(file: Path, errors: list[str]) -> Iterator[tuple[object, list[Message]]]:
    """A bad line or file is reported, and costs no other."""

    def report(error: str) -> None:
        errors[:] = [error]
        note(error)

    found = False
    try:
        for number, line in enumerate(_lines(file), 1):
            if not found and "\0" in line[:512]:
                report(f"{file} is not UTF-8 text or gzip. Unpack or convert it first.")
                return
            if not found and _DOCUMENT.match(line):
                report(f"{file} is one JSON document, not JSON Lines. {_CONVERT}")
                return
            try:
                if line.replace("\ufeff", "").strip():
                    found = True
                    yield _read_run(line, f"{file}, line {number}")
            except BadRequestError as error:
                report(f"{file}, line {number}: {error}. {_WANTED}")
        if not found:
            note(f"{file} holds no runs. {_WANTED}")
    except (EOFError, zlib.error, gzip.BadGzipFile):
        report(f"{file} is a damaged gzip file. The runs after the damage were not read.")
    except UnicodeError:
        report(f"{file} is UTF-16. Save it as UTF-8.")
    except ConfigError as error:
        report(str(error))
    except OSError as error:
        report(f"Cannot read {file}: {error.strerror}.")


def _lines(file: Path) -> Iterator[str]:
    opened = nullcontext(sys.stdin.buffer) if str(file) == "-" else expand_home(file).open("rb")
    with opened as source:
        raw: Any = source
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw
        if stream.peek(2).startswith(_UTF16):
            raise UnicodeError
        # Recorded output may be binary, and only has to compare equal to itself.
        yield from io.TextIOWrapper(stream, encoding="utf-8", errors="replace")


def _read_run(line: str, place: str) -> tuple[object, list[Message]]:
    try:
        # Files that were joined end to end have a byte order mark on more than the first line.
        row = json.loads(line.removeprefix("\ufeff"), strict=False)
    except (ValueError, RecursionError) as error:
        raise BadRequestError(f"not JSON ({getattr(error, 'msg', 'nested too deep')})") from error
    if not isinstance(row, dict) or not isinstance(row.get("messages"), list):
        raise BadRequestError('no list of "messages"')
    if doubt := next(filter(None, map(_doubt, row["messages"])), None):
        note(f"{place}: {doubt}.")
    return row.get("id", place), list(map(read_message, row["messages"]))


def _doubt(message: object) -> str | None:
    """What of a message will not be read as its writer meant it."""
    fields = message if isinstance(message, dict) else {}
    if role_of(message) is None:
        return f'the role {preview(repr(fields.get("role")))} is not known, and is read as "user"'
    blocks = content if isinstance(content := fields.get("content"), list) else []
    if fields.get("function_call") or any(
        isinstance(block, dict) and block.get("type") == "tool_use" for block in blocks
    ):
        return 'its calls are not under "tool_calls", as in OpenAI\'s chat form, and go unjudged'
    return None


def _json(run_id: object, run: guards.Replayed) -> dict[str, object]:
    return {
        "id": run_id,
        "stop_turn": run.stop_turn,
        "stop_fraction": round(run.stop_fraction, 4),
        "reason": run.reason,
        "nudges": run.count("nudge"),
        "asks": run.count("ask"),
    }


def _row(run_id: object, run: guards.Replayed) -> str:
    name = " ".join(str(run_id).split())
    name = name if len(name) <= 44 else f"...{name[-41:]}"
    outcome = f"stopped at turn {run.stop_turn}: {run.reason}" if run.reason else "not stopped"
    return _ROW.format(name, run.turns, run.count("nudge"), run.count("ask"), outcome)


def _summarise(totals: Counter[str], reasons: Counter[tuple[str, str]]) -> None:
    if not totals:
        return
    show(
        f"\nStopped {totals['stopped']} of {totals['runs']} runs, "
        f"which saves {totals['cut']} of {totals['turns']} turns."
    )
    for kind in ("stop", "nudge", "ask"):
        counts = [f"{why} {count}" for (k, why), count in reasons.most_common() if k == kind]
        if counts:
            show(f"{kind.capitalize()}s: {', '.join(counts)}")
