"""What the person said last, and who spoke last, in a request's history."""

from collections.abc import Sequence
from typing import NamedTuple

from demur.chat import Message, Scores
from demur.classifier.message import classify_message, spoken_text

_SUBMITS = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"  # mini-swe-agent's only way to finish


class Heard(NamedTuple):
    """The last user message of a request."""

    text: str
    scores: Scores


def hear(messages: Sequence[Message]) -> Heard:
    for at in range(len(messages) - 1, -1, -1):
        if messages[at].role == "user" and (text := spoken_text(messages[at].content)):
            before = last_reply(messages[:at])
            return Heard(text, classify_message(text, before.content if before else None))
    return Heard("", classify_message(""))


def is_final(reply: Message) -> bool:
    """Whether the agent goes back to its person after this reply."""
    return all(f'"{_SUBMITS}"' in call.arguments for call in reply.tool_calls)


def last_reply(messages: Sequence[Message]) -> Message | None:
    return next((m for m in reversed(messages) if m.role == "assistant"), None)


def latest(messages: Sequence[Message]) -> tuple[list[str], Message | None]:
    """The user messages that end a history, and the message before them."""
    said: list[str] = []
    for message in reversed(messages):
        if message.role == "user":
            said.append(message.content)
        elif message.role != "system":  # Claude Code puts these after the person's words
            return said, message
    return said, None


def interjects(messages: Sequence[Message]) -> bool:
    """Whether the person typed while the agent was at work: their words follow a tool's result."""
    said, before = latest(messages)
    return before is not None and before.role == "tool" and any(map(spoken_text, said))
