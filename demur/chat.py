"""The vocabulary that every part shares: requests, messages, actions and reply events."""

import os
from typing import Any, Literal

from msgspec import Struct

Role = Literal["system", "user", "assistant", "tool"]
Intent = Literal["action", "question", "chat"]
Risk = Literal["low", "medium", "high"]
Size = Literal["routine", "moderate", "complex"]
Finish = Literal["stop", "length", "tool_calls"]


class Tool(Struct, frozen=True):
    name: str
    description: str = ""
    parameters: dict[str, Any] = {}  # a JSON Schema


class ToolCall(Struct, frozen=True, tag=True):
    id: str
    name: str
    arguments: str  # JSON text as it was written, so not always valid

    @classmethod
    def new(cls, name: str, arguments: str) -> "ToolCall":
        """With an id of its own, by which the request that brings its result finds its run."""
        return cls(f"call_{os.urandom(12).hex()}", name, arguments)


class Message(Struct, frozen=True):
    role: Role
    content: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    images: tuple[str, ...] = ()  # URLs, `data:` ones included; only an outside server takes them


class Sampling(Struct, frozen=True):
    """How the next token is drawn. `None` leaves the choice to the model's file."""

    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repeat_penalty: float = 1.0
    logit_bias: dict[int, float] = {}
    seed: int | None = None


class Options(Struct, frozen=True):
    """Everything about a request but its history: what form the reply may take."""

    tools: tuple[Tool, ...] = ()
    tool_choice: Literal["auto", "none", "required"] = "auto"
    forced_tool: str | None = None  # with "required": the one tool that may be called
    parallel_calls: bool = True
    response_schema: dict[str, Any] | None = None
    thinking: bool | None = None  # None: the template's own default
    thinking_budget: int | None = None  # in tokens
    max_tokens: int | None = None
    stop: tuple[str, ...] = ()
    sampling: Sampling = Sampling()


class Request(Struct, frozen=True):
    """One call to a model, whichever dialect it came in."""

    model: str | None
    messages: tuple[Message, ...]
    options: Options = Options()


class Text(Struct, frozen=True, tag=True):
    text: str


class Reasoning(Struct, frozen=True, tag=True):
    text: str


# A tool call is one event, sent whole: it has to be judged before any of it is delivered.
ReplyEvent = Text | Reasoning | ToolCall


class Scores(Struct, frozen=True):
    """What the classifier makes of a person's message."""

    intent: Intent
    p_action: float
    risk: Risk
    size: Size
    abstained: bool = False  # it could not read the text, so the rest is only a prior
    problem_report: bool = False  # it describes a fault, which permits fixing it


ActionKind = Literal[
    "read",  # look, list, search
    "wait",  # sleep, or poll something that is running
    "test",  # tests, linters, type checks
    "edit",  # create, change or move files
    "run",  # any other local program or change
    "install",
    "fetch",  # a network read
    "delete",
    "kill",
    "send",  # push, publish, deploy, mail, pay: changes something beyond this machine
    "unparsed",
]


class Edit(Struct, frozen=True):
    """A change to one file, as far as the call itself shows it."""

    path: str
    before: str | None  # None: the call replaces the whole file and does not say what was there
    after: str


class Action(Struct, frozen=True):
    """What a tool call or shell line would do. A chain is named after its riskiest part."""

    kind: ActionKind
    risk: Risk
    verb: str  # "git push", "rm", or the tool's name
    why: str  # one line for a person
    targets: tuple[str, ...] = ()
    edits: tuple[Edit, ...] = ()  # of the whole chain
    parts: "tuple[Action, ...]" = ()  # a chain's single commands, in order; else empty
    guessed: bool = False  # the program is not known, and is judged by its name alone
