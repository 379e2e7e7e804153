"""Fetching models from Hugging Face. A file takes its name only once it is whole."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import huggingface_hub as hub
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

from demur.errors import DemurError, UnknownModelError
from demur.models.catalogue import CATALOGUE, TINY
from demur.models.reference import Reference, by_quant
from demur.paths import make_private
from demur.units import format_size


class Download(NamedTuple):
    reference: Reference
    files: list[str]
    size_bytes: int


def plan_download(reference: Reference) -> Download:
    with _explained(reference):
        tree = hub.list_repo_tree(reference.repo, recursive=True)
        sizes = {file.path: file.size for file in tree if isinstance(file, hub.RepoFile)}
    quants = by_quant(sizes)
    if _is_converted(reference):
        files = [file for file in sizes if "/" not in file and file.endswith(_SOURCE_FILES)]
    elif reference.quant in quants:
        files = quants[reference.quant]
    else:
        raise UnknownModelError(
            f"{reference.repo} has no {reference.quant} GGUF file. "
            + (f"It has {', '.join(sorted(quants))}." if quants else "Pick a repository of GGUFs.")
        )
    return Download(reference, files, sum(sizes[file] for file in files))


def fetch(download: Download, models: Path) -> None:
    """Download into `models`, with a progress bar on standard error."""
    reference = download.reference
    make_private(models.parent)
    folder = models / reference.repo
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # The hub never resumes what a download that was killed has left, nor removes it.
        for leftover in folder.rglob("*.incomplete"):
            leftover.unlink()
        if (free := shutil.disk_usage(folder).free) < download.size_bytes:
            raise DemurError(
                f"{reference} needs {format_size(download.size_bytes)}, and {models} has "
                f"{format_size(free)} free. Make room, or move it with DEMUR_HOME or "
                "XDG_CACHE_HOME."
            )
        _fetch_model(download, folder)


def _fetch_model(download: Download, folder: Path) -> None:
    with _explained(reference := download.reference):
        if not _is_converted(reference):
            _fetch_files(download, folder)
        elif not (target := folder / f"model-{reference.quant}.gguf").exists():
            from demur.models.convert import convert

            _fetch_files(download, source := folder / ".source")
            convert(source, partial := source / "converted")
            partial.replace(target)
            shutil.rmtree(source)


_SOURCE_FILES = (
    "model.safetensors",
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
)


def _is_converted(reference: Reference) -> bool:
    return str(reference) == CATALOGUE[TINY].source


def _fetch_files(download: Download, folder: Path) -> None:
    for file in download.files:
        hub.hf_hub_download(download.reference.repo, file, local_dir=folder)


@contextmanager
def _explained(reference: Reference) -> Iterator[None]:
    try:
        yield
    except GatedRepoError:
        raise UnknownModelError(
            f"{reference.repo} is gated. Accept its terms on huggingface.co and set HF_TOKEN."
        ) from None
    except RepositoryNotFoundError:
        raise UnknownModelError(
            f"Hugging Face has no repository {reference.repo}. "
            "Check the name, or set HF_TOKEN if it is private."
        ) from None
    except Exception as error:  # the hub passes on its HTTP library's errors, with no common base
        cause = str(error).strip().partition("\n")[0]
        raise DemurError(
            f"Could not download {reference} ({cause}). Check the name and the connection, "
            "then try again; or give the path of a GGUF file."
        ) from error
