"""Ask the model, run its calls, and stop as soon as the request is met."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from demur.agent.shell import Ran
from demur.agent.tools import Person, Toolbox
from demur.client import DaemonError
from demur.display import preview

Json = dict[str, Any]

_SYSTEM = """\
You are a careful agent on the user's computer. The working directory is {folder}

First plan: say in a line or two what you will do. Then check, by reading what you would change.
Then act, or call no_action_needed if the request is already met or should not be carried out.
Do what was asked and nothing more. When the request is met, reply with a short account and no
tool call. Say plainly what you could not do."""
_READ_ONLY = "\n\nThis run is read-only. Look, then reply with a plan. You cannot change anything."
_RESUMED = """

An earlier attempt at this request stopped to ask the user, who has now said yes. It had already
done the steps below. Do not repeat them: go on from there.
"""
_IS_IT_MET = "\n\nIs the original request now met? If it is, stop here and give your account."
_COULD_NOT_RUN = (126, 127)  # the shell's exit codes
_DROPPED = "[This result was dropped to make room. Call the tool again if you need it.]"


class EmptyReplyError(Exception):
    """The model said nothing and called nothing, which is no sign that the request is met."""


class Ending(NamedTuple):
    kind: str  # "done", "goal_met", "no_action_needed", "error", or the reason for a stop
    answer: str = ""
    card: str | None = None


class Agent:
    def __init__(
        self,
        task: str,
        folder: Path,
        toolbox: Toolbox,
        person: Person,
        *,
        until: str | None,
        read_only: bool,
        done_before: Sequence[str] = (),
    ) -> None:
        system = _SYSTEM.format(folder=folder) + (_READ_ONLY if read_only else "")
        if done_before:  # not in the user's message, where the guards would take it for an order
            system += _RESUMED + "\n".join(f"- {step}" for step in done_before)
        self._messages: list[Json] = [_said("system", system), _said("user", task)]
        self._toolbox = toolbox
        self._person = person
        self._until = until

    def request(self) -> Json:
        return {"messages": self._messages, "tools": self._toolbox.definitions()}

    def already_met(self) -> bool:
        return (check := self._check()) is not None and check.code == 0

    def work(self, complete: Callable[[Json], Json]) -> Ending:
        """Nothing here counts steps or looks for loops: the daemon's guards end those."""
        while True:
            reply = self._next_reply(complete)
            if reply["stop_reason"]:
                return Ending(reply["stop_reason"], card=reply["card"])
            said = {"reasoning_content": reply["reasoning"], "tool_calls": reply["tool_calls"]}
            self._messages.append(_said("assistant", reply["text"]) | said)
            if reply["tool_calls"]:
                if self._carry_out(reply["tool_calls"]):
                    return Ending("goal_met", f"`{self._until}` passes.")
            elif reply["finish_reason"] == "length":
                self._messages.append(_said("user", "That reply was cut off. Go on, more briefly."))
            elif (check := self._check()) is None:
                if not (reply["ending"] or reply["text"].strip()):
                    raise EmptyReplyError
                return Ending(reply["ending"] or "done", reply["text"])
            elif check.code == 0:
                return Ending("goal_met", reply["text"])
            else:
                self._messages.append(_said("user", self._not_yet(check).strip()))

    def _carry_out(self, calls: list[Json]) -> bool:
        """Whether the `until` check passes now."""
        done = len(self._toolbox.changes)
        for call in calls:
            result = self._toolbox.call(call["function"]["name"], call["function"]["arguments"])
            self._messages.append(_said("tool", result) | {"tool_call_id": call["id"]})
        if len(self._toolbox.changes) == done:
            return False
        check = self._check()
        self._messages[-1]["content"] += _IS_IT_MET if check is None else self._not_yet(check)
        return check is not None and check.code == 0

    def _check(self) -> Ran | None:
        if self._until is None:
            return None
        ran = self._toolbox.check(self._until)
        self._person.show(f"check `{self._until}`: {'passes' if ran.code == 0 else 'fails'}")
        if ran.code in _COULD_NOT_RUN:  # more likely a slip of the person's than work to be done
            self._person.show(preview(ran.output))
        return ran

    def _not_yet(self, check: Ran) -> str:
        return f"\n\nThe request is not met yet: `{self._until}` gives\n{check}"

    def _next_reply(self, complete: Callable[[Json], Json]) -> Json:
        while True:
            try:
                return complete(self.request())
            except DaemonError as error:
                results = [m for m in self._messages if m["role"] == "tool"]
                kept = [m for m in results if len(m["content"]) > len(_DROPPED)]
                if error.code != "context_length_exceeded" or not kept:
                    raise
                older = kept[: (len(kept) + 1) // 2]
                self._person.show(f"The context is full: {len(older)} older results are dropped.")
                for message in older:
                    message["content"] = _DROPPED


def _said(role: str, content: str) -> Json:
    return {"role": role, "content": content}
