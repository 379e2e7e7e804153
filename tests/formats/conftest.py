import functools

import pytest

from demur.engine.formats.script import Scribe
from demur.engine.worker.prompt import Prompter
from demur.engine.worker.vocabulary import Vocabulary
from tests.formats.vocabularies import write_vocabulary
from tests.templates import template


@pytest.fixture(scope="session")
def scribe(downloads):
    """Gives the `Scribe` for a real template."""
    return functools.cache(lambda name: Scribe(template(name, downloads), bos="<s>", eos="</s>"))


@pytest.fixture(scope="session")
def vocabulary_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vocabularies")
    return functools.cache(lambda kind: write_vocabulary(folder / f"{kind}.gguf", kind))


@pytest.fixture(scope="session")
def prompter(vocabulary_file, downloads, tiny):
    """Gives the `Prompter` for a real template, over a small vocabulary or the tiny model's."""

    @functools.cache
    def make(name, kind="tags"):
        path = tiny if kind == "tiny" else vocabulary_file(kind)
        return Prompter(Vocabulary(path, name and template(name, downloads)))

    return make
