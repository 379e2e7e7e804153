import functools
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from hypothesis import HealthCheck, settings

from demur.config import Settings
from demur.models.download import fetch, plan_download
from demur.models.library import Library, NotDownloadedError
from demur.paths import Paths, xdg_folder
from tests.harness import Home
from tests.random_models import write_model
from tests.templates import template
from tests.upstream import Say, Upstream

# Every run tries the same examples. `--hypothesis-profile=thorough` tries many new ones.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
settings.register_profile("thorough", settings(), derandomize=False, max_examples=3000)


@pytest.fixture(scope="session")
def downloads():
    """A folder that outlasts the test run, for what has to be fetched."""
    folder = xdg_folder("XDG_CACHE_HOME", ".cache") / "demur-tests"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def tiny(downloads):
    """The path of the real tiny model."""
    paths = Paths.under(downloads)
    library = Library(Settings(), paths)
    try:
        library.find("tiny")
    except NotDownloadedError as missing:
        fetch(plan_download(missing.reference), paths.models)
    return library.find("tiny").source.path


@pytest.fixture(scope="session")
def random_model(tiny, downloads, tmp_path_factory):
    """Gives the path of a random-weight model with Qwen3.5's chat template."""

    @functools.cache
    def make(architecture, seed=0):
        path = tmp_path_factory.mktemp("model") / f"{architecture}.gguf"
        return write_model(path, architecture, tiny, template("Qwen3.5-4B", downloads), seed)

    return make


@contextmanager
def _home(model, upstream=None):
    # pytest's own folders can be too deep for a socket's path.
    with tempfile.TemporaryDirectory(prefix="demur-") as folder:
        home = Home(folder, model, upstream)
        try:
            yield home
        finally:
            home.stop()


@pytest.fixture
def home(tiny):
    """Configured for the tiny model, with no daemon yet."""
    with _home(tiny) as home:
        yield home


@pytest.fixture(scope="module")
def shared(tiny):
    """A running daemon, for tests that leave its settings alone."""
    with _home(tiny) as home:
        yield home.start()


@pytest.fixture
def upstreamed():
    """Configured for a scripted model, with no daemon yet."""
    with closing(Upstream()) as upstream, _home(None, upstream) as home:
        yield home


@pytest.fixture(scope="module")
def _scripted():
    with closing(Upstream()) as upstream, _home(None, upstream) as home:
        yield home.start()


@pytest.fixture
def scripted(_scripted):
    """A running daemon whose model says what `scripted.upstream.script` holds."""
    _scripted.configure()
    _scripted.upstream.script.clear()
    _scripted.upstream.requests.clear()
    _scripted.upstream.otherwise = lambda body: Say("Done.")
    yield _scripted
    for question in _scripted.api.get("/v1/pending?all"):
        _scripted.answer(question, "no")


@pytest.fixture
def meanwhile():
    """Runs a call on another thread, and gives its future."""
    pool = ThreadPoolExecutor(8)
    yield pool.submit
    pool.shutdown(wait=False, cancel_futures=True)
