"""The JSON that a model writes as a call's arguments. Later code may walk it by recursion."""

import json
from collections.abc import Callable
from typing import Any

import msgspec

# Less than a request's body may have, since a call comes back inside the next one.
MAX_DEPTH = 64


class TooDeepError(ValueError):
    def __init__(self) -> None:
        super().__init__(f"JSON is nested more than {MAX_DEPTH} levels deep")


def decode(text: str) -> Any:
    """Raises `ValueError`."""
    try:
        return _bounded(msgspec.json.decode, text)
    except msgspec.DecodeError as error:
        raise ValueError(error) from None


def decode_leniently(text: str) -> Any:
    """As the most forgiving agent would, raw line breaks and all. Raises `ValueError`."""
    return _bounded(json.JSONDecoder(strict=False).decode, text)


def as_object(text: str) -> dict[str, Any] | None:
    try:
        value = decode(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def as_text(arguments: object) -> str:
    """Clients and servers send either the JSON text or the object itself."""
    return arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()


def check_depth(value: object) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if not (nested := [each for each in level if isinstance(each, dict | list)]):
            return
        level = [v for each in nested for v in (each.values() if isinstance(each, dict) else each)]
    raise TooDeepError


def _bounded(parse: Callable[[str], Any], text: str) -> Any:
    try:
        value = parse(text)
    except RecursionError:
        raise TooDeepError from None
    check_depth(value)
    return value
