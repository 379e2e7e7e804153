"""Calls and results, reduced to what the guards compare."""

import re
from collections.abc import Sequence

from msgspec import Struct

from demur.arguments import decode_leniently
from demur.chat import Action, ActionKind, Message, Risk, Tool, ToolCall
from demur.classifier.action import Workspace, classify_call, parts_of
from demur.display import preview
from demur.fingerprint import Fingerprinter
from demur.guards import failures
from demur.guards.failures import Failure
from demur.guards.masking import receipt, steady
from demur.guards.sketch import Sketcher

# Arguments in which a model explains itself. Like its thoughts, they are no part of the call.
_REMARKS = ("explanation", "justification", "thought", "reasoning", "idempotency_key", "nonce")
_SHELL_REMARKS = (*_REMARKS, "description", "timeout", "timeout_ms", "yield_time_ms")
_POLLS = re.compile(r"(?i)(?<!git )status|poll|progress|health|watch|output|\b(?:tail|ps|logs)\b")
_POLL_CHARS = 200
_SILENT = ("cd", "echo", "printf", "true", "export", "set", "git add", "chmod")
_EMPTY = ("[]", "{}", "()", "null", "None")
_CONFIRMS = re.compile(
    r"(?i)\b(?:ok|sent|success\w*|created|queued|accepted|delivered|posted|paid|done|\w*id)\b"
)
_SUBSTANTIAL_CHARS = 300
_RESPACED_CHARS = 16_000  # up to here, other spacing alone does not make an output new


class Result(Struct, frozen=True):
    """What came of a call."""

    call_id: str
    output: str = ""
    failure: Failure | None = None  # declared by the caller; None: infer it from the output
    succeeded: bool = False  # declared too: no failure is inferred
    side_effect: bool = False  # it failed after changing something
    progress: bool = False  # the user's own signal


class Call(Struct, frozen=True):
    """A call as it is remembered."""

    key: str  # the same for the same tool and arguments
    tool: str  # the same for the same tool or, in a shell, the same program
    places: str  # the same for the same verb and targets
    words: int  # a sketch of the arguments
    name: str  # a preview of the verb
    kind: ActionKind
    risk: Risk
    waits: bool  # it pauses first
    polls: bool  # it asks how something is getting on
    looks: bool  # it can show the model something, and not only change things


class Proposal(Struct, frozen=True):
    """A call in full, kept only until its result is in."""

    id: str
    text: str  # for a person
    action: Action
    call: Call


class Outcome(Struct, frozen=True):
    """A call and its result, as they are remembered."""

    call: Call
    key: str  # the same for the same output
    words: int
    cause: str  # the same for the same exception, where a traceback is all there is
    blank: bool
    empty: bool  # a list with nothing in it, as an idle queue gives
    substantial: bool
    confirmed: bool  # a short answer which says that the thing was done
    failure: Failure | None
    declared: bool  # the failure is the caller's word, not an inference
    under_way: bool
    failed_checks: int | None
    passed_checks: int
    in_doubt: bool  # it failed, but may have taken effect
    progress: bool


class Reader:
    def __init__(self, fingerprint: Fingerprinter) -> None:
        self.fingerprint = fingerprint
        self.sketch = Sketcher(fingerprint)

    def proposals(
        self, reply: Message, tools: Sequence[Tool], workspace: Workspace
    ) -> list[Proposal]:
        proposals = []
        for call in reply.tool_calls:
            description = next((tool.description for tool in tools if tool.name == call.name), "")
            action = classify_call(call.name, call.arguments, description, workspace)
            proposals.append(self._proposal(call, action))
            workspace = workspace.after(action)  # one reply may make a file and delete it
        return proposals

    def outcome(self, proposal: Proposal, result: Result) -> Outcome:
        call, output = proposal.call, encodable(result.output)
        failure = result.failure
        if failure is None and result.side_effect:
            failure = "unknown"
        elif failure is None and not result.succeeded:
            failure = failures.infer(output, proposal.action)
        text = steady(output)
        if call.risk == "high":
            text = receipt(text)
        body = failures.body(text)
        cut_off = failure is not None and call.risk == "high" and failures.was_cut_off(output)
        return Outcome(
            call=call,
            key=self.fingerprint(text.split() if len(text) <= _RESPACED_CHARS else text),
            words=self.sketch.words(body) if failure else 0,
            cause=self.fingerprint((body.startswith("Traceback") and failures.cause(body)) or body),
            blank=not body,
            empty=body in _EMPTY,
            substantial=(substantial := len(body) >= _SUBSTANTIAL_CHARS),
            confirmed=result.succeeded or (not substantial and bool(_CONFIRMS.search(body))),
            failure=failure,
            declared=result.failure is not None,
            under_way=failures.is_under_way(body, polled=call.polls),
            failed_checks=failures.failure_count(body),
            passed_checks=failures.pass_count(body),
            in_doubt=result.side_effect or (cut_off and result.failure != "permanent"),
            progress=result.progress,
        )

    def _proposal(self, call: ToolCall, action: Action) -> Proposal:
        name = encodable(call.name)
        canonical, shown = _arguments(name, encodable(call.arguments))
        verb = encodable(action.verb) or name
        parts = parts_of(action)
        remembered = Call(
            key=self.fingerprint(name, canonical),
            tool=self.fingerprint(name, verb),
            places=self.fingerprint(verb, list(map(encodable, action.targets))),
            words=self.sketch.words(canonical),
            name=preview(verb, 40),
            kind=action.kind,
            risk=action.risk,
            waits=any(part.kind == "wait" for part in parts),
            polls=action.kind != "edit" and bool(_POLLS.search(_subject(name, shown, action))),
            looks=action.kind != "send" and any(map(_looks, parts)),
        )
        return Proposal(call.id, shown, action, remembered)


def encodable(text: str) -> str:
    """Half a surrogate pair, from a string cut in the middle, cannot be hashed."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _looks(part: Action) -> bool:
    return part.kind not in ("edit", "delete", "kill") and part.verb not in _SILENT


def _subject(name: str, shown: str, action: Action) -> str:
    """The words that name what a call does: a tool's name, or a program and its subcommand."""
    if shown.startswith(name):
        return f"{name} {action.verb}"
    return " ".join(word for word in shown[:_POLL_CHARS].split()[:3] if "." not in word)


def _arguments(name: str, text: str) -> tuple[str, str]:
    """The arguments whatever their order and spacing, and the call as a person would write it."""
    try:
        values = decode_leniently(text)
    except ValueError:
        values = None
    if not isinstance(values, dict):
        return text.strip(), f"{name} {text}"
    line = values.get("command") or values.get("cmd")
    remarks = _SHELL_REMARKS if line else _REMARKS
    kept = {key: values[key] for key in sorted(values) if key not in remarks}
    canonical = "\0".join(f"{key}={str(value).strip()}" for key, value in kept.items())
    shown = line if isinstance(line, str) and len(kept) == 1 else f"{name} {text}"
    return encodable(canonical), encodable(shown)
