"""GBNF for the numbers between two bounds, digit by digit."""

import math
from fractions import Fraction

from demur.engine.formats.gbnf import EMPTY, Rules, choice
from demur.engine.formats.schema import Schema, SchemaError

# Enough for any 64-bit integer. A model must not be able to write digits for ever.
_LARGEST = 10**20 - 1
_PLACES = 12
_ANY = '"-"? ("0" | [1-9] [0-9]{0,19})'


def number(rules: Rules, shape: Schema) -> str:
    places = _PLACES if shape["type"] == "number" else 0
    unit = 10**places
    bounds = {key: Fraction(str(shape[key])) * unit for key in _BOUNDS if key in shape}
    if not bounds:
        return _ANY + ' ("." [0-9]{1,17})? ([eE] [-+]? [0-9]{1,2})?' * bool(places)
    # From here on, numbers are whole counts of the last decimal place.
    low, high = -_LARGEST * unit, _LARGEST * unit
    for key, bound in bounds.items():
        low, high = _BOUNDS[key](low, high, bound)
    if low > high:
        raise SchemaError("has a minimum and a maximum with no number of up to 20 digits between")
    options = [_unsigned(rules, max(low, 0), high, places)] if high >= 0 else []
    if low < 0:
        options.append(f'"-" {_unsigned(rules, max(-high, 1), -low, places)}')
    return choice(options)


_BOUNDS = {
    "minimum": lambda low, high, bound: (max(low, math.ceil(bound)), high),
    "exclusiveMinimum": lambda low, high, bound: (max(low, math.floor(bound) + 1), high),
    "maximum": lambda low, high, bound: (low, min(high, math.floor(bound))),
    "exclusiveMaximum": lambda low, high, bound: (low, min(high, math.ceil(bound) - 1)),
}


def _unsigned(rules: Rules, low: int, high: int, places: int) -> str:
    if not places:
        return _whole(rules, low, high)
    top = 10**places - 1
    (first, start), (last, end) = divmod(low, top + 1), divmod(high, top + 1)
    spans = [(first, first, start, top), (first + 1, last - 1, 0, top), (last, last, 0, end)]
    options = []
    for least, most, start_at, end_at in [(first, last, start, end)] if first == last else spans:
        if least <= most:
            digits = _digits(rules, f"{start_at:0{places}}", f"{end_at:0{places}}", fraction=True)
            options.append(f'{_whole(rules, least, most)} ("." {digits}){"" if start_at else "?"}')
    return choice(options)


def _whole(rules: Rules, low: int, high: int) -> str:
    options = []
    for length in range(len(str(low)), len(str(high)) + 1):
        least = max(low, 10 ** (length - 1) if length > 1 else 0)
        options.append(_digits(rules, str(least), str(min(high, 10**length - 1)), fraction=False))
    return rules.add(choice(options))


def _digits(rules: Rules, low: str, high: str, *, fraction: bool) -> str:
    """From `low` to `high`, which are equally long. A fraction may leave off its last zeros."""
    left = len(low) - 1
    zeros, nines = "0" * left, "9" * left

    def rest(least: str, most: str) -> str:
        if not left:
            return EMPTY
        if (least, most) == (zeros, nines):
            return rules.repeat("[0-9]", 0 if fraction else left, left)
        may_end = fraction and least == zeros
        return _digits(rules, least, most, fraction=fraction) + "?" * may_end

    first, last = int(low[0]), int(high[0])
    if first == last:
        return rules.add(f'"{first}" {rest(low[1:], high[1:])}')
    options = []
    if low[1:] != zeros:
        options.append(f'"{first}" {rest(low[1:], nines)}')
        first += 1
    if high[1:] != nines:
        options.append(f'"{last}" {rest(zeros, high[1:])}')
        last -= 1
    if first <= last:
        options.append(f"[{first}-{last}] {rest(zeros, nines)}")
    return rules.add(choice(options))
