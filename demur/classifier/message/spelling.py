"""Undoes slips of the fingers in the words that the parser depends on."""

from collections.abc import Iterator
from functools import cache

from demur.classifier.message.lexicon import FAULTS, NOUNS, OPENERS, SPELLINGS, VERBS

# Real words that are one slip away from a word in the lexicon.
_NOT_SLIPS = """
    arise asset cats centre chose compete corp crate disappear ensue filed filing
    flicker forge insect lest loose lunch overlap pots relay
    reused sono spilt suggestion thought three warp
"""


@cache
def corrections() -> dict[str, tuple[str, ...]]:
    """Each contraction, shorthand and likely slip, with the words that it stands for."""
    known = {*VERBS, *FAULTS, "please", "branch", "because", "about", "there", "this", "that"}
    known.update(word for phrase in OPENERS for word in phrase)
    real = {*known, *NOUNS, *_NOT_SLIPS.split()}
    table: dict[str, tuple[str, ...]] = {}
    for word in sorted(known):
        if word.isalpha():
            table.update(dict.fromkeys(set(_slips(word)) - real, (word,)))
    return table | SPELLINGS


def _slips(word: str) -> Iterator[str]:
    # The shorter a word is, the likelier that its neighbour is another word.
    if len(word) >= 4 or word in ("you", "how", "why", "fix", "run"):
        for at in range(len(word) - 1):
            yield word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    if len(word) >= 6:
        for at in range(1, len(word)):
            yield word[:at] + word[at + 1 :]
