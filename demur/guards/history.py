"""Where a request's history continues one that was seen before, and what is new in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from demur.chat import Message
from demur.fingerprint import Fingerprinter
from demur.guards.steps import encodable
from demur.guards.talk import persons_words
from demur.recent import Recent

MAX_THREADS = 16
_MAX_NEW = 64  # messages taken in at once, from the end
_GLANCE = 12  # messages, where a history is first seen mid-way and shows no sign of a loop
_OPENING = 6  # a harness describes its surroundings within this many messages
_TRIMMED = 4  # a sliding window drops a few messages at a time; a compaction drops more

_FOLDER = re.compile(
    r"(?:<cwd>|[Ww]orking [Dd]irectory(?: is)?:? [(`]?|Workspace Directory \("
    r"|working in the directory: )(/[^\n<>`()]{1,500})"
)


@dataclass
class _Cursor:
    system: str = ""
    opening: str = ""  # the first message of the conversation itself
    length: int = 0
    tail: str = ""  # the last message taken in
    reply: str = ""  # the last reply delivered


class Histories:
    def __init__(self, fingerprint: Fingerprinter) -> None:
        self._fingerprint = fingerprint
        self._cursors: Recent[str, _Cursor] = Recent(MAX_THREADS)
        self._count = 0

    def advance(self, messages: Sequence[Message]) -> tuple[str, Sequence[Message]]:
        """The history's thread, and the messages that the thread has not seen."""
        opening = next((m for m in messages[:_OPENING] if m.role != "system"), messages[0])
        new = _Cursor(self._key(messages[0]), self._key(opening), len(messages))
        new.tail = self._key(messages[-1])
        if found := self._extended(messages, new) or self._edited(messages, new):
            thread, start = found
            new.reply = self._cursors[thread].reply
        else:
            thread, start = str(self._count or ""), _run_start(messages)
            self._count += 1
        self._cursors[thread] = new
        return thread, messages[start:]

    def delivered(self, thread: str, reply: Message) -> None:
        if cursor := self._cursors.get(thread):
            cursor.reply = self._key(reply)

    def _extended(self, messages: Sequence[Message], new: _Cursor) -> tuple[str, int] | None:
        """The longest history of which this is a continuation, or a copy."""
        cursors = [
            (cursor.length, thread, cursor.tail)
            for thread, cursor in self._cursors.items()
            if (cursor.system, cursor.opening) == (new.system, new.opening)
            and 0 <= new.length - cursor.length <= 4 * _MAX_NEW
        ]
        for length, thread, tail in sorted(cursors, reverse=True):
            if self._key(messages[length - 1]) == tail:
                return thread, length
        return None

    def _edited(self, messages: Sequence[Message], new: _Cursor) -> tuple[str, int] | None:
        """The thread whose last reply this history holds, though the client changed the rest."""
        for at in range(len(messages) - 1, max(len(messages) - _MAX_NEW, 0) - 1, -1):
            if messages[at].role == "assistant":
                key = self._key(messages[at])
                unique = any(call.id for call in messages[at].tool_calls)
                for thread, cursor in reversed(self._cursors.items()):
                    whole = new.length >= cursor.length - _TRIMMED
                    ours = unique or cursor.opening == new.opening
                    if cursor.reply == key and whole and ours:
                        return thread, at
                break
        return None

    def _key(self, message: Message) -> str:
        ids = [encodable(call.id) for call in message.tool_calls]
        answers = encodable(message.tool_call_id or "")
        return self._fingerprint(message.role, answers, ids or encodable(message.content.strip()))


def preamble(messages: Sequence[Message]) -> list[Message]:
    """Where a harness describes its surroundings: what comes before the model's first reply."""
    return list(takewhile(lambda message: message.role != "assistant", messages[:_OPENING]))


def working_folder(messages: Sequence[Message]) -> str | None:
    """The folder that the agent's harness says it works in."""
    for message in preamble(messages):
        stated = message.role == "system" or "<environment_" in message.content
        if stated and (found := _FOLDER.search(message.content)):
            return found[1].strip().rstrip(".") or None
    return None


def _run_start(messages: Sequence[Message]) -> int:
    """In a history first seen mid-way, what came before the person last spoke is another task."""
    earliest = max(len(messages) - (_MAX_NEW if _repeats(messages[-_MAX_NEW:]) else _GLANCE), 0)
    for at in range(len(messages) - 1, earliest - 1, -1):
        if messages[at].role == "user" and persons_words(messages[at].content):
            return at + 1
    return earliest


def _repeats(messages: Sequence[Message]) -> bool:
    """Whether the last reply was given before. Reading a step properly costs far more than this."""
    replies = [
        [(call.name, call.arguments) for call in message.tool_calls] or message.content
        for message in messages
        if message.role == "assistant"
    ]
    return bool(replies) and replies[-1] in replies[:-1]
