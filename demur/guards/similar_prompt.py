"""`similar_prompt_loop`: nearly the same request again and again."""

import re
from collections import deque
from collections.abc import Sequence

from demur.chat import Message
from demur.fingerprint import Fingerprinter
from demur.guards.steps import encodable
from demur.guards.verdict import Fault

_TIMES = 6
_REMEMBERED = 18  # so that a cycle of up to three requests is seen
_MAX_MESSAGES = 8
_EDGE_CHARS = 1500

# What a retry adds to a request without changing it. Any other word may be a batch's next item.
_RETRY_WORDS = re.compile(
    r"\b(?:(?:attempt|retry|try|iteration)\W{0,3}\d+(?: ?(?:of|/) ?\d+)?"
    r"|\d{4}-\d\d-\d\d[t ]\d\d:\d\d:\d\d\S*"
    r"|please|kindly|again|retry(?:ing)?|try|now|just|once more|one more time|(?:can|could) you)\b"
)
_WAITS = re.compile(r"\bsleep \d")
_PUNCTUATION = str.maketrans(dict.fromkeys(".,!?:;()[]", " "))


class SimilarPrompt:
    def __init__(self, fingerprint: Fingerprinter) -> None:
        self._fingerprint = fingerprint
        self._recent: deque[str] = deque(maxlen=_REMEMBERED)
        self._repeats = 0

    def check(self, prompt: Sequence[Message]) -> Fault | None:
        key = self._key(prompt)
        self._repeats = self._repeats + 1 if key in self._recent else 0
        self._recent.append(key)
        times = self._recent.count(key)
        if times < _TIMES or self._repeats < _TIMES - 1:
            return None
        return Fault(
            "similar_prompt_loop",
            f"Nearly the same request has come {times} times.",
            "The same answer will not do. Answer differently, or say what stands in the way.",
        )

    def _key(self, prompt: Sequence[Message]) -> str:
        """The request from the last reply on: what comes before that is the shared prefix."""
        tail = prompt[-_MAX_MESSAGES:]
        start = max((at for at, m in enumerate(tail) if m.role == "assistant"), default=0)
        # A history that grows by results may be polling. The guards that read results judge it.
        if tail[start].tool_calls or tail[-1].role == "tool" or _waits(tail[start]):
            ids = [encodable(message.tool_call_id or "") for message in tail[start:]]
            return self._fingerprint(len(prompt), ids, encodable(tail[-1].content))
        # A batch may keep its item in the system message, ahead of fixed examples.
        told = [prompt[0], *tail[start:]] if start else tail
        return self._fingerprint([_gist(encodable(message.content)) for message in told])


def _waits(message: Message) -> bool:
    return message.role == "assistant" and bool(_WAITS.search(message.content[-_EDGE_CHARS:]))


def _gist(text: str) -> list[str]:
    if len(text) <= 2 * _EDGE_CHARS:
        return words(text)
    head = text.find("\n", 0, _EDGE_CHARS) + 1
    tail = text.rstrip().rfind("\n", -_EDGE_CHARS) + 1 or len(text)
    return [*words(text[:head]), text[head:tail], *words(text[tail:])]


def words(text: str) -> list[str]:
    """What a request says, less what a retry would add."""
    return _RETRY_WORDS.sub(" ", text.lower()).translate(_PUNCTUATION).split()
