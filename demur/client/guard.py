"""demur's guards, for an agent whose model runs elsewhere.

A check that does not pass raises, so an agent that overlooks a verdict cannot act against it.
A report never raises for a verdict: what it tells of has already happened.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from demur.client.connection import Connection
from demur.errors import DemurError

_Reply = TypeVar("_Reply")


class Decision(NamedTuple):
    run: str
    verdict: Literal["allow", "nudge", "ask", "stop"]
    reason: str | None
    sentence: str
    action: str
    ticket: str | None  # names the call in its report
    question: str | None  # the id of one that was left open
    card: str | None


class WithheldError(DemurError):
    """Do not make this call. After a nudge, tell the model `decision.sentence` and let it retry."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision.sentence)
        self.decision = decision


class HandedBackError(DemurError):
    """The run is over. Show the person this error's text, which is the hand-back card."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision.card)
        self.decision = decision


class _Guard(ABC, Generic[_Reply]):
    def __init__(
        self,
        run: str | None = None,
        *,
        thread: str = "",
        cwd: str | Path = ".",
        wait: bool = True,
        connection: Connection | None = None,
    ) -> None:
        """Processes that give the same `run` share its budget. Give each its own `thread`.

        Without `wait`, a question is left open and the check raises `WithheldError`.
        """
        self.run = run or os.urandom(6).hex()
        self._address = {"run": self.run, "thread": thread, "cwd": str(Path(cwd).absolute())}
        self._on_ask = "wait" if wait else "return"
        self._connection = connection or Connection()

    def start(self, task: str, *, limits: Mapping[str, float | str] | None = None) -> _Reply:
        """Say what the person asked for. `limits` may hold `tokens`, `time` and `money`."""
        return self._send("start", task=task, limits=dict(limits or {}))

    def before_model_call(
        self,
        model: str,
        *,
        input_tokens: int,
        max_output_tokens: int,
        prompt: str | Sequence[Mapping[str, Any]] | None = None,
    ) -> _Reply:
        """Reserves the most that the call can cost. `prompt` is text, or OpenAI chat messages."""
        return self._send(
            "before_model_call",
            model=model,
            input_tokens=input_tokens,
            max_output_tokens=max_output_tokens,
            prompt=prompt,
            on_ask=self._on_ask,
        )

    def after_model_call(
        self, check: Decision, *, input_tokens: int, output_tokens: int, text: str = ""
    ) -> _Reply:
        return self._send(
            "after_model_call",
            ticket=check.ticket,
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            text=text,
        )

    def before_action(
        self, tool: str, arguments: Mapping[str, Any] | str, *, description: str = ""
    ) -> _Reply:
        return self._send(
            "before_action",
            tool=tool,
            arguments=arguments,
            description=description,
            on_ask=self._on_ask,
        )

    def after_action(
        self,
        check: Decision,
        output: str = "",
        *,
        failure: Literal["permanent", "transient", "unknown"] | None = None,
        succeeded: bool = False,
        side_effect: bool = False,
        progress: bool = False,
    ) -> _Reply:
        """With neither `failure` nor `succeeded`, the outcome is inferred from `output`.

        `side_effect`: it failed after changing something, so a retry needs a person's yes.
        `progress`: your own sign that the task has moved on, whatever the output says.
        """
        return self._send(
            "after_action",
            ticket=check.ticket,
            output=output,
            failure=failure,
            succeeded=succeeded,
            side_effect=side_effect,
            progress=progress,
        )

    def finish(self, ending: Literal["done", "goal_met", "no_action_needed"] = "done") -> _Reply:
        return self._send("finish", ending=ending)

    @abstractmethod
    def _send(self, step: str, **fields: object) -> _Reply: ...


class Guard(_Guard[Decision]):
    def _send(self, step: str, **fields: object) -> Decision:
        return _decided(step, self._connection.post(f"/v1/guard/{step}", self._address | fields))


class AsyncGuard(_Guard[Coroutine[Any, Any, Decision]]):
    """The same methods, to be awaited. Cancelling a check withdraws its question."""

    async def _send(self, step: str, **fields: object) -> Decision:
        body = self._address | fields
        return _decided(step, await self._connection.post_async(f"/v1/guard/{step}", body))


def _decided(step: str, answer: Mapping[str, Any]) -> Decision:
    decision = Decision(*(answer[name] for name in Decision._fields))
    if decision.verdict == "allow" or not step.startswith("before_"):
        return decision
    raise (HandedBackError if decision.verdict == "stop" else WithheldError)(decision)
