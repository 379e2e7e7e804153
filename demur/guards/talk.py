"""Replies with no tool call, and what a harness says back to them."""

import re

from msgspec import Struct

from demur.classifier.message import spoken_text
from demur.guards import failures
from demur.guards.masking import steady
from demur.guards.steps import Reader, encodable

_COMPLAINT_CHARS = 200  # a harness comes to the point; a long task may say the same in passing
_COMMAND = re.compile(r"```(?:bash|sh|shell|\w+_command)\n")
_SLEEPS = re.compile(r"\bsleep \d")
_OBSERVATION = re.compile(
    r"(?i)\s*(?:<returncode>|<observation>|observation:|execution result|(?:tool|command) "
    r"(?:output|result)s?:|exit ?code:? \d)"
)
_COMPLAINT = re.compile(
    r"(?i)exactly one (?:\w+ )?(?:action|command|tool|function|code block)"
    r"|\bno (?:valid )?(?:action|command|tool[ _]calls?|function calls?|code blocks?)"
    r" (?:was |were )?(?:found|detected|provided|given|in your)"
    r"|(?:did not|didn't) (?:use|call|include|contain) (?:a|an|any) (?:tool|function|action|comm)"
    r"|\b(?:must|always) (?:call|use|include) (?:a|at least one) (?:tool|function)"
    r"|your (?:last |previous )?(?:reply|response|output) (?:could not be parsed|was not form)"
    r"|\A\W*(?:format(?:ting)? error|invalid format:|could not parse (?:llm|your))"
)


class Talk(Struct, frozen=True):
    key: str
    words: int
    terse: bool  # a label or a number, which a batch may well give many times
    waits: bool


class Answer(Struct, frozen=True):
    key: str
    complains: bool
    under_way: bool


def read_talk(text: str, reader: Reader) -> Talk:
    # Some agents act by writing one block of shell. Then the rest is their thoughts.
    blocks = _COMMAND.split(text, 2)
    act = encodable(blocks[1].partition("```")[0] if len(blocks) == 2 else text).strip()
    waits = len(blocks) == 2 and bool(_SLEEPS.search(act))
    return Talk(reader.fingerprint(act), reader.sketch.words(act), act.count(" ") < 2, waits)


def read_answer(text: str, reader: Reader) -> Answer:
    key = reader.fingerprint(steady(encodable(text)))
    return Answer(key, is_complaint(text), is_observation(text) and failures.is_under_way(text))


def persons_words(text: str) -> str:
    """What a person says in a `user` message. Empty if only their harness is speaking."""
    spoken = spoken_text(text)
    return "" if is_observation(spoken) or is_complaint(spoken) else spoken


def is_complaint(text: str) -> bool:
    """Whether this is a harness refusing a reply for its form."""
    return not is_observation(text) and bool(_COMPLAINT.search(text[:_COMPLAINT_CHARS]))


def is_observation(text: str) -> bool:
    """Whether this is a command's output, sent in the person's role."""
    return bool(_OBSERVATION.match(text))
