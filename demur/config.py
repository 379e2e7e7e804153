"""The settings in `config.toml`. The file is optional, and so is each line of it."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from demur.errors import ConfigError
from demur.units import parse_duration, parse_size


class Seconds(float):
    """A duration, written as `90`, `"90s"` or `"1h30m"`."""


class Bytes(int):
    """A size, written as `"500 MB"` or `"8 GiB"`."""


def about(description: str) -> Meta:
    return Meta(description=description)


Positive = Annotated[int, Meta(gt=0, lt=2**31)]
Natural = Annotated[int, Meta(ge=0, lt=2**31)]


class BudgetSettings(Struct, frozen=True):
    free_under: Annotated[Seconds, about("Never ask about less engine time")] = Seconds(120)
    ask_over: Annotated[Seconds, about("Always ask about more")] = Seconds(300)
    answer_within: Annotated[Seconds, about("How long a question waits")] = Seconds(600)


class CacheSettings(Struct, frozen=True):
    enabled: Annotated[bool, about("Keep prompts on disk. Off also deletes those kept")] = True
    max_size: Annotated[Bytes, about("The least recently used go first")] = Bytes(8 * 10**9)
    max_age: Annotated[Seconds, about("Counted from the last use")] = Seconds(7 * 86400)


class ModelSettings(Struct, frozen=True):
    path: Annotated[str | None, about("A GGUF file. A relative path starts at the config")] = None
    hf: Annotated[str | None, about("`owner/repo:quant` on Hugging Face")] = None
    url: Annotated[str | None, about("An outside server. Reserved: not served yet")] = None
    command: Annotated[tuple[str, ...] | None, about("Starts one. Reserved likewise")] = None
    context: Annotated[Positive | None, about("In tokens. Unset: what fits")] = None
    gpu_layers: Annotated[Natural | None, about("Unset: what fits")] = None
    threads: Annotated[Positive | None, about("Unset: one for each physical core")] = None


class Settings(Struct, frozen=True):
    default_model: Annotated[str | None, about("For a request that names no model")] = None
    idle_ttl: Annotated[Seconds, about("Unload this long after the last work")] = Seconds(300)
    heartbeat: Annotated[Seconds, about("Time between heartbeats. 0: none")] = Seconds(30)
    port: Annotated[
        Annotated[int, Meta(ge=0, le=65535)] | Literal[False],
        about("The loopback port, or `false`. Reserved: no port is opened yet"),
    ] = 7734
    budget: BudgetSettings = BudgetSettings()
    cache: CacheSettings = CacheSettings()
    models: dict[str, ModelSettings] = {}


TABLES: dict[str, type[Struct]] = {
    "": Settings,
    "budget": BudgetSettings,
    "cache": CacheSettings,
    "models.NAME": ModelSettings,
}
_Table = TypeVar("_Table", bound=Struct)


def load_settings(path: Path) -> Settings:
    try:
        return _settings(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        return Settings()
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(
            f'{path} is not valid TOML: {error}. Lines look like idle_ttl = "5m", '
            "with text in straight quotes."
        ) from None
    except (OSError, ValueError) as error:
        raise ConfigError(f"{path}: {error}.") from None


def _settings(document: dict[str, Any]) -> Settings:
    for name, kind in TABLES.items():
        if name in document:
            document[name] = _table(document[name], kind, name)
    models = document.get("models")
    for name, table in models.items() if isinstance(models, dict) else ():
        model = document["models"][name] = _table(table, ModelSettings, f"models.{name}")
        if sum(map(bool, (model.path, model.hf, model.url or model.command))) != 1:
            raise ValueError(f'[models.{name}] needs one source, such as path = "~/some.gguf"')
    return _table(document, Settings, "")


def _table(values: object, kind: type[_Table], name: str) -> _Table:
    if not isinstance(values, dict):
        raise ValueError(f"{name} is a table. Start it with a line such as {_heading(kind)}")
    place = f" in [{name}]" if name else ""
    for key in values:
        if key not in kind.__struct_fields__:
            raise ValueError(f"unknown setting {key!r}{place}. {_cure(key, values[key], kind)}")
    try:
        return msgspec.convert(values, kind, dec_hook=_quantity)
    except msgspec.ValidationError as error:
        fault, _, key = str(error).rpartition(" - at `$.")
        raise ValueError(f"{key.rstrip('`')}{place}: {fault}") from None


def _cure(key: str, value: object, kind: type[Struct]) -> str:
    for other in TABLES.values():
        if key in other.__struct_fields__:
            return f"It belongs {_heading(other, 'under ') or 'at the top, above every [table]'}"
    if close := difflib.get_close_matches(key.lower(), kind.__struct_fields__, 1):
        return f"The nearest is {close[0]!r}"
    if kind is ModelSettings and isinstance(value, dict):
        return 'A name with a dot needs quotes: [models."qwen3.5"]'
    return f"The settings here are {', '.join(kind.__struct_fields__)}"


def _heading(kind: type[Struct], lead: str = "") -> str:
    return next((f"{lead}[{name}]" for name in TABLES if name and TABLES[name] is kind), "")


def _quantity(kind: type, value: object) -> object:
    return Seconds(parse_duration(value)) if kind is Seconds else Bytes(parse_size(value))
