"""`budget_exceeded` and `unknown_model_pricing`: the hard limits that a user sets."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec import structs

from demur.config import Limits, Price
from demur.guards.verdict import Verdict
from demur.units import format_duration, format_energy

_SAID: dict[str, Callable[[float], str]] = {
    "tokens": lambda amount: f"{amount:,.0f} tokens",
    "time": format_duration,
    "watt_hours": format_energy,
    "money": lambda amount: f"{amount:.4g} in money",
}


class Spend(NamedTuple):
    """Field for field, what `Limits` limits."""

    tokens: float = 0
    time: float = 0.0
    watt_hours: float = 0.0
    money: float = 0.0

    def plus(self, other: "Spend", times: float = 1) -> "Spend":
        return Spend(*(a + b * times for a, b in zip(self, other, strict=True)))


class Purse(NamedTuple):
    scope: str  # "this run", "today"
    limits: Limits
    spent: Spend


def money(price: Price | None, read_tokens: float, written_tokens: float) -> float:
    return (price.input * read_tokens + price.output * written_tokens) / 1e6 if price else 0.0


def unknown_pricing(purses: Iterable[Purse], model: str) -> Verdict | None:
    """For a paid model that has no price."""
    for purse in purses:
        if purse.limits.money is not None:
            return Verdict(
                "stop",
                "unknown_model_pricing",
                f"There is a money limit for {purse.scope}, and no price for {model!r}. "
                f'Add [prices."{model}"] with input and output to the config.',
            )
    return None


def never_measured(model: str) -> Verdict:
    """For an unattended run, whose budget cannot be judged from an assumption."""
    sentence = f"{model!r} has never been measured here. Use it once yourself, with `demur ask`."
    return Verdict("stop", "unknown_model_pricing", sentence)


def over_budget(purses: Iterable[Purse], needed: Spend) -> Verdict | None:
    """Whether a limit is used up, or `needed` would pass it."""
    for scope, limits, spent in purses:
        for (name, limit), used, more in zip(
            structs.asdict(limits).items(), spent, needed, strict=True
        ):
            if limit is not None and (used + more > limit * (1 + 1e-9) or used >= limit > 0):
                say = _SAID[name]
                sentence = f"The limit for {scope} is {say(limit)}, and {say(used)} are spent."
                if used < limit:
                    sentence += f" The next step needs {say(more)}."
                return Verdict("stop", "budget_exceeded", sentence)
    return None


def headroom(purses: Iterable[Purse]) -> Spend:
    """What can still be spent under the tightest of each limit."""
    room = [math.inf] * len(Spend._fields)
    for _, limits, spent in purses:
        for at, (limit, used) in enumerate(zip(structs.astuple(limits), spent, strict=True)):
            if limit is not None:
                room[at] = min(room[at], max(limit - used, 0))
    return Spend(*room)


def tightest(one: Limits, other: Limits) -> Limits:
    pairs = zip(structs.astuple(one), structs.astuple(other), strict=True)
    return Limits(*(min((x for x in pair if x is not None), default=None) for pair in pairs))
