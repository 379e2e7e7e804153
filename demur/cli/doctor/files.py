"""Checks of what demur keeps on disk."""

import os
import shutil
from pathlib import Path

from demur.cli.doctor.finding import Finding, explained, fault, ok, warning
from demur.config import Settings
from demur.config_file import load_settings
from demur.errors import ConfigError
from demur.ledger.file import set_aside
from demur.ledger.reading import read_only
from demur.models.header import read_header
from demur.models.library import Library, ModelFile
from demur.paths import Paths
from demur.scheduler.task_plan import Fault, read_plans
from demur.units import format_size
from demur.workspace import load_workspace

_FULL_BYTES = 100 * 10**6
_TIGHT_BYTES = 2 * 10**9  # a long conversation's saved prompt can take this much
NEEDS_CONFIG = warning("Not checked, since the config is wrong.", "Mend the config first.")


def settings_of(paths: Paths) -> Settings | None:
    try:
        return load_settings(paths.config)
    except ConfigError:
        return None


def config(paths: Paths) -> Finding:
    try:
        settings = load_settings(paths.config)
        load_workspace(paths)
    except ConfigError as error:
        return explained(error, "Correct that line, and run `demur service reload`.")
    for plan in read_plans(settings.tasks, paths.config):
        if isinstance(plan, Fault):
            return fault(plan.message, "Correct that task. Until then it does not run.")
    return ok(f"{paths.config} is valid." if paths.config.exists() else "None; the defaults apply.")


def default_model(paths: Paths) -> Finding:
    if (settings := settings_of(paths)) is None:
        return NEEDS_CONFIG
    library = Library(settings, paths)
    if library.default_name() is None:
        return warning("There is no default model.", "Run: demur pull")
    model = library.find(None)
    if isinstance(source := model.source, ModelFile):
        read_header(Path(source.path))
        return ok(f"{model.name} is {source.path}.")
    if not source.command:
        return ok(f"{model.name} is an outside server, which was not contacted.")
    if not shutil.which(Path(source.command[0]).expanduser()):
        return fault(
            f"{model.name} is started by {source.command[0]}, which is not found.",
            f"Install it, or give its whole path in [models.{model.name}].",
        )
    return ok(f"{model.name} is started by {source.command[0]}.")


def ledger(paths: Paths) -> Finding:
    if paths.ledger.exists() and not os.access(paths.ledger, os.R_OK | os.W_OK):
        return fault(f"{paths.ledger} cannot be written.", "Make it yours, with mode 600.")
    with read_only(paths.ledger) as db:
        if db is None:
            return ok("Nothing is recorded yet.")
        if db.execute("pragma quick_check(1)").fetchone() != ("ok",):
            return fault(
                f"{paths.ledger} is damaged.",
                "Run `demur service stop` and move it aside. demur will start a new one.",
            )
        (count,) = db.execute("select count(*) from requests").fetchone()
    if damaged := set_aside(paths.ledger):
        return warning(
            f"It is sound, and holds what could be read of the damaged {damaged[-1]}.",
            "Delete that file once you have no more use for it.",
        )
    return ok(f"It is sound, and holds {count:,} request{'s' * (count != 1)}.")


def disk(paths: Paths) -> Finding:
    free = {}
    for folder in (paths.runtime_dir, paths.state_dir, paths.cache_dir):
        there = next(place for place in (folder, *folder.parents) if place.exists())
        if not (there.is_dir() and os.access(there, os.W_OK | os.X_OK)):
            return fault(
                f"{there} is not a folder that you can write to.",
                "Check its owner and mode, or set DEMUR_HOME to another.",
            )
        if folder in (paths.state_dir, paths.cache_dir):  # the socket takes no room
            free[folder] = shutil.disk_usage(there).free
    folder = min(free, key=free.__getitem__)
    detail = f"{format_size(free[folder])} free for {folder}."
    if free[folder] >= _TIGHT_BYTES:
        return ok(detail)
    cure = f"Make room: lower max_size under [cache], or delete unused models in {paths.models}."
    return (fault if free[folder] < _FULL_BYTES else warning)(detail, cure)
