"""`owner/repo:quant`, and which of a repository's files it means."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_REFERENCE = re.compile(
    r"(?:(?:https://)?(?:hf|huggingface)\.co/)?(\w[\w.-]*/\w[\w.-]*)(?::(\S+))?"
)
_SHARD = re.compile(r"-\d{5}-of-(\d{5})(?=\.gguf$)")
_QUANT = re.compile(r"(?i)(?:^|[-._/])((?:UD-)?(?:[IT]?Q\d\w*|B?F(?:P?16|32)|MXFP4\w*))\.gguf$")


class Reference(NamedTuple):
    repo: str
    quant: str

    @classmethod
    def parse(cls, text: str) -> "Reference | None":
        found = None if text.lower().endswith(".gguf") else _REFERENCE.fullmatch(text)
        return cls(found[1], (found[2] or "Q4_K_M").upper()) if found else None

    def __str__(self) -> str:
        return f"{self.repo}:{self.quant}"


def by_quant(files: Iterable[str]) -> dict[str, list[str]]:
    """Each complete model among the files: one file, or all of its shards in order."""
    models: dict[str, list[str]] = {}
    for file in sorted(files):
        if "mmproj" not in file.lower():  # an image encoder, not a model
            models.setdefault(_SHARD.sub("", file), []).append(file)
    quants: dict[str, list[str]] = {}
    for name in sorted(models, key=len):  # the plainest name wins over a variant of it
        quant, shard = _QUANT.search(name), _SHARD.search(models[name][0])
        if quant and len(models[name]) == (int(shard[1]) if shard else 1):
            quants.setdefault(quant[1].upper(), models[name])
    return quants
