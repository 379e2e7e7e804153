import pytest
from platformdirs import user_cache_path

from demur.config import Settings
from demur.models.download import fetch, plan_download
from demur.models.library import Library, NotDownloadedError
from demur.paths import Paths


@pytest.fixture(scope="session")
def downloads():
    """A folder that outlasts the test run, for what has to be fetched."""
    return user_cache_path("demur-tests", ensure_exists=True)


@pytest.fixture(scope="session")
def tiny(downloads):
    """The path of the real tiny model."""
    paths = Paths.under(downloads)
    library = Library(Settings(), paths)
    try:
        library.find("tiny")
    except NotDownloadedError as missing:
        fetch(plan_download(missing.reference), paths.models)
    return library.find("tiny").file.path
