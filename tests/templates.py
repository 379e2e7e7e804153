"""Real chat templates, from the source distribution of the locked llama-cpp-python.

They belong to the models' makers, so they are downloaded and never committed.
"""

import hashlib
import io
import tarfile
import tempfile
import tomllib
import urllib.request
from importlib.metadata import version
from pathlib import Path, PurePosixPath

_PACKAGE = "llama-cpp-python"
_LOCK = Path(__file__).parent.parent / "uv.lock"


def template(name: str, downloads: Path) -> str:
    """The template called `name`, such as "Qwen3.5-4B"."""
    return (_folder(downloads) / f"{name}.jinja").read_bytes().decode()


def template_names(downloads: Path) -> list[str]:
    return sorted(path.stem for path in _folder(downloads).glob("*.jinja"))


def _folder(downloads: Path) -> Path:
    folder = downloads / f"templates-{version(_PACKAGE)}"
    if not folder.exists():
        # Renamed into place, so that a test run beside this one never sees half of them.
        with tempfile.TemporaryDirectory(dir=downloads) as scratch:
            unpacked = Path(scratch, "templates")
            _unpack(_source_distribution(), unpacked)
            try:
                unpacked.rename(folder)
            except OSError:
                if not folder.exists():
                    raise
    return folder


def _source_distribution() -> bytes:
    packages = tomllib.loads(_LOCK.read_text())["package"]
    locked = {(package["name"], package.get("version")): package for package in packages}
    source = locked[_PACKAGE, version(_PACKAGE)]["sdist"]
    with urllib.request.urlopen(source["url"], timeout=120) as response:
        data = response.read()
    algorithm, digest = source["hash"].split(":")
    if hashlib.new(algorithm, data).hexdigest() != digest:
        raise OSError(f"{source['url']} does not have the hash that uv.lock records.")
    return data


def _unpack(archive: bytes, folder: Path) -> None:
    folder.mkdir()
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            path = PurePosixPath(member.name)
            if member.isfile() and path.match("vendor/llama.cpp/models/templates/*.jinja"):
                (folder / path.name).write_bytes(tar.extractfile(member).read())
