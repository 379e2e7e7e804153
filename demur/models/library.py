"""From a model's name to its file on this machine. Nothing here uses the network."""

import difflib
from pathlib import Path

from msgspec import Struct

from demur.config import ModelSettings, Settings
from demur.errors import BadModelError, ConfigError, UnknownModelError
from demur.models.catalogue import CATALOGUE, TINY
from demur.models.reference import Reference, by_quant
from demur.paths import Paths, expand_home


class ModelFile(Struct, frozen=True):
    """A GGUF file as it is now, and how to run it. Equal values can share one worker."""

    path: str
    stamp: str  # changes whenever the file does
    context: int | None = None
    gpu_layers: int | None = None
    threads: int | None = None
    gpus: tuple[str, ...] = ()


class Server(Struct, frozen=True):
    """An outside server, and the command that starts it if demur is to."""

    name: str  # the server's own for the model
    url: str
    command: tuple[str, ...] = ()
    api_key: str | None = None
    context: int | None = None
    gpus: tuple[str, ...] = ()  # the cards to meter


class Model(Struct, frozen=True):
    name: str
    source: ModelFile | Server


class NotDownloadedError(UnknownModelError):
    def __init__(self, name: str, reference: Reference) -> None:
        super().__init__(f"The model {name!r} is not downloaded. Run: demur pull {name}")
        self.name, self.reference = name, reference


class Library:
    def __init__(self, settings: Settings, paths: Paths) -> None:
        self._settings = settings
        self._paths = paths

    def default_name(self) -> str | None:
        """The one set, else the first configured, else the best downloaded. Never `tiny`."""
        downloaded = (n for n in CATALOGUE if n != TINY and self._path_if_present(n))
        return self._settings.default_model or next(iter(self._settings.models or downloaded), None)

    def names(self) -> list[str]:
        """Every model that can be used without a download."""
        known = dict.fromkeys((*self._settings.models, *CATALOGUE))
        named = {name: path for name in known if (path := self._path_if_present(name))}
        pulled = (
            str(Reference(f"{folder.parent.name}/{folder.name}", quant))
            for folder in sorted(self._paths.models.glob("*/*"))
            for quant, path in _downloaded(folder).items()
            if path not in named.values()
        )
        outside = (name for name, m in self._settings.models.items() if m.url or m.command)
        return [*outside, *named, *pulled]

    def find(self, name: str | None) -> Model:
        if not name or (name == "default" and name not in self._settings.models):
            name = self.default_name()
        if name is None:
            raise UnknownModelError(
                "No model was named and there is no default. "
                f"Run `demur pull`, or set default_model in {self._paths.config}."
            )
        settings = self._model_settings(name)
        if settings.url or settings.command:
            url = (settings.url or "http://127.0.0.1:{port}/v1").rstrip("/")
            upstream, command = settings.upstream_name or name, settings.command or ()
            server = Server(
                upstream, url, command, settings.api_key, settings.context, settings.gpus
            )
            return Model(name, server)
        path = self._path(name, settings)
        try:
            found = path.stat()
            str(path).encode()  # as it must be on its way to the daemon and the worker
        except UnicodeEncodeError:
            raise BadModelError(
                f"The path {path} cannot be read as UTF-8. Rename it, or use a UTF-8 locale."
            ) from None
        except (OSError, ValueError) as error:
            raise UnknownModelError(
                f"The model {name!r} cannot be opened ({error}). Check its path."
            ) from None
        if not path.is_file():
            raise BadModelError(f"{path} is not a file. Give the path of a GGUF file.")
        stamp = f"{found.st_size}-{found.st_ino}-{found.st_mtime_ns}-{found.st_ctime_ns}"
        file = ModelFile(
            str(path), stamp, settings.context, settings.gpu_layers, settings.threads, settings.gpus
        )
        return Model(name, file)

    def is_path(self, name: str) -> bool:
        written_so = name.startswith(("/", "~", "./", "../")) or name.lower().endswith(".gguf")
        return written_so and name not in self._settings.models

    def _model_settings(self, name: str) -> ModelSettings:
        if name in self._settings.models:
            return self._settings.models[name]
        if name in CATALOGUE:
            return ModelSettings(hf=CATALOGUE[name].source)
        if Reference.parse(name):
            return ModelSettings(hf=name)
        if self.is_path(name):
            return ModelSettings(path=name)
        known = [*self._settings.models, *CATALOGUE]
        close = difflib.get_close_matches(name[:100].lower(), known, 1)
        raise UnknownModelError(
            f"There is no model named {name[:100]!r}. "
            + (f"Did you mean {close[0]!r}? " if close else "")
            + f"Use one of {', '.join(known)}, the path of a GGUF file, or owner/repo:quant."
        )

    def _path(self, name: str, settings: ModelSettings) -> Path:
        if settings.path:
            try:
                return self._paths.config_dir / expand_home(settings.path)
            except ConfigError as error:
                raise UnknownModelError(str(error)) from None
        if (reference := Reference.parse(settings.hf or "")) is None:
            raise BadModelError(f'hf in [models.{name}] must look like "owner/repo:Q4_K_M".')
        if path := _downloaded(self._paths.models / reference.repo).get(reference.quant):
            return path
        raise NotDownloadedError(name, reference)

    def _path_if_present(self, name: str) -> Path | None:
        try:
            path = self._path(name, self._model_settings(name))
        except (UnknownModelError, BadModelError):
            return None
        return path if path.is_file() else None


def _downloaded(folder: Path) -> dict[str, Path]:
    found = (*folder.glob("*.gguf"), *folder.glob("[!.]*/*.gguf"))
    return {quant: Path(files[0]) for quant, files in by_quant(map(str, found)).items()}
