"""`demur top`. Textual is imported only when it runs, and not for the help."""

import sys

from demur.client import Connection
from demur.errors import DemurError


def top() -> None:
    """Watch the model, its power and the running job, and answer questions with one key."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise DemurError("`demur top` needs a terminal. Try `demur status` or `demur events`.")
    connection = Connection()
    connection.get("/v1/status")  # starts the daemon this once: one that is stopped later stays so

    from demur.cli.top.app import Top

    (app := Top(connection.paths)).run()
    sys.exit(app.return_code)
