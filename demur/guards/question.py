"""One question for all that a reply raises, with the action laid out for a person."""

import hashlib
from collections.abc import Sequence

from demur.display import printable
from demur.guards.high_stakes import high_parts
from demur.guards.steps import Proposal
from demur.guards.verdict import Verdict

_MAX_CHARS = 20_000
_GLANCE_CHARS = 200  # about what a notification shows
_GLANCE_LINES = 4
_PART_CHARS = 300
_MAX_PARTS = 40


def combine(asks: Sequence[Verdict], proposals: Sequence[Proposal]) -> Verdict | None:
    """The first ask names the question."""
    if not asks:
        return None
    sentence = " ".join(ask.sentence for ask in asks)
    permits = tuple(permit for ask in asks for permit in ask.permits)
    return Verdict("ask", asks[0].reason, sentence, describe(proposals), permits)


def describe(proposals: Sequence[Proposal]) -> str:
    """The calls as written. If that is too much for a glance, their high-risk parts come first."""
    texts = [printable(proposal.text.strip()) for proposal in proposals]
    whole = "\n".join(texts)
    if len(whole) <= _GLANCE_CHARS and whole.count("\n") < _GLANCE_LINES:
        return whole
    risky = [high_parts(proposal.action) for proposal in proposals]
    named = (" ".join((part.verb, *part.targets)) for parts in risky for part in parts)
    lines = list(dict.fromkeys(printable(" ".join(line.split())) for line in named))
    head = [f"high risk: {_cut(line, _PART_CHARS)}" for line in lines[:_MAX_PARTS]]
    if len(lines) > _MAX_PARTS:
        head.append(f"high risk: {len(lines) - _MAX_PARTS} more")
    if head:
        head.append("")
    if len(whole) <= _MAX_CHARS:
        return "\n".join((*head, whole))
    # A huge harmless call must not crowd out the one that the question is about.
    room = _MAX_CHARS
    for at in sorted(range(len(texts)), key=lambda at: (not risky[at], len(texts[at]))):
        texts[at], room = texts[at][:room], max(room - len(texts[at]), 0)
        if not room and texts[at]:
            texts[at] += " [...]"
    # A yes is matched to a retry by this text, so it must differ where the unseen part does.
    digest = hashlib.sha256(whole.encode()).hexdigest()[:12]
    note = f"[cut to {_MAX_CHARS:,} of {len(whole):,} characters; checksum {digest}]"
    return "\n".join((*head, *filter(None, texts), note))


def _cut(line: str, length: int) -> str:
    extra = len(line) - length
    return f"{line[:length]} [{extra} more characters]" if extra > 0 else line
