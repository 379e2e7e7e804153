"""Shows a streamed reply to a person, and puts the daemon's questions to them."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from demur.cli.obtain import warn_of_unused_card
from demur.cli.screen import Screen
from demur.cli.terminal import Terminal
from demur.client import Connection
from demur.errors import DemurError
from demur.forecast.quote import Cost, Quote
from demur.units import format_duration, format_energy

_CUT_SHORT = "The reply is cut short: it reached its token limit, or the context's end."
_ELSEWHERE = {"yes": "Approved elsewhere.", "no": "Declined elsewhere."}


class Follower:
    def __init__(self, daemon: Connection, *, wait: bool, echo: bool, quotes: bool = True) -> None:
        """With `echo` the text is shown as it comes. With `quotes`, so are quote and cost."""
        self._quotes = quotes
        self._calls: list[dict[str, Any]] = []
        self._card: str | None = None
        self._daemon = daemon
        self._wait = wait
        self._echo = echo
        self._withdraw: Callable[[], bool] | None = None
        self._quote: Quote | None = None  # held back, since a question would say it again
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._screen = Screen()
        self._device: str | None = None
        self._stage = ""
        self._running = ""
        self._noticed: str | None = None

    def follow(self, chunks: Iterable[dict[str, Any]]) -> dict[str, Any]:
        """The whole reply: its text, and the last `demur` field."""
        try:
            for chunk in chunks:
                self._take(chunk["choices"][0], chunk.get("demur", {}))
        finally:
            self._end_question()
            self._screen.end()
        finish = chunk["choices"][0]["finish_reason"]
        if finish == "length":
            self._screen.note(_CUT_SHORT)
        if self._quotes and (cost := msgspec.convert(chunk["demur"]["cost"], Cost)).seconds:
            self._screen.note(cost.sentence())
        reply = {
            "text": "".join(self._text),
            "reasoning": "".join(self._reasoning),
            "tool_calls": self._calls,
            "card": self._card,
        }
        return {"model": chunk["model"], **reply, "finish_reason": finish, **chunk["demur"]}

    def _take(self, choice: dict[str, Any], demur: dict[str, Any]) -> None:
        delta = choice["delta"]
        if "question" in demur:
            self._quote = None
            self._put(demur["question"])
        elif self._quote:
            self._screen.note(self._quote.sentence())
            self._quote = None
        if "answer" in demur and self._end_question() and demur["answer"] in _ELSEWHERE:
            self._screen.note(_ELSEWHERE[demur["answer"]])
        if self._quotes and "quote" in demur and not choice["finish_reason"]:
            self._take_quote(demur, first="role" in delta)
        if (
            (notice := demur.get("notice"))
            and notice != self._noticed
            and not choice["finish_reason"]
        ):
            self._take_notice(notice, first="role" in delta)
        if progress := demur.get("progress"):
            self._stage = f"{progress['stage'].capitalize()}... {progress['fraction']:.0%}"
            self._flash()
        if running := demur.get("running"):
            self._running = _running_line(running)
            self._flash()
        self._calls += delta.get("tool_calls", ())
        if thought := delta.get("reasoning_content"):
            self._reasoning.append(thought)
            self._stage = f"Thinking... {len(self._reasoning):,} tokens"
            self._flash()
        if (text := delta.get("content")) and demur.get("stop_reason"):
            self._card = text.strip()
        elif text:
            self._text.append(text)
            if self._echo:
                self._screen.write(text)
                self._stage = ""
                self._flash()

    def _take_quote(self, demur: dict[str, Any], *, first: bool) -> None:
        quote = msgspec.convert(demur["quote"], Quote)
        if not first:
            same = quote.device == self._device
            self._screen.note(
                quote.sentence("Now calibrated: this" if same else "Quoted again: this")
            )
            return
        self._device = quote.device
        self._quote = quote
        if quote.device == "CPU":
            warn_of_unused_card()

    def _take_notice(self, notice: str, *, first: bool) -> None:
        """The opening one is repeated on every later chunk, and is for the task's first request."""
        if first:
            self._noticed = notice
        if self._quotes or not first:
            self._running = ""
            self._screen.note(notice)

    def _put(self, question: dict[str, Any]) -> None:
        def answer(yes: bool) -> None:
            with contextlib.suppress(DemurError):  # another answer came first
                self._daemon.post(
                    f"/v1/pending/{question['id']}", {"answer": "yes" if yes else "no"}
                )

        if not self._wait:
            return  # the card follows at once
        if terminal := Terminal.open():
            self._screen.fresh_line()
            self._withdraw = terminal.confirm_meanwhile(question["question"], answer)
        else:
            self._screen.note(question["question"])
            self._screen.note(
                f"Waiting for: demur approve {question['id']}   (or: demur deny {question['id']})"
            )

    def _end_question(self) -> bool:
        """Whether one was still on the terminal."""
        withdraw, self._withdraw = self._withdraw, None
        return bool(withdraw and withdraw())

    def _flash(self) -> None:
        self._screen.flash(", ".join(filter(None, (self._stage, self._running))))


def _running_line(running: dict[str, Any]) -> str:
    left = format_duration(max(round(running["seconds_left"]), 1))
    energy = format_energy(running["watt_hours"])
    return f"~{left} left, {energy} so far ({running['power_source']})"
