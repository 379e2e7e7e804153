"""Options that several commands take."""

import sys
from typing import Annotated, Any

import typer

from demur.units import is_time_unit, parse_duration


def duration_option(name: str, meaning: str) -> Any:
    def parse(text: str) -> float:
        # In `--allow 5 min`, 5 would be seconds, and "min" the first word of the prompt.
        after = _word_after(name, text)
        if is_time_unit(after) and text[-1:].isdigit():
            raise typer.BadParameter(
                f"Write {text}{after} as one word, or {text}s if {after!r} is not its unit."
            )
        try:
            return parse_duration(text)
        except ValueError as error:
            raise typer.BadParameter(f"{error}.") from None

    return typer.Option(name, parser=parse, metavar="DURATION", help=meaning)


def _word_after(option: str, value: str) -> str:
    triples = zip(sys.argv, sys.argv[1:], sys.argv[2:], strict=False)
    given = (c for a, b, c in triples if (a, b) == (option, value) or b == f"{option}={value}")
    return next(given, "")


def filled(value: str | list[str]) -> str | list[str]:
    """For an argument, which an unset shell variable would leave empty."""
    if not "".join(value).strip():
        raise typer.BadParameter("It is empty.")
    return value


Allow = Annotated[float, duration_option("--allow", "Agree to this much engine time beforehand.")]
ModelName = Annotated[
    str | None,
    typer.Option("--model", "-m", help="A name, the path of a GGUF file, or owner/repo:quant."),
]
NoWait = Annotated[bool, typer.Option("--no-wait", help="Hand back at once instead of asking.")]
