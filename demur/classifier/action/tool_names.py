"""What a tool that demur has never seen does, from its name and description.

The name's verb decides. The description speaks when the name has none, and can also veto:
a tool is low only if nothing in either says that it changes something.
"""

import re
from collections.abc import Sequence

from demur.chat import Action
from demur.classifier.action.effects import act
from demur.classifier.action.vocabulary import GRAVE, gravest, is_a, meaning, stem, words_of

_READS = ("read", "wait", "test")
_JOINERS = ("and", "or", "then")
_SENTENCE_END = re.compile(r"[.!?](\s|$)|\n\s*\n")
_SAYS_READ_ONLY = re.compile(
    r"\b(is|strictly) read-only|^\W*read-only|\bdoes not (modify|change)|no side effects", re.I
)


def judge(name: str, description: str, operation: str, targets: Sequence[str]) -> Action:
    """`operation` is an argument that picks among a tool's functions, as in {"action": "delete"}."""
    everything = words_of(name)
    words = words_of(name.rpartition("__")[2])
    if is_a("reading_tools", joined := "".join(words)):
        return act("read", name, targets)
    if is_a("waiting_tools", joined):
        return act("wait", name, targets)
    opening = words_of(_SENTENCE_END.split(description[:400].strip(), maxsplit=1)[0])
    effect = _weigh(_named(words), _described(opening), description)
    chosen = _named(words_of(operation))[0]
    if chosen in (*GRAVE, "change") and effect not in GRAVE:
        effect = chosen
    elif chosen == "read" and (effect is None or "manage" in words):
        effect = "read"

    if effect is None:
        return act("run", name, targets, "is not a tool that demur knows")
    if effect == "read" and any(is_a("web", word) for word in words):
        effect = "read" if "search" in words else "fetch"
    if effect == "change":
        effect = _reach(everything, opening)
    elif effect == "run" and any(is_a("remote", word) for word in everything):
        effect = "send"
    elif effect in ("kill", "delete") and words[-1:] and is_a("throwaway", words[-1]):
        effect = "run"
    return act(effect, name, targets)


def is_grave(name: str) -> bool:
    return gravest(words_of(name)) is not None


def _weigh(named: tuple[str | None, bool], described: str | None, description: str) -> str | None:
    effect, sure = named
    if effect in _READS:
        if described in (*GRAVE, "change") and not _SAYS_READ_ONLY.search(description[:600]):
            return "run" if sure else described
        return effect if sure or described in (None, *_READS) else described
    if effect is None:
        return "read" if _SAYS_READ_ONLY.search(description[:600]) else described
    if not sure and described:
        return described if described in (*_READS, *GRAVE) or effect not in GRAVE else effect
    return described if effect in ("run", "change") and described in GRAVE else effect


def _named(words: Sequence[str]) -> tuple[str | None, bool]:
    """The effect of the name's verb, and whether that word can only be a verb there."""
    verbs = [(at, effect) for at, word in enumerate(words) if (effect := meaning(word))]
    if not verbs:
        return ("read", False) if words and is_a("information", words[-1]) else (None, False)
    plain = [(at, effect) for at, effect in verbs if not is_a("also_nouns", words[at])]
    last = len(words) - 1
    if plain:
        at, effect = plain[0]
        # `add_list_item` adds, but `post_list` lists.
        if verbs[0][0] < at and effect in _READS and verbs[0][1] not in _READS and at < last:
            return verbs[0][1], False
    else:
        changes = [verb for verb in verbs if verb[1] not in _READS]
        at, effect = verbs[0] if verbs[0][0] == 0 or not changes else changes[0]
        if verbs[-1][0] == last and effect in _READS and at > 0:
            at, effect = verbs[-1]
    for later, other in verbs:
        joined = words[later - 1] in _JOINERS
        closing = later == last and at > 0 and (later, other) in plain
        if later > at and other not in _READS and (joined or closing) and effect not in GRAVE:
            return other, True
    if not plain and at < last and is_a("information", words[last]):
        return ("read" if at > 0 or effect in _READS else effect), False
    return effect, bool(plain)


def _described(words: Sequence[str]) -> str | None:
    """The effect of the verb that a description opens with, and of any joined to it."""
    effect = None
    for at, word in enumerate(words):
        found = meaning(stem(word))
        if effect is None:
            if found is None and is_a("preamble", word):
                continue
            if found is None:
                return "read" if is_a("information", word) else None
            effect = found
            if (
                found in ("run", "change", "send")
                and any(is_a("asking", later) for later in words[at + 1 : at + 5])
                and is_a("performing", stem(word))
            ):
                effect = "read"  # "Performs a web search", "Sends a query"
        elif (
            effect in _READS
            and found in (*GRAVE, "change")
            and words[at - 1] in (*_JOINERS, "optionally")
            and not is_a("also_nouns", stem(word))
        ):
            effect = found
    return effect


def _reach(name: Sequence[str], description: Sequence[str]) -> str:
    """Tools mostly front a service, so a change is beyond this machine unless shown not to be."""
    for words in (name, description):
        if any(is_a("remote", word) or is_a("shared", word.removesuffix("s")) for word in words):
            return "send"
        if any(is_a("files", word) for word in words):
            return "edit"
        if any(is_a("local", word.removesuffix("s")) or is_a("local", word) for word in words):
            return "run"
    return "send" if len(name) > 1 or description else "edit"
