"""Options that several commands take."""

from typing import Annotated, Any

import typer

from demur.units import parse_duration


def duration_option(name: str, meaning: str) -> Any:
    def parse(text: str) -> float:
        try:
            return parse_duration(text)
        except ValueError as error:
            raise typer.BadParameter(f"{error}.") from None

    return typer.Option(name, parser=parse, metavar="DURATION", help=meaning)


Allow = Annotated[float, duration_option("--allow", "Agree to this much engine time beforehand.")]
ModelName = Annotated[
    str | None,
    typer.Option("--model", "-m", help="A name, the path of a GGUF file, or owner/repo:quant."),
]
NoWait = Annotated[bool, typer.Option("--no-wait", help="Hand back at once instead of asking.")]
