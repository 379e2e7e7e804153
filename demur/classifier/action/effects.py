"""The risk scale: each thing that a command can do, and how a chain of them adds up."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from demur.chat import Action, ActionKind, Edit, Risk

SELF = "demur"  # the verb of whatever would answer demur's questions or change its files


class Effect(NamedTuple):
    kind: ActionKind
    risk: Risk
    phrase: str


EFFECTS = {
    "read": Effect("read", "low", "only reads"),
    "wait": Effect("wait", "low", "waits"),
    "test": Effect("test", "low", "runs tests or checks"),
    "edit": Effect("edit", "medium", "changes files"),
    "run": Effect("run", "medium", "runs on this machine, and may change things"),
    "install": Effect("install", "medium", "changes what is installed"),
    "fetch": Effect("fetch", "medium", "reads from the network"),
    "tidy": Effect("delete", "medium", "deletes what can be made again"),
    "delete": Effect("delete", "high", "deletes for good"),
    "kill": Effect("kill", "high", "stops something that is running"),
    "send": Effect("send", "high", "changes or sends something beyond this machine"),
    "system": Effect("run", "high", "makes a change that is hard to undo"),
    "unparsed": Effect("unparsed", "high", "cannot be read"),
}

RANK: dict[Risk, int] = {"low": 0, "medium": 1, "high": 2}

# Between parts of equal risk, the later kind says more about the chain: `cd x && pytest` is a test.
_KINDS = "read wait test run fetch install edit unparsed kill delete send"
_TELLING = {kind: place for place, kind in enumerate(_KINDS.split())}
_WIDTH = 80


def act(
    effect: str, verb: str, targets: Iterable[str] = (), why: str = "", edits: Iterable[Edit] = ()
) -> Action:
    """An action with this effect. `why` completes a sentence whose subject is the verb."""
    kind, risk, phrase = EFFECTS[effect]
    verb = brief(verb)
    return Action(kind, risk, verb, f"`{verb}` {why or phrase}", tuple(targets), tuple(edits))


def unparsed(verb: str, why: str) -> Action:
    return Action("unparsed", "high", brief(verb), why)


def against_demur(action: Action) -> Action:
    why = f"`{action.verb}` reaches demur's own questions or files"
    kind = "run" if action.risk == "low" else action.kind
    return replace(action, kind=kind, risk="high", verb=SELF, why=why)


def never_low(action: Action, why: str) -> Action:
    if action.risk != "low":
        return action
    kind = "run" if action.kind == "read" else action.kind
    return replace(action, kind=kind, risk="medium", why=f"`{action.verb}` {why}")


def chain(parts: Sequence[Action]) -> Action:
    """One action for several, named after the riskiest."""
    if not parts:
        return Action("read", "low", "", "runs nothing")
    if len(parts) == 1:
        return parts[0]
    worst = max(parts, key=_weight)
    edits = tuple(edit for part in parts for edit in part.edits)
    return replace(worst, edits=edits, parts=tuple(parts))


def parts_of(action: Action) -> tuple[Action, ...]:
    """A chain's single commands, or else the action itself."""
    return action.parts or (action,)


def brief(text: str) -> str:
    """Text from a call, cut down to fit in a line."""
    line = " ".join(text[:_WIDTH].split())
    return line + "..." if len(text) > _WIDTH else line


def _weight(action: Action) -> tuple[int, bool, int, bool]:
    ours = action.verb == SELF and action.risk == "high"
    return RANK[action.risk], ours, _TELLING[action.kind], action.verb != "cd"
