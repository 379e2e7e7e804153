r"""Reads the corpus.

A file in `corpus/` holds one message a line, under headers such as `[action high routine]` that
label the lines below them. A header gives the intent, then any of a risk, a size and `fault`; a
head learns only from the messages that have its label. `\n` is a line break, and `BEFORE >> TEXT`
gives a message with the turn before it. Lines that start with `# ` are comments.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from demur.classifier.message.model import INTENTS, RISKS, SIZES

CORPUS = Path(__file__).with_name("corpus")


class Labels(NamedTuple):
    """Each head's class, as an index; None where the head is not to learn from the message."""

    intent: int | None
    risk: int | None
    size: int | None
    fault: int | None


class Example(NamedTuple):
    text: str
    previous: str | None
    labels: Labels


def read_corpus(folder: Path = CORPUS) -> list[Example]:
    return [example for path in sorted(folder.glob("*.txt")) for example in _read_file(path)]


def _read_file(path: Path) -> Iterator[Example]:
    labels = None
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if not line or line.startswith("# "):
            continue
        if line.startswith("[") and line.endswith("]"):
            labels = _read_header(line, f"{path.name}:{number}")
        elif labels is None:
            raise ValueError(f"{path.name}:{number}: a message comes before the first header")
        else:
            previous, _, text = line.replace("\\n", "\n").rpartition(" >> ")
            yield Example(text, previous or None, labels)


def _read_header(line: str, place: str) -> Labels:
    words = line[1:-1].split()
    if unknown := set(words) - {*INTENTS, *RISKS, *SIZES, "fault"}:
        raise ValueError(f"{place}: unknown label {min(unknown)!r}")

    def index(classes: tuple[str, ...]) -> int | None:
        return next((classes.index(word) for word in words if word in classes), None)

    return Labels(index(INTENTS), index(RISKS), index(SIZES), int("fault" in words))
