"""Data goes to standard output, and everything said about it to standard error."""

import json
import sys
from typing import Annotated

import typer

from demur.display import printable

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def show(text: str, end: str = "\n") -> None:
    print(printable(text), end=end, flush=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
