"""Writes the reference tables of the docs from the code: `uv run python -m docs.generate`."""

import re
from pathlib import Path
from typing import get_type_hints

import msgspec
import typer

from demur.cli import COMMANDS, make_app
from demur.config import TABLES, Bytes, Seconds
from demur.units import format_duration, format_size

_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def settings():
    yield "| Table | Setting | Default | Meaning |\n|---|---|---|---|"
    for table, kind in TABLES.items():
        hints = get_type_hints(kind, include_extras=True)
        for field in msgspec.structs.fields(kind):
            if about := getattr(hints[field.name], "__metadata__", None):
                cells = f"`[{table}]`" if table else "", f"`{field.name}`", _written(field.default)
                yield f"| {' | '.join(cells)} | {about[-1].description} |"


def _written(value):
    if isinstance(value, Seconds | Bytes):
        return f'`"{(format_size if isinstance(value, Bytes) else format_duration)(value)}"`'
    unset = value is None or value is msgspec.NODEFAULT
    return "" if unset else f"`{msgspec.json.encode(value).decode()}`"


def commands(group=None, prefix="demur"):
    group = group or typer.main.get_command(make_app(COMMANDS))
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
            continue
        yield f"## `{prefix} {name}`\n\n{command.help}\n"
        shown = [parameter for parameter in command.params if not parameter.hidden]
        for parameter in shown:
            option = parameter.param_type_name == "option"
            label = ", ".join(parameter.opts) if option else parameter.metavar or parameter.name
            yield f"- `{label if option else label.upper()}`: {parameter.help}"
        if shown:
            yield ""


def pages():
    """Each page, and its text as it should be."""

    def fill(block):
        return block[1] + "\n".join(globals()[block[2]]()) + "\n" + block[3]

    return {page: _BLOCK.sub(fill, page.read_text()) for page in Path(__file__).parent.glob("*.md")}


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text)
