"""One request on its way through the pipeline, and what its client is told."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec import Struct

from demur.chat import Finish, Message, Reasoning, ReplyEvent, Request, Scores, Text, ToolCall
from demur.config import Price
from demur.daemon.callers import Caller
from demur.daemon.hearing import Heard
from demur.daemon.notes import note
from demur.daemon.questions import Answer, Question
from demur.daemon.quoting import Offer
from demur.daemon.run import Run
from demur.engine.protocol import Draft, Progress
from demur.errors import DemurError
from demur.forecast.measures import Draw, Source, Span
from demur.forecast.quote import Cost, Quote
from demur.guards.spend import money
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


class Card(Struct, frozen=True):
    """The last text of a reply that was stopped."""

    text: str
    reason: Reason


class Aside(Struct, frozen=True):
    """Text that is of use only while the request waits, so a whole reply leaves it out."""

    text: str


class Notice(Struct, frozen=True):
    """Something that the person should know, and that is no part of the reply."""

    text: str


class Running(Struct, frozen=True):
    """How the job is going. It is told about once a second while the engine works on it."""

    seconds_left: float
    watt_hours: float  # so far
    power_w: float | None
    power_source: Source


class Outcome(Struct, frozen=True):
    """Always the last update, unless an error is."""

    reply: Message  # all that was delivered, the card included
    finish: Finish
    stop_reason: Reason | None
    ending: str | None  # "no_action_needed", where the model said so
    scores: Scores
    quote: Quote
    cost: Cost


Update = (
    Accepted
    | Quote
    | Question
    | Answered
    | Progress
    | Running
    | Notice
    | ReplyEvent
    | Aside
    | Card
    | Outcome
    | DemurError
)


@dataclass(eq=False)
class Job:
    request: Request  # as the model sees it now
    caller: Caller
    heard: Heard
    run: Run
    model: Model
    price: Price | None
    offer: Offer  # for the attempt in hand: a nudge brings another
    quote: Quote  # the first one, which the real cost is held against
    fingerprint: str
    tell: Callable[[Update], None]
    row: int = 0  # in the ledger
    started_at: float = field(default_factory=time.time)
    progress: Progress | None = None
    ending: str | None = None
    earlier: list[Draft] = field(default_factory=list)  # the attempts that were withheld
    written: list[ReplyEvent] = field(default_factory=list)  # by the model, in this attempt
    delivered: list[ReplyEvent] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    draws: list[Draw] = field(default_factory=list)

    @property
    def draft(self) -> Draft:
        return self.offer.draft

    @property
    def agent(self) -> bool:
        return self.run.uses_tools or self.run.requests > 1

    @property
    def has_text(self) -> bool:
        return any(isinstance(event, Text) for event in self.delivered)

    def remark(self, text: str) -> None:
        """Put a line in the stream, if a person would read it there and it spoils nothing."""
        # In the middle of a paused reply, it could land inside the code that is being written.
        mid_text = self.has_text and not self.draft.finish
        # And in a title, a summary or a JSON document, it would be read by a program.
        unread = self.request.options.response_schema is not None or self.run.is_aside(self.request)
        if self.caller.notes and not (mid_text or unread):
            self.tell(Aside(note(text, after_text=self.has_text)))

    def show(self, update: Question | Answered) -> None:
        self.tell(update)
        if isinstance(update, Question):
            how = f"Answer with `demur approve {update.id}` or `demur deny {update.id}`."
            self.remark(f"{update.question} {how}")

    def deliver(self, event: ReplyEvent) -> None:
        self.delivered.append(event)
        self.tell(event)

    def draw(self, *ongoing: Draw) -> Draw | None:
        if not (draws := [*self.draws, *ongoing]):
            return None
        measured = all(draw.source == "measured" for draw in draws)
        return Draw(
            sum(draw.seconds for draw in draws),
            sum(draw.energy_j for draw in draws),
            "measured" if measured else "assumed",
        )

    def cost(self, *ongoing: Draw) -> Cost:
        """The prompt's counts are those of the request as it was sent: clients compact by them."""
        draw, drafts = self.draw(*ongoing), [*self.earlier, self.draft]
        first, written = drafts[0], sum(draft.written_tokens for draft in drafts)
        read = sum(draft.read_tokens for draft in drafts)
        return Cost(
            seconds=draw.seconds if draw else 0.0,
            watt_hours=draw.energy_j / 3600 if draw else None,
            power_source=draw.source if draw else None,
            prompt_tokens=first.prompt_tokens,
            cached_tokens=first.cached_tokens or 0,
            reply_tokens=written,
            money=money(self.price, read, written) if self.price else None,
        )


def message_of(events: list[ReplyEvent]) -> Message:
    return Message(
        "assistant",
        "".join(event.text for event in events if isinstance(event, Text)),
        "".join(event.text for event in events if isinstance(event, Reasoning)),
        tuple(event for event in events if isinstance(event, ToolCall)),
    )
