"""Gets a command the model that it needs: proposes one, asks, downloads."""

from pathlib import Path

from demur.cli.output import note
from demur.cli.terminal import Terminal
from demur.config_file import load_settings
from demur.errors import DamagedModelError, DemurError
from demur.hardware.monitor import visible
from demur.hardware.nvidia import glance
from demur.models.catalogue import CATALOGUE, GIB, Entry, recommend
from demur.models.header import read_header
from demur.models.library import Library, ModelFile, NotDownloadedError
from demur.models.reference import Reference
from demur.paths import Paths
from demur.units import format_size

_LARGE_BYTES = 10**9
_LAPTOP_GIB = 6


def obtain_model(name: str | None, paths: Paths, *, agreed: bool) -> str:
    """The name under which the daemon will find the model. `agreed` allows any download."""
    library = Library(load_settings(paths.config), paths)
    if name and library.is_path(name):
        name = str(Path(name).expanduser().absolute())  # the daemon has another working folder
    if proposed := not name and library.default_name() is None:
        name = (entry := propose()).name
        note(f"No model is set. The best one for this machine is {entry.title} ({name}).")
    try:
        return library.find(name).name
    except NotDownloadedError as missing:
        _download(missing.name, missing.reference, paths, always_ask=proposed, agreed=agreed)
        return missing.name


def set_aside_if_damaged(file: ModelFile, paths: Paths) -> bool:
    """Only a file that demur has downloaded is moved. One of the user's own is an error."""
    try:
        read_header(Path(file.path))
    except DamagedModelError as error:
        if not (shard := Path(str(error.path))).is_relative_to(paths.models):
            raise
        note(f"{shard} is damaged. It is now {shard.rename(f'{shard}.damaged')}")
        return True
    return False


def propose() -> Entry:
    from demur.hardware.cpu import total_ram_bytes

    if (cards := glance()) is None:
        note(f"The GPU is asleep and is left so. It is assumed to have {_LAPTOP_GIB} GiB.")
        return recommend(_LAPTOP_GIB * GIB, total_ram_bytes())
    vram_bytes = sum(card.vram_total_bytes or 0 for card in cards if visible(card))
    return recommend(vram_bytes, total_ram_bytes())


def warn_of_unused_card() -> None:
    """For a job that is about to run on the CPU."""
    if (cards := glance()) == []:
        return
    from demur.engine.build import cuda_build_line, has_gpu_backend

    if not has_gpu_backend():
        name = cards[0].name if cards else "NVIDIA card"
        note(
            f"Your {name} is not used: llama-cpp-python was built for the CPU alone. "
            f"With the CUDA toolkit installed, run this and then `demur unload`:\n"
            f"  {cuda_build_line()}"
        )


def _download(
    name: str, reference: Reference, paths: Paths, *, always_ask: bool, agreed: bool
) -> None:
    from demur.models.download import fetch, plan_download

    if not agreed and (entry := CATALOGUE.get(name)) and entry.source == str(reference):
        # Its size is known, so nothing is sent to the hub before a yes.
        if always_ask or entry.download_bytes > _LARGE_BYTES:
            _confirm(name, entry.download_bytes)
        agreed = True
    download = plan_download(reference)
    if not agreed and download.size_bytes > _LARGE_BYTES:
        _confirm(name, download.size_bytes)
    note(f"Downloading {reference.repo} ({format_size(download.size_bytes)}) to {paths.models}")
    fetch(download, paths.models)


def _confirm(name: str, size_bytes: int) -> None:
    terminal = Terminal.open()
    if not (terminal and terminal.confirm(f"Download {name} ({format_size(size_bytes)})?")):
        raise DemurError(
            f"{name} ({format_size(size_bytes)}) was not downloaded. Fetch it with "
            f"`demur pull {name}`, or try demur out with `--model tiny`."
        )
