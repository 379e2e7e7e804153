"""One question for all that a reply raises, with the action laid out for a person."""

from collections.abc import Sequence

from demur.display import printable
from demur.guards.high_stakes import high_parts
from demur.guards.steps import Proposal
from demur.guards.verdict import Verdict

_CALL_CHARS = 600
_CALL_LINES = 12
_PART_CHARS = 300
_MAX_ROWS = 40


def combine(asks: Sequence[Verdict], proposals: Sequence[Proposal]) -> Verdict | None:
    """The first ask names the question."""
    if not asks:
        return None
    sentence = " ".join(ask.sentence for ask in asks)
    permits = tuple(permit for ask in asks for permit in ask.permits)
    return Verdict("ask", asks[0].reason, sentence, describe(proposals), permits)


def describe(proposals: Sequence[Proposal]) -> str:
    """The calls as written. Where one is cut short, its high-risk parts are listed after it."""
    rows: list[tuple[str, bool]] = []
    for proposal in proposals:
        text = proposal.text.strip()
        shown = "\n".join(text[:_CALL_CHARS].split("\n")[:_CALL_LINES])
        parts = high_parts(proposal.action)
        if shown == text:
            rows.append((text, bool(parts)))
            continue
        rows.append((f"{shown} [{len(text) - len(shown)} more characters]", bool(parts)))
        lines = (" ".join((part.verb, *part.targets)) for part in parts)
        rows += ((f"  high risk: {_cut(line)}", True) for line in dict.fromkeys(lines))
    if len(rows) > _MAX_ROWS:
        risky = [row for row in rows if row[1]]
        kept = (risky or rows)[:_MAX_ROWS]
        note = f"[{len(rows) - len(kept)} more, {max(len(risky) - _MAX_ROWS, 0)} of them high risk]"
        rows = [*kept, (note, False)]
    return printable("\n".join(text for text, _ in rows))


def _cut(line: str) -> str:
    extra = len(line) - _PART_CHARS
    return f"{line[:_PART_CHARS]} [{extra} more characters]" if extra > 0 else line
