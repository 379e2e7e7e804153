"""`demur doctor`. Its checks only read, and none of them needs the daemon."""

from collections.abc import Callable, Iterator

import typer

from demur.cli.doctor.finding import Finding, explained, fault
from demur.cli.output import AsJson, print_json, show
from demur.errors import DemurError
from demur.paths import Paths


def doctor(as_json: AsJson = False) -> None:
    """Look for the usual faults, and print the cure for each. It changes nothing."""
    findings = []
    for name, finding in examine(Paths.from_environment()):
        findings.append({"check": name} | finding._asdict())
        if not as_json:
            show(f"{finding.state:<8} {name:<14} {finding.detail}")
            if finding.cure:
                show(f"{'':<8} {'  cure:':<14} {finding.cure}")
    if as_json:
        print_json(findings)
    if any(finding["state"] == "fault" for finding in findings):
        raise typer.Exit(1)


def examine(paths: Paths) -> Iterator[tuple[str, Finding]]:
    from demur.cli.doctor import files, machine, serving, units

    checks: dict[str, Callable[[Paths], Finding]] = {
        "build": machine.build,
        "driver": machine.driver,
        "config": files.config,
        "model": files.default_model,
        "ledger": files.ledger,
        "disk": files.disk,
        "units": units.units,
        "daemon": serving.daemon,
        "port": serving.port,
        "notifications": machine.notifications,
    }
    for name, look in checks.items():
        yield name, check(look, paths)


def check(look: Callable[[Paths], Finding], paths: Paths) -> Finding:
    """A check that cannot be made is a finding too, and the rest go on."""
    try:
        return look(paths)
    except DemurError as error:
        return explained(error, "Mend that, and run `demur doctor` again.")
    except OSError as error:
        return fault(f"It cannot be checked: {error}.", "Check that path's owner and mode.")
