"""What goes to and from the guard API."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from demur.chat import Message
from demur.chat_json import read_message
from demur.config import Limits, Natural
from demur.daemon.callers import MAX_NAME_CHARS, Caller
from demur.guards.verdict import Reason, Verdict

_Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARS)]
Kind = Literal["allow", "nudge", "ask", "stop"]


class Addressed(Struct, kw_only=True, forbid_unknown_fields=True):
    run: _Name | None = None
    session: _Name | None = None
    thread: Annotated[str, Meta(max_length=MAX_NAME_CHARS)] = ""
    cwd: Annotated[str, Meta(pattern="^/")] | None = None

    def __post_init__(self) -> None:
        if not (self.run or self.session):
            raise ValueError("`run` or `session` is needed")

    def on(self, caller: Caller) -> Caller:
        return caller._replace(run=self.run, session=self.session, folder=self.cwd)


class Start(Addressed, kw_only=True):
    task: str = ""
    previous: str | None = None
    limits: Limits = Limits()
    unattended: bool = False  # nobody is there, so nothing is assumed


class Check(Addressed, kw_only=True):
    # "wait" for the answer; "return" at once with the question open; "caller" asks its own user.
    on_ask: Literal["wait", "return", "caller"] = "wait"
    wait_s: Annotated[float, Meta(ge=0)] = float("inf")


class ModelCall(Check, kw_only=True):
    model: _Name
    input_tokens: Natural
    max_output_tokens: Natural
    prompt: str | list[Any] | None = None

    def messages(self) -> list[Message] | None:
        if isinstance(self.prompt, str):
            return [Message("user", self.prompt)]
        return list(map(read_message, self.prompt)) if self.prompt else None


class ModelReport(Addressed, kw_only=True):
    ticket: str
    input_tokens: Natural
    output_tokens: Natural
    text: str = ""


class Action(Check, kw_only=True):
    tool: _Name
    arguments: Any = {}
    description: str = ""
    id: _Name | None = None  # the caller's own, to serve as the ticket


class ActionReport(Addressed, kw_only=True):
    ticket: str
    output: str = ""
    failure: Literal["permanent", "transient", "unknown"] | None = None
    succeeded: bool = False
    side_effect: bool = False
    progress: bool = False


class Finish(Addressed, kw_only=True):
    ending: Literal["done", "goal_met", "no_action_needed"] = "done"


class Decision(Struct, frozen=True):
    run: str
    verdict: Kind
    reason: Reason | None = None
    sentence: str = ""
    action: str = ""
    ticket: str | None = None  # to be given back in the report
    question: str | None = None  # the id of one that was left open
    card: str | None = None

    @classmethod
    def of(cls, run: str, verdict: Verdict, kind: Kind | None = None, **more: str) -> "Decision":
        return cls(
            run, kind or verdict.kind, verdict.reason, verdict.sentence, verdict.action, **more
        )
