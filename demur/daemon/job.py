"""One request on its way through the pipeline, and what its client is told."""

import asyncio
import time
from dataclasses import dataclass, field

from msgspec import Struct

from demur.chat import Finish, Message, Reasoning, ReplyEvent, Request, Scores, Text, ToolCall
from demur.daemon.questions import Answer, Question
from demur.daemon.runs import Caller, Heard, Run
from demur.engine.protocol import Draft, Progress
from demur.errors import DemurError
from demur.forecast.forecaster import Forecaster
from demur.forecast.measures import Draw, Span
from demur.forecast.quote import Cost, Quote
from demur.guards.verdict import Reason
from demur.models.library import Model


class Accepted(Struct, frozen=True):
    """The request is valid and has been quoted. Always the first update, unless an error is."""

    run: str
    model: str
    quote: Quote
    notice: str | None


class Answered(Struct, frozen=True):
    answer: Answer


class Outcome(Struct, frozen=True):
    """Always the last update, unless an error is."""

    reply: Message  # the text includes the card
    finish: Finish
    stop_reason: Reason | None
    card: str | None
    scores: Scores
    quote: Quote
    cost: Cost


Update = Accepted | Quote | Question | Answered | Progress | ReplyEvent | Outcome | DemurError
Updates = asyncio.Queue[Update]


@dataclass(eq=False)
class Job:
    request: Request
    caller: Caller
    heard: Heard
    run: Run
    model: Model
    profile: str  # the model's file and the device: what timings are comparable within
    forecaster: Forecaster
    draft: Draft
    context: int
    quote: Quote  # the first one, which the real cost is held against
    fingerprint: str
    updates: Updates
    started_at: float = field(default_factory=time.time)
    progress: Progress | None = None
    events: list[ReplyEvent] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    draws: list[Draw] = field(default_factory=list)

    @property
    def agent(self) -> bool:
        return bool(self.request.options.tools) or self.run.requests > 1

    def tell(self, update: Update) -> None:
        self.updates.put_nowait(update)

    def reply(self) -> Message:
        return Message(
            "assistant",
            "".join(event.text for event in self.events if isinstance(event, Text)),
            "".join(event.text for event in self.events if isinstance(event, Reasoning)),
            tuple(event for event in self.events if isinstance(event, ToolCall)),
        )

    def draw(self) -> Draw | None:
        if not self.draws:
            return None
        measured = all(draw.source == "measured" for draw in self.draws)
        return Draw(
            sum(draw.seconds for draw in self.draws),
            sum(draw.energy_j for draw in self.draws),
            "measured" if measured else "assumed",
        )

    def cost(self) -> Cost:
        draw = self.draw()
        return Cost(
            seconds=draw.seconds if draw else 0.0,
            watt_hours=draw.energy_j / 3600 if draw else None,
            power_source=draw.source if draw else None,
            prompt_tokens=self.draft.prompt.length,
            cached_tokens=self.draft.cached_tokens or 0,
            reply_tokens=len(self.draft.tokens),
        )
