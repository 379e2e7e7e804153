"""`demur pending`, `demur approve` and `demur deny`."""

import textwrap
from typing import Annotated
from urllib.parse import quote

import typer

from demur.cli.options import filled
from demur.cli.output import AsJson, note, print_json, show
from demur.client import Connection

QuestionId = Annotated[
    str, typer.Argument(metavar="ID", callback=filled, help="As `demur pending` lists it.")
]


def pending(
    lapsed: Annotated[
        bool, typer.Option("--all", help="Also those that timed out; a yes allows one retry.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the questions that wait for an answer."""
    questions = Connection().get("/v1/pending?all" if lapsed else "/v1/pending")
    if as_json:
        print_json(questions)
        return
    for question in questions:
        show(f"{question['id']}  {question['task']}")
        show(textwrap.indent(question["question"], " " * 10))
    note("Answer with `demur approve ID` or `demur deny ID`." if questions else "No questions.")


def approve(
    question: QuestionId,
    for_run: Annotated[
        bool, typer.Option("--run", help="Also for the same action in the rest of the run.")
    ] = False,
    always: Annotated[
        bool, typer.Option("--always", help="Also from now on in this folder: adds a rule.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Answer yes."""
    _answer(
        question, "always" if always else "run" if for_run else "yes", "Approved", as_json=as_json
    )


def deny(question: QuestionId, as_json: AsJson = False) -> None:
    """Answer no."""
    _answer(question, "no", "Declined", as_json=as_json)


def _answer(question: str, answer: str, verb: str, *, as_json: bool) -> None:
    answered = Connection().post(f"/v1/pending/{quote(question, safe='')}", {"answer": answer})
    if as_json:
        print_json(answered)
    else:
        show(f"{verb}: {answered['task']}")
