"""`demur token`."""

from typing import Annotated

import typer

from demur.cli.output import AsJson, note, print_json, show
from demur.client import Connection
from demur.keys import replace_key, stored_key


def token(
    rotate: Annotated[bool, typer.Option("--rotate", help="Replace it, at once.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the API key for the loopback port."""
    daemon = Connection()
    key = (replace_key if rotate else stored_key)(daemon.paths.token)
    port = daemon.get("/v1/status")["port"]
    url = port and f"http://127.0.0.1:{port}/v1"
    if as_json:
        print_json({"token": key, "url": url})
        return
    show(key)
    note(
        f"It is the API key for {url}"
        if url
        else "The port is off or taken: see `port` in the config."
    )
