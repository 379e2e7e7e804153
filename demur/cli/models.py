"""`demur models`, `demur pull` and `demur unload`."""

from typing import Annotated

import typer

from demur.cli.obtain import obtain_model, propose, set_aside_if_damaged, warn_of_unused_card
from demur.cli.output import AsJson, print_json, show
from demur.client import Connection
from demur.config_file import load_settings
from demur.models.catalogue import CATALOGUE
from demur.models.library import Library, Server
from demur.paths import Paths
from demur.status import status_line
from demur.units import format_size


def models(as_json: AsJson = False) -> None:
    """List the models that are here, and those that can be fetched by name."""
    paths = Paths.from_environment()
    settings = load_settings(paths.config)
    library = Library(settings, paths)
    ready, default, best = library.names(), library.default_name(), propose().name
    rows = [
        {"name": name, "ready": name in ready, "default": name == default, "best": name == best}
        for name in dict.fromkeys((*settings.models, *ready, *CATALOGUE))
    ]
    if as_json:
        print_json(rows)
        return
    width = max(len(str(row["name"])) for row in rows)
    for row in rows:
        name = str(row["name"])
        entry = None if name in settings.models else CATALOGUE.get(name)
        missing = f"{format_size(entry.download_bytes)} to fetch" if entry else "missing"
        notes = [
            entry and entry.title,
            row["default"] and "the default",
            row["best"] and "the best for this machine",
        ]
        state = "ready" if row["ready"] else missing
        show(f"{name:<{width}}  {state:<16} {'; '.join(map(str, filter(None, notes)))}".rstrip())


def pull(
    name: Annotated[
        str | None,
        typer.Argument(
            help="A catalogue name or owner/repo:quant. Unset: the default, or the best to fetch."
        ),
    ] = None,
) -> None:
    """Download a model, or download it again if its file is damaged."""
    paths = Paths.from_environment()
    name = obtain_model(name, paths, agreed=name is not None)
    source = Library(load_settings(paths.config), paths).find(name).source
    if isinstance(source, Server):
        show(f"{name} is on an outside server, so there is nothing to download.")
        return
    if set_aside_if_damaged(source, paths):
        obtain_model(name, paths, agreed=True)
    show(f"{name} is ready.")
    warn_of_unused_card()


def unload(as_json: AsJson = False) -> None:
    """End the model's process and free its memory, once the work in the queue is done."""
    state = Connection().post("/v1/unload", {})
    if as_json:
        print_json(state)
    else:
        show(status_line(state))
