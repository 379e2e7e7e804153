"""A mapping that cannot grow without bound."""

from collections import OrderedDict
from typing import TypeVar

_Value = TypeVar("_Value")


class Recent(OrderedDict[str, _Value]):
    """Holds the entries that were set most recently."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def __setitem__(self, key: str, value: _Value) -> None:
        super().__setitem__(key, value)
        self.move_to_end(key)
        if len(self) > self._limit:
            self.popitem(last=False)
