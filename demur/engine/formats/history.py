"""Turns any history into one that the template accepts, with nothing left out.

What becomes of a message depends only on those before it, so a longer history starts the same way.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from demur.arguments import as_object
from demur.chat import Message, ToolCall
from demur.engine.formats.habits import Habits
from demur.engine.formats.marks import Shield
from demur.engine.formats.template import Turn
from demur.engine.formats.tool_format import Call

# Where a template has no place for something, it is written into a message between these.
TAGS = tuple(f"<{end}{name}>" for name in ("tool_call", "tool_response") for end in ("", "/"))


def arrange(
    messages: Sequence[Message], habits: Habits, shield: Shield, instructions: str = ""
) -> list[Turn]:
    """The messages' content is already shielded. `instructions` join the system message."""
    turns: list[Turn] = []
    names: dict[str | None, str] = {}  # of the calls so far, by id
    for message in messages:
        if message.role == "system":
            _add_system(turns, message.content, habits)
        elif message.role == "tool":
            _add_result(turns, message, names.get(message.tool_call_id), shield)
        elif message.role == "assistant":
            turns.append(_assistant(message, habits, shield))
            names.update((call.id, call.name) for call in message.tool_calls)
        else:
            turns.append({"role": "user", "content": message.content})
    leads = bool(turns) and turns[0]["role"] == "system"
    if instructions:
        if not leads:
            turns.insert(0, {"role": "system", "content": ""})
        _extend(turns[0], instructions)
        leads = True
    if not any(message.role == "user" for message in messages) and (not turns or habits.needs_user):
        turns.insert(leads, {"role": "user", "content": ""})
    if leads and not habits.takes_system:
        turns[0]["role"], leads = "user", False
        if turns[1:] and turns[1]["role"] == "user":
            _extend(turns[0], _joined(turns.pop(1))["content"], "\n")
    roles = [turn["role"] for turn in turns[leads:]]
    irregular = roles[:1] != ["user"] or any(a == b != "tool" for a, b in pairwise(roles))
    if irregular and not habits.takes_any_order:
        turns[leads:] = _alternating(turns[leads:])
    return [_joined(turn) for turn in turns]


def _add_system(turns: list[Turn], text: str, habits: Habits) -> None:
    if not turns or habits.takes_late_system:
        turns.append({"role": "system", "content": text})
    elif turns[-1]["role"] == "system":
        _extend(turns[-1], text)
    elif turns[-1]["role"] == "assistant":
        turns.append({"role": "user", "content": f"<system>\n{text}\n</system>"})
    else:
        # As a turn of its own it would count as a new question, and wipe the reasoning before it.
        _extend(turns[-1], f"<system>\n{text}\n</system>")


def _add_result(turns: list[Turn], message: Message, name: str | None, shield: Shield) -> None:
    last = turns[-1] if turns else {}
    if last.get("role") == "tool" or "tool_calls" in last:
        turn = {"role": "tool", "content": message.content}
        turn["tool_call_id"] = shield.text(message.tool_call_id or "")
        turns.append(turn | {"name": shield.text(name or "unknown")})
        return
    text = f"<tool_response>\n{message.content}\n</tool_response>"
    if last.get("results"):
        _extend(last, text, "\n")
    else:
        turns.append({"role": "user", "content": text, "results": True})


def _assistant(message: Message, habits: Habits, shield: Shield) -> Turn:
    turn: Turn = {"role": "assistant", "content": message.content}
    if message.reasoning:
        turn["reasoning_content"] = shield.text(message.reasoning)
    calls = [Call(shield.text(c.name), shield.value(_arguments(c))) for c in message.tool_calls]
    if calls and habits.tools.writes_calls:
        turn["tool_calls"] = [
            {"id": shield.text(sent.id), "type": "function", "function": call._asdict()}
            for sent, call in zip(message.tool_calls, calls, strict=True)
        ]
    elif calls:
        from demur.engine.formats.hermes import Hermes

        _extend(turn, "\n".join(map(Hermes().write, calls)), "\n")
    return turn


def _arguments(call: ToolCall) -> dict[str, Any]:
    """Templates need an object. Anything else is kept as text, inside one."""
    values = as_object(call.arguments.strip() or "{}")
    return {"arguments": call.arguments} if values is None else values


def _alternating(turns: list[Turn]) -> list[Turn]:
    merged: list[Turn] = [{"role": "user", "content": ""}]
    for turn in turns:
        last = merged[-1]
        if turn["role"] == last["role"] != "tool" and "tool_calls" not in last:
            _extend(last, _joined(turn).pop("content"))
            if "reasoning_content" in last and "reasoning_content" in turn:
                last.setdefault("more_reasoning", []).append(turn.pop("reasoning_content"))
            last.update(turn)
        else:
            merged.append(turn)
    return merged


def _extend(turn: Turn, text: str, separator: str = "\n\n") -> None:
    """Joined only at the end, since adding to a long string again and again is quadratic."""
    if turn["content"]:
        turn.setdefault("more", []).append(separator + text)
    else:
        turn["content"] = text


def _joined(turn: Turn) -> Turn:
    turn.pop("results", None)
    if "more" in turn:
        turn["content"] += "".join(turn.pop("more"))
    if more := turn.pop("more_reasoning", None):
        turn["reasoning_content"] = "\n\n".join([turn["reasoning_content"], *more])
    return turn
