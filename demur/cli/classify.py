"""`demur classify`: the classifier on its own, with no daemon."""

import codecs
import json
import sys
from collections.abc import Iterable
from typing import Annotated, Any

import msgspec
import typer
from msgspec.structs import replace

from demur.arguments import decode
from demur.chat import Action
from demur.classifier.action import Workspace, classify_call, classify_command
from demur.cli.piped import read_standard_input
from demur.display import printable
from demur.errors import BadRequestError, ConfigError
from demur.paths import Paths, whole_path
from demur.workspace import load_workspace

# A row that cannot be judged must not pass for a harmless one.
_CAUTIOUS = {"p_action": 1.0, "risk": "high"}


class _Row(msgspec.Struct):
    text: str | None = None
    command: str | None = None
    tool: str | None = None
    arguments: Any = None
    description: str | None = None
    cwd: str | None = None
    previous: str | None = None


def classify(
    text: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MESSAGE]", help="A message to an agent, or - for standard input."),
    ] = None,
    command: Annotated[
        str | None, typer.Option("--command", "-c", help="A shell line. It is not run.")
    ] = None,
    tool: Annotated[str | None, typer.Option(help="The name of a tool that is called.")] = None,
    arguments: Annotated[str | None, typer.Option(help="The call's arguments, as JSON.")] = None,
    description: Annotated[str | None, typer.Option(help="The tool's description.")] = None,
    cwd: Annotated[
        str | None, typer.Option(help="The working folder. A write outside it is high-risk.")
    ] = None,
    previous: Annotated[str | None, typer.Option(help="The turn before the message.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the verdict as JSON.")] = False,
    jsonl: Annotated[
        bool, typer.Option("--jsonl", help="Answer each line of JSON on standard input with one.")
    ] = False,
) -> None:
    """Say what a message asks for, or what a shell line or tool call would do."""
    if [bool(text), command is not None, tool is not None, jsonl].count(True) != 1:
        raise typer.BadParameter("Give exactly one of a message, --command, --tool and --jsonl.")
    if tool is None and (arguments is not None or description is not None):
        raise typer.BadParameter("--arguments and --description go with --tool.")
    if previous is not None and not text:
        raise typer.BadParameter("--previous goes with a message.")
    if arguments and arguments.lstrip().startswith("{"):  # some tools take plain text instead
        try:
            decode(arguments)
        except ValueError as error:
            raise typer.BadParameter(
                f"It is not JSON ({error}).", param_hint="--arguments"
            ) from None

    workspace = load_workspace(Paths.from_environment(), cwd)
    if jsonl:
        _answer_lines(sys.stdin.buffer, workspace)
        return
    message = " ".join(text) if text else None
    if message == "-":
        message = read_standard_input()
    row = _Row(message, command, tool, arguments, description, previous=previous)
    print(json.dumps(_verdict(row, workspace)) if as_json else printable(_line(row, workspace)))


def _answer_lines(lines: Iterable[bytes], workspace: Workspace) -> None:
    for number, line in enumerate(lines, 1):
        if number == 1 and line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise BadRequestError("Standard input is UTF-16. Save it as UTF-8.")
        try:
            row = _read_row(line)
            cwd = str(whole_path(row.cwd)) if row.cwd else workspace.cwd
            verdict = _verdict(row, replace(workspace, cwd=cwd))
        except (BadRequestError, ConfigError) as error:
            verdict = {**_CAUTIOUS, "error": f"Line {number}: {error}"}
        print(json.dumps(verdict), flush=True)  # the caller may be waiting for it


def _read_row(line: bytes) -> _Row:
    wanted = 'Give an object with one of "text", "command" and "tool".'
    if not line.removeprefix(codecs.BOM_UTF8).strip():
        raise BadRequestError(f"blank. {wanted}")
    try:
        # The standard library's parser, since agents cut strings in the middle of a surrogate pair.
        row = msgspec.convert(json.loads(line.decode("utf-8-sig"), strict=False), _Row)
    except UnicodeDecodeError as error:
        raise BadRequestError("not UTF-8 text. Save the input as UTF-8.") from error
    except msgspec.ValidationError as error:
        raise BadRequestError(f"{error}. {wanted}") from error
    except (ValueError, RecursionError) as error:
        raise BadRequestError(f"not JSON ({getattr(error, 'msg', error)}). {wanted}") from error
    if [row.text, row.command, row.tool].count(None) != 2:
        raise BadRequestError(f"nothing, or more than one thing, to classify. {wanted}")
    return row


def _verdict(row: _Row, workspace: Workspace) -> dict[str, Any]:
    if row.text is None:
        return {"p_action": 1.0, **msgspec.to_builtins(_action(row, workspace))}
    from demur.classifier.message import classify_message  # commands do without its model

    return msgspec.structs.asdict(classify_message(row.text, row.previous))


def _line(row: _Row, workspace: Workspace) -> str:
    if row.text is None:
        action = _action(row, workspace)
        return f"{action.risk} risk ({action.kind}): {action.why}"
    from demur.classifier.message import explain_message

    return explain_message(row.text, row.previous)


def _action(row: _Row, workspace: Workspace) -> Action:
    if row.command is not None:
        return classify_command(row.command, workspace)
    return classify_call(row.tool or "", row.arguments, row.description or "", workspace)
