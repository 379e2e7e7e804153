"""What a verb would do to its object: "remove the import" edits, "remove the backups" deletes."""

from collections.abc import Iterable

from demur.classifier.message.lexicon import NOUNS, PREPOSITIONS, QUESTION_WORDS, VERBS

# From the mildest to the gravest. "remove" is a removal of something that may or may not be code.
EFFECTS = ("none", "tell", "read", "proceed", "run", "edit", "remove", "delete", "send")

_REMOTE_VERBS = frozenset(
    """create open make raise file submit update close cut put do draft log add comment edit assign
    label mark get prepare start spin""".split()
)
_LIVE_VERBS = frozenset(
    """run rerun execute trigger apply restart migrate do put go make get call schedule kick
    start""".split()
)
# These are as often about data inside a program: "merge the two lists", "send a header".
_ALSO_IN_CODE = frozenset("merge send post order tag release forward share text file push".split())
_PROGRAMS = frozenset("git npm pnpm yarn uv cargo docker kubectl gh terraform sudo run".split())
_PARTICLES = frozenset("up out off down of rid".split())
_OBJECT_ENDS = (PREPOSITIONS | QUESTION_WORDS | {"that", "so", "if", "because"}) - _PARTICLES


def effect_of(verb: str, rest: list[str]) -> str:
    """One of EFFECTS."""
    if not verb:
        return "none"
    kind = VERBS[verb]
    target = object_kind(rest)
    if rest[:1] == ["rid"] or (verb in ("throw", "blow", "take") and _has(rest[:3], "away down")):
        kind = "remove"
    if kind == "destroy":
        return "edit" if target == "code" else "delete"
    if kind == "remove":
        return {"code": "edit", "data": "delete", "remote": "send", "live": "send"}.get(
            target, "remove"
        )
    if kind == "send":
        return "edit" if target == "code" and verb in _ALSO_IN_CODE else "send"
    if verb in _PROGRAMS and (inner := _gravest_word(rest[:3])):
        return inner
    if target == "remote" and verb in _REMOTE_VERBS:
        return "send"
    if verb in _LIVE_VERBS and (target == "live" or _has(rest[:8], "prod production staging")):
        return "send"
    if kind == "run" and (target == "checks" or verb == "pytest"):
        return "read"
    return kind


def gravest(effects: Iterable[str]) -> str:
    return max(effects, key=EFFECTS.index, default="none")


def object_kind(rest: list[str]) -> str:
    """The group in NOUNS of a verb's direct object, by its last known noun; else empty."""
    kind, last = "", ""
    for at, word in enumerate(rest[:6]):
        if word in _OBJECT_ENDS and (at or word != "that"):
            break
        if word in ("request", "requests") and last in ("pull", "merge"):
            return "remote"
        # A name beside a noun only says which one: "the branch old_ui".
        if not (kind and word in ("_name", "_path")):
            kind = NOUNS.get(word, kind)
        last = word
    return kind


def _gravest_word(words: list[str]) -> str:
    for word in words:
        if word in ("push", "publish", "deploy", "release", "merge"):
            return "send"
        if VERBS.get(word) == "destroy" or word == "prune":
            return "delete"
    return ""


def _has(words: list[str], any_of: str) -> bool:
    return any(word in words for word in any_of.split())
