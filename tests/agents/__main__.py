"""`python -m tests.agents [PYTEST OPTIONS]`: fetch the agents, then test them with no network."""

import os
import sys
from pathlib import Path

from demur.config import Settings
from demur.models.download import fetch, plan_download
from demur.models.library import Library, NotDownloadedError
from demur.paths import Paths, xdg_folder
from tests.agents.install import NPM, PYPI, install

downloads = xdg_folder("XDG_CACHE_HOME", ".cache") / "demur-tests"
for name in NPM | PYPI:
    install(name, downloads)
try:
    Library(Settings(), paths := Paths.under(downloads)).find("tiny")
except NotDownloadedError as missing:
    fetch(plan_download(missing.reference), paths.models)

isolated = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "sh",
]
pytest = [sys.executable, "-m", "pytest", str(Path(__file__).parent), *sys.argv[1:]]
os.execvpe("unshare", isolated + pytest, os.environ | {"DEMUR_TEST_AGENTS": "1"})
