"""Reads `config.toml`, and says of each mistake where it is and how to mend it."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import msgspec
from msgspec import Struct

from demur.config import TABLES, Bytes, ModelSettings, Price, Seconds, Settings, TaskSettings
from demur.errors import ConfigError
from demur.units import parse_duration, parse_size

_Table = TypeVar("_Table", bound=Struct)


def load_settings(path: Path) -> Settings:
    try:
        return read_table(tomllib.loads(path.read_text(encoding="utf-8-sig")), Settings, "")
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


def quantity(kind: type, value: object) -> object:
    """msgspec's hook for the types that are written with a unit."""
    return Seconds(parse_duration(value)) if kind is Seconds else Bytes(parse_size(value))


def read_table(values: object, kind: type[_Table], name: str) -> _Table:
    if not isinstance(values, dict):
        raise ValueError(f"{name} is a table. Start it with a line such as {_heading(kind)}")
    place = f" in [{name}]" if name else ""
    types = {field.name: field.type for field in msgspec.structs.fields(kind)}
    read = {}
    for key, value in values.items():
        if key not in types:
            raise ValueError(f"unknown setting {key!r}{place}. {_cure(key, value, kind)}")
        read[key] = _inner(value, types[key], f"{name}.{key}".lstrip("."))
    try:
        return msgspec.convert(read, kind, strict=False, dec_hook=quantity)
    except msgspec.ValidationError as error:
        fault, _, key = str(error).partition(" - at `$.")
        raise ValueError(f"{key.rstrip('`') or 'a fault'}{place}: {fault}") from None


def _inner(value: object, kind: Any, name: str) -> object:
    """The tables inside a value are read one by one, so that a fault is given with its own name."""
    if isinstance(kind, type) and issubclass(kind, Struct):
        return read_table(value, kind, name)
    if get_origin(kind) is dict and isinstance(value, dict):
        return {
            key: read_table(item, get_args(kind)[1], f"{name}.{key}") for key, item in value.items()
        }
    if get_origin(kind) is tuple:
        if not isinstance(value, list):
            raise ValueError(f"{name} is a list of tables. Start each with the line [[{name}]]")
        if get_origin(inner := get_args(kind)[0]) is not dict:
            return [read_table(item, inner, f"[{name}]") for item in value]
    return value


def _cure(key: str, value: object, kind: type[Struct]) -> str:
    for other in TABLES.values():
        if key in other.__struct_fields__ and (other is Settings or kind is not TaskSettings):
            heading = _heading(other)
            return (
                f"It belongs {f'under {heading}' if heading else 'at the top, above every [table]'}"
            )
    if close := difflib.get_close_matches(key.lower(), kind.__struct_fields__, 1):
        return f"The nearest is {close[0]!r}"
    if kind in (ModelSettings, Price) and isinstance(value, dict):
        return 'A name with a dot needs quotes: [models."qwen3.5"]'
    return f"The settings here are {', '.join(kind.__struct_fields__)}"


def _heading(kind: type[Struct]) -> str:
    return next((f"[{name}]" for name in TABLES if name and TABLES[name] is kind), "")
