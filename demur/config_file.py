"""Reads `config.toml`, and says of each mistake where it is and how to mend it."""

import difflib
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import msgspec
from msgspec import Struct

from demur.config import TABLES, Bytes, ModelSettings, Price, Rule, Seconds, Settings, TaskSettings
from demur.errors import ConfigError
from demur.units import parse_duration, parse_size

_Table = TypeVar("_Table", bound=Struct)


def load_settings(path: Path) -> Settings:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return read_table(tomllib.loads(text), Settings, "")
    except FileNotFoundError:
        if path.is_symlink():  # the defaults would lift the user's limits without a word
            raise ConfigError(f"{path} is a link to {path.readlink()}, which is gone.") from None
        return Settings()
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(
            f"{path} is not valid TOML: {error}.{_odd_character(text, str(error))} "
            'Lines look like idle_ttl = "5m", with text in straight quotes.'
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
        table = msgspec.convert(read, kind, strict=False, dec_hook=quantity)
    except msgspec.ValidationError as error:
        fault, _, key = str(error).partition(" - at `$.")
        key = key.rstrip("`")
        hint = _hint(fault, values.get(key))
        raise ValueError(f"{key or 'a fault'}{place}: {fault}{hint}") from None
    if isinstance(table, Rule) and not re.match("/|~/|~$", table.folder or "/"):
        raise ValueError(f"folder{place}: {table.folder!r} matches no run. Start it with ~/ or /")
    return table


def _odd_character(text: str, error: str) -> str:
    """Text pasted from a page has quotes and spaces that look right and are not."""
    if found := re.search(r"line (\d+), column (\d+)", error):
        character = text.split("\n")[int(found[1]) - 1][int(found[2]) - 1 :][:1]
        if not character.isascii():
            return f" The character there is a {unicodedata.name(character, 'control').lower()}."
    return ""


def _hint(fault: str, value: object) -> str:
    """msgspec's words for the commonest faults do not say what to write."""
    if fault.startswith("Expected `array"):
        return '. Write a list, with each item in quotes of its own: ["one", "two"]'
    if fault.startswith("Expected `bool`"):
        return ". Write true or false"
    if fault.startswith(("Expected `int", "Expected `float")) and isinstance(value, str):
        return ". Write a plain number, such as 32768 or 0.31"
    return ""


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
