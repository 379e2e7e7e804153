"""What a job is expected to cost, what it did cost, and how each is said."""

from msgspec import Struct

from demur.forecast.measures import Source
from demur.units import format_duration, format_duration_range, format_energy


class Range(Struct, frozen=True):
    low: float
    typical: float
    high: float


class Quote(Struct, frozen=True):
    seconds: Range
    prompt_tokens: int
    cached_tokens: int
    reply_tokens: Range
    watts: float
    watt_hours: float
    power_source: Source
    time_source: Source
    device: str

    def sentence(self, subject: str = "This") -> str:
        assumed = [
            name
            for name, source in (("time", self.time_source), ("power", self.power_source))
            if source == "assumed"
        ]
        return (
            f"{subject} will take ~{format_duration(self.seconds.typical)} "
            f"on your {self.device} ({format_duration_range(self.seconds.low, self.seconds.high)}, "
            f"~{self.watts:.0f} W, ~{format_energy(self.watt_hours)}"
            + (f"; {' and '.join(assumed)} assumed)." if assumed else ").")
        )


class Cost(Struct, frozen=True):
    seconds: float  # the engine's: waiting for a person or in the queue is free
    watt_hours: float | None  # None where the engine did nothing
    power_source: Source | None
    prompt_tokens: int
    cached_tokens: int
    reply_tokens: int
    money: float | None = None  # None for a model with no price

    def sentence(self) -> str:
        return (
            f"Took {format_duration(self.seconds)} and {format_energy(self.watt_hours or 0)} "
            f"({self.power_source}): {self.prompt_tokens:,} tokens in"
            + (f" ({self.cached_tokens:,} cached)" if self.cached_tokens else "")
            + f", {self.reply_tokens:,} out."
        )
