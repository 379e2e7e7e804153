"""Undoes slips of the fingers in the words that the parser depends on."""

from collections.abc import Iterator
from functools import cache

from demur.classifier.message.lexicon import FAULTS, NOUNS, OPENERS, SPELLINGS, VERBS

# Real words that are one slip away from a word in the lexicon.
_NOT_SLIPS = """
    lunch compete form trail angel quite rally sever prefect reverse resent serve rest pose past
    simply contact exact expert cease rebut pure plish crate solve sale latter later lose
    fiel filed files sting stating produce ether deign repot resole reduce revere remote relace
    sated stared interate bench pint plan plane pain grater provider explore mill tool boot mode
    except expect diary bran ranch chose rage rake cause fright below bellow thin thing though
    star sake shake spit slit spilt stale strip stripe sore tore tack rack word world wile were
    here heath four fist hose hook paly pray reed feed seed meet root loot looks moot good soon
    off too see add all ass bee inn lost lots lest tets sing sign pots nest ste tis hat
    posts tests lists costs custom mange manger chance charge change cancel carful finish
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
