"""What `demur status` prints. A bar runs it every few seconds, so it does without Typer."""

import json
import sys

from demur.cli import waybar
from demur.cli.glance import Glance
from demur.client import Connection
from demur.display import printable
from demur.errors import DemurError
from demur.paths import Paths
from demur.status import config_line, status_lines


def print_status(*, as_json: bool, for_waybar: bool) -> None:
    if for_waybar:
        try:
            module = waybar.module(Glance(Paths.from_environment()).status())
        except (DemurError, OSError) as error:
            module = waybar.failed(error)
        print(json.dumps(module), flush=True)
        return
    status = Connection().get("/v1/status")
    print(json.dumps(status) if as_json else "\n".join(status_lines(status)), flush=True)
    if status["config_error"] and not as_json:
        print(printable(config_line(status)), file=sys.stderr)
