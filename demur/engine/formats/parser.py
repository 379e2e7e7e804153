"""From a model's text to reasoning, text and tool calls, as it streams.

Invariant: the result does not depend on how the text is cut. Whatever could still turn out to be
a marker, a stop string, or white space beside a marker is held back until that is decided.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from demur.chat import Reasoning, ReplyEvent, Text, Tool, ToolCall
from demur.engine.formats.marks import HIDE
from demur.engine.formats.thoughts import Thought
from demur.engine.formats.tool_format import ToolFormat


class Parser:
    """A marker with `HIDE` inside it is only text. A shallow copy can be fed outside a call."""

    def __init__(
        self,
        *,
        thought: Thought | None = None,
        in_thought: bool = False,
        form: ToolFormat | None = None,
        tools: Mapping[str, Tool] | None = None,
        calls_after_text: bool = True,
        stop: Iterable[str] = (),
    ) -> None:
        self.phase: Literal["start", "thought", "text", "call", "stopped"]
        self.phase = "thought" if in_thought else "start"
        # If the text last fed closed the thought, what followed; if it opened a call, the call.
        self.after_thought: str | None = None
        self.from_call: str | None = None
        self._thought, self._form, self._tools = thought, form, tools or {}
        self._calls_after_text = calls_after_text
        self._stops = tuple(filter(None, stop))
        self._held = ""
        self._unsent = ""  # text that may be the start of a stop string
        self._body: list[str] = []
        self._trimming = in_thought
        self._events: list[ReplyEvent] = []

    def feed(self, text: str) -> list[ReplyEvent]:
        self._events, self.after_thought, self.from_call = [], None, None
        self._held += text
        while self._advance():
            pass
        return self._events

    def end(self, *, cut_off: bool = False) -> list[ReplyEvent]:
        """An unfinished call is dropped if it was cut off. Otherwise it was text all along."""
        self._events = []
        if self.phase == "thought":
            self._reason(self._held.rstrip())
        elif self.phase == "call" and self._form and not cut_off:
            self._say(self._form.opener + "".join(self._body) + self._held, last=True)
        elif self.phase in ("start", "text"):
            self._say(self._held, last=True)
        return self._events

    def _advance(self) -> bool:
        """Whether the phase changed, so that there may be more to do."""
        if self._trimming:
            self._held = self._held.lstrip()
            self._trimming = not self._held
        match self.phase:
            case "start":
                return self._start()
            case "thought":
                return self._think()
            case "text":
                return self._talk()
            case "call":
                return self._call()
        return False

    def _start(self) -> bool:
        self.phase = "text"
        if self._thought:
            opener, rest = self._thought.opener, self._held.lstrip()
            if rest.startswith(opener):
                self.phase, self._held, self._trimming = "thought", rest[len(opener) :], True
            elif opener.startswith(rest):
                self.phase = "start"
        return self.phase != "start"

    def _think(self) -> bool:
        assert self._thought
        # Models sometimes begin a call without closing the thought.
        markers = [self._thought.closer, *([self._form.opener] if self._form else [])]
        text, marker = self._take_until(markers)
        self._reason(text)
        if marker == self._thought.closer:
            self.phase, self._trimming, self.after_thought = "text", True, self._held
        elif marker:
            self._open_call(marker)
        return bool(marker)

    def _talk(self) -> bool:
        if self._form and not self._calls_after_text:
            rest = self._held.lstrip()
            if not self._form.opener.startswith(rest[: len(self._form.opener)]):
                self._form = None
        if not self._form:
            text, self._held = self._held, ""
            self._say(text)
            return False
        text, marker = self._take_until([self._form.opener])
        self._say(text, last=bool(marker))
        if marker and self.phase == "text":
            self._open_call(marker)
        return bool(marker)

    def _open_call(self, opener: str) -> None:
        self.phase, self._body = "call", []
        self.from_call = self.from_call or opener + self._held

    def _call(self) -> bool:
        assert self._form
        closer = self._form.closer
        while closer in self._held:
            before, _, self._held = self._held.partition(closer)
            body = "".join(self._body) + before
            if call := self._form.parse(body.replace(HIDE, ""), self._tools):
                arguments = json.dumps(call.arguments, ensure_ascii=False)
                self._events.append(ToolCall.new(call.name, arguments))
                self.phase, self._trimming = "text", True
                return True
            self._body = [body, closer]  # it was inside an argument
        self._body.append(self._held[: -len(closer)])
        self._held = self._held[-len(closer) :]
        return False

    def _take_until(self, markers: Sequence[str]) -> tuple[str, str | None]:
        """The text that is certainly before the first marker, and that marker if it has come."""
        held = self._held
        if found := [(held.find(marker), marker) for marker in markers if marker in held]:
            at, marker = min(found)
            self._held = held[at + len(marker) :]
            return held[:at].rstrip(), marker
        text = held[: _undecided_from(held, markers)].rstrip()
        self._held = held[len(text) :]
        return text, None

    def _reason(self, text: str) -> None:
        if text := text.replace(HIDE, ""):
            self._events.append(Reasoning(text))

    def _say(self, text: str, *, last: bool = False) -> None:
        text = self._unsent + text.replace(HIDE, "")
        # The stop that is complete first wins, as it would if the text came a character at a time.
        hits = [(text.find(s) + len(s), text.find(s)) for s in self._stops if s in text]
        if hits:
            self.phase, text = "stopped", text[: min(hits)[1]]
        end = len(text) if hits or last else _undecided_from(text, self._stops)
        self._unsent = text[end:]
        if end:
            self._events.append(Text(text[:end]))


def _undecided_from(text: str, markers: Sequence[str]) -> int:
    """Where the longest ending of `text` that could grow into a marker starts."""
    earliest = len(text)
    for marker in markers:
        at = text.find(marker[0], max(len(text) - len(marker) + 1, 0))
        while 0 <= at < earliest:
            if marker.startswith(text[at:]):
                earliest = at
            at = text.find(marker[0], at + 1)
    return earliest
