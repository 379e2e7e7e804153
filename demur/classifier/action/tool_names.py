"""What a tool that demur has never seen does, from its name and description.

The name's verb decides. The description speaks when the name has none, and can also veto:
a tool is low only if nothing in either says that it changes something.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from demur.chat import Action
from demur.classifier.action.effects import act, never_low
from demur.classifier.action.vocabulary import GRAVE, any_is, is_a, meaning, stem, words_of

_LOOKS = ("read", "wait", "test")
_CHANGES = (*GRAVE, "change", "install")
_JOINERS = ("and", "or", "then")
_MAX_DESCRIPTION = 1000
_SENTENCE_END = re.compile(r"[.!?](\s|$)|\n\s*\n")
_MARKUP = re.compile(r"</?\w+>|^\W*\[[^\]\n]*\]")
_RUN_TOGETHER = re.compile(r"(create|update|delete|remove)(?=or|and|all|many|one)")
_SAYS_READ_ONLY = re.compile(
    r"\b(is|strictly) read-only|^\W*read-only|\bdoes not (modify|change)|no side effects"
)
_SAYS_IT_WRITES = re.compile(
    r"\bwill be (changed|created|deleted|updated|sent|charged|removed|saved|written|marked)"
    r"|cannot be undone|irreversibl|\bdestructive\b|(?<!not )(?<!no )\bside.effects?\b"
    r"|\b(saves?|writes?|saved|written) (\w+ ){0,3}to (a |the )?(local |specified )?(file|disk)"
    r"|(?:^|[.!] |\bit |\btool |\balso )(creates|updates|deletes|modifies|sends|marks|installs)\b"
)


def judge(name: str, description: str, operation: str, targets: Sequence[str]) -> Action:
    """`operation` is an argument that picks one of the tool's functions: {"action": "delete"}."""
    words = words_of(_RUN_TOGETHER.sub(r"\1_", name.rpartition("__")[2]))
    if is_a("reading_tools", name.lower()):
        return act("read", name, targets)
    if is_a("waiting_tools", joined := "".join(words)):
        return act("wait", name, targets)
    if is_a("testing_tools", joined):
        return act("test", name, targets)
    text = _MARKUP.sub(" ", description[:_MAX_DESCRIPTION]).strip().lower()
    opening = words_of(_SENTENCE_END.split(text, maxsplit=1)[0].replace(",", " and "))
    effect = _weigh(words, opening, text)
    chosen = _named(words_of(operation))[0]
    if chosen in _CHANGES and effect not in GRAVE:
        effect = chosen
    elif chosen == "read" and (effect is None or "manage" in words):
        effect = "read"

    if effect is None:
        return act("run", name, targets, "is not a tool that demur knows")
    if effect == "test":
        return never_low(act("test", name, targets), "tries something out, which may change it")
    if effect == "read" and any_is("web", words) and "search" not in words:
        effect = "fetch"
    elif effect == "change":
        effect = _reach(words_of(name), opening)
    elif effect == "run" and any_is("remote", words_of(name)):
        effect = "send"
    elif effect in ("kill", "delete") and any_is("throwaway", words[-1:]):
        effect = "run"
    return act(effect, name, targets)


def _weigh(words: Sequence[str], opening: Sequence[str], text: str) -> str | None:
    (named, sure), described = _named(words), _described(opening)
    if named is None or (not sure and described is not None):
        # A grave name is not talked down by a vague description.
        effect = named if named in GRAVE and described in ("run", "change") else described
    elif named in ("run", "change") and described in GRAVE:
        effect = described
    else:
        effect = named
    if effect not in (*_LOOKS, None):
        return effect
    if _SAYS_READ_ONLY.search(text):
        return effect or "read"
    doubts = (
        described in _CHANGES,
        described == "run" and words[:1] not in (["get"], ["list"]),
        any_is("may_write", words[:1]) and (described is None or opening[:1] == words[:1]),
        words[:2] in (["check", "in"], ["check", "out"]),
        words[:1] == ["query"] and re.search(r"sql|\btables\b", text),  # takes any statement
        _SAYS_IT_WRITES.search(text),
    )
    return "run" if effect and any(doubts) else effect


def _named(words: Sequence[str]) -> tuple[str | None, bool]:
    """The effect of the name's verb, and whether that word can only be a verb there."""
    verbs = [(at, effect) for at, word in enumerate(words) if (effect := meaning(word))]
    last = len(words) - 1
    if not verbs:
        return ("read" if any_is("information", words[last:]) else None), False
    plain = [
        (at, effect)
        for at, effect in verbs
        if not is_a("also_nouns", words[at]) or (at == verbs[0][0] and is_a("leading", words[at]))
    ]
    if not plain:
        changes = [verb for verb in verbs if verb[1] not in _LOOKS]
        at, effect = verbs[0] if verbs[0][0] == 0 or not changes else changes[0]
        return ("read" if at > 0 and is_a("information", words[last]) else effect), False
    at, effect = plain[0]
    if effect in _LOOKS and verbs[0][1] not in _LOOKS and at < last:
        return verbs[0][1], False  # `post_list_item` posts, though `post_list` lists
    for later, other in verbs:
        if later > at and other not in _LOOKS and effect not in GRAVE:
            if words[later - 1] in _JOINERS:
                return other, True
            if later == last and (later, other) in plain and words[at] not in ("get", "list"):
                return other, at > 0  # in `search_index_delete`, the first verb names a service
    return effect, True


def _described(words: Sequence[str]) -> str | None:
    """The effect of the verb that a description opens with, and of any joined to it."""
    start = next((at for at, word in enumerate(words) if not is_a("preamble", word)), None)
    if start is None:
        return None
    verb, rest = stem(words[start]), words[start + 1 :]
    effect = meaning(verb)
    if is_a("telling", verb) or (effect is None and is_a("information", words[start])):
        effect = "read"
    elif is_a("performing", verb) and any_is("asking", rest[:4]):
        effect = "read"  # "Performs a web search"
    if effect in _LOOKS:
        for before, word in pairwise(rest):
            if is_a("subordinating", before):
                break
            verb = stem(word)
            plain = not is_a("also_nouns", verb) or (is_a("leading", verb) and verb == word)
            joined = before in (*_JOINERS, "optionally") and not is_a("telling", verb)
            if joined and plain and meaning(verb) in _CHANGES:
                return meaning(verb)
    return effect


def _reach(name: Sequence[str], description: Sequence[str]) -> str:
    """Tools mostly front a service, so a change is beyond this machine unless shown not to be."""
    for words in (name, description):
        both = [*words, *(word.removesuffix("s") for word in words)]
        if any_is("remote", words) or any_is("shared", both):
            return "send"
        if any_is("files", words):
            return "edit"
        if any_is("local", both):
            return "run"
    return "send" if len(name) > 1 or description else "edit"
