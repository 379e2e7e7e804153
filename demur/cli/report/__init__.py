"""`demur report`."""

import shutil
import sys
from datetime import date
from typing import Annotated

import typer

from demur.cli.output import AsJson, print_json, show
from demur.cli.report.charts import charts
from demur.cli.report.export import as_object, write_csv
from demur.config_file import load_settings
from demur.ledger.period import parse_period
from demur.ledger.report import read_report
from demur.paths import Paths


def report(
    period: Annotated[
        str,
        typer.Option(
            "--period",
            "-p",
            metavar="PERIOD",
            help="today, yesterday, 7d, month, all, 2026-03, a date, or FIRST..LAST.",
        ),
    ] = "30d",
    as_json: AsJson = False,
    as_csv: Annotated[
        bool, typer.Option("--csv", help="Print a row for each day, client and model.")
    ] = False,
) -> None:
    """Add up time, energy and cost, and hold the quotes against what happened."""
    if as_json and as_csv:
        raise typer.BadParameter("Choose --json or --csv, not both.")
    try:
        days = parse_period(period, date.today())
    except ValueError as error:
        raise typer.BadParameter(f"{error}.", param_hint="--period") from None
    paths = Paths.from_environment()
    tariff, found = load_settings(paths.config).tariff, read_report(paths.ledger, days)
    if as_json:
        print_json(as_object(found, tariff))
    elif as_csv:
        write_csv(found, tariff, sys.stdout)
    else:
        show("\n".join(charts(found, tariff, shutil.get_terminal_size().columns)))
