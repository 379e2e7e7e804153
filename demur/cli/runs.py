"""`demur runs` and `demur stop`."""

import time
from typing import Annotated, Any
from urllib.parse import quote

import typer

from demur.cli.options import filled
from demur.cli.output import AsJson, note, print_json, show
from demur.client import Connection
from demur.units import format_duration, format_energy


def runs(
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the latest runs, what each cost, and how it ended."""
    rows = Connection().get(f"/v1/runs?limit={limit}")
    if as_json:
        print_json(rows)
        return
    for row in rows:
        show(run_line(row))
    if not rows:
        note("No runs yet.")


def stop(
    run: Annotated[str, typer.Argument(callback=filled, help="As `demur runs` lists it.")],
    as_json: AsJson = False,
) -> None:
    """Stop a run, in mid-reply if need be. Its agent gets the hand-back card."""
    stopped = Connection().post(f"/v1/runs/{quote(run, safe='')}/stop", {})
    if as_json:
        print_json(stopped)
    else:
        show(stopped["card"])


def run_line(run: dict[str, Any]) -> str:
    started = time.strftime("%b %d %H:%M", time.localtime(run["started_at"]))
    state = run["stop_reason"] or run["ending"] or "unfinished"
    return f"{run['id']}  {started}  {run['client']}: {state}, {run_cost(run)}\n    {run['task']}"


def run_cost(run: dict[str, Any]) -> str:
    cost = [f"{run['steps']} step{'s' * (run['steps'] != 1)}", format_duration(run["engine_s"])]
    if run["watt_hours"] is not None:
        cost.append(f"{format_energy(run['watt_hours'])} ({run['power_source']})")
    if run["money"]:
        cost.append(f"{run['money']:.4g} in money")
    return ", ".join(cost)
