"""What a verb would do to its object: "remove the import" edits, "remove the backups" deletes."""

from collections.abc import Iterable, Iterator

from demur.classifier.message.clauses import REQUESTS, Clause, base_form
from demur.classifier.message.lexicon import NOUNS, PREPOSITIONS, QUESTION_WORDS, VERBS, word_set

# From the mildest to the gravest. "remove" is a removal of something that may or may not be code.
EFFECTS = ("none", "tell", "read", "proceed", "run", "edit", "remove", "delete", "send")

_REMOTE_VERBS = word_set("""
    create open make raise file submit update close cut put do draft log add comment edit assign
    label mark get prepare start spin
""")
_LIVE_VERBS = word_set("""
    run rerun execute trigger apply restart migrate do put go make get call schedule kick start
""")
_REMOVALS = {"code": "edit", "value": "edit", "data": "delete", "remote": "send", "live": "send"}
# What these run is named by the next words: "git push", "retry the deploy".
_RUNNERS = word_set("""
    git npm pnpm yarn uv cargo docker kubectl gh terraform sudo run do retry trigger kick
""")
_PARTICLES = word_set("up out off down of rid")
_OBJECT_ENDS = (PREPOSITIONS | QUESTION_WORDS | {"that", "so", "if", "because"}) - _PARTICLES


def effects_of(clauses: list[Clause]) -> list[str]:
    """Each clause's effect, with "it" read from the clauses before."""
    effects = []
    topic = ""
    for at, clause in enumerate(clauses):
        effect = effect_of(clause.verb, clause.rest, topic)
        kinds = [NOUNS[word] for word in clause.rest if word in NOUNS]
        if clause.verb == "do" and clause.rest[:1] in ([], ["it"], ["that"], ["so"]):
            effect = gravest([effect, *_asked_about(clauses[max(at - 3, 0) : at])])
        elif clause.mood == "wish" and not clause.verb and kinds[:1] in (["remote"], ["live"]):
            effect = "send"  # "I want this in a PR"
        elif clause.mood in REQUESTS and not clause.verb:
            effect = _gravest_word(clause.rest[:5]) or effect  # "go ahead with the release"
        effects.append(effect)
        topic = kinds[-1] if kinds else topic
    return effects


def _asked_about(clauses: list[Clause]) -> Iterator[str]:
    """In "has it been merged? if not, do it" the deed is named by the question."""
    for clause in clauses:
        if clause.mood == "yesno":
            words = [clause.verb, *clause.rest[:12]]
            for at, word in enumerate(words):
                yield effect_of(base_form(word), words[at + 1 :])


def effect_of(verb: str, rest: list[str], topic: str = "") -> str:
    """One of EFFECTS. `topic` is the kind of thing that an "it" would stand for."""
    if not verb:
        return "none"
    kind = VERBS[verb]
    target = object_kind(rest)
    if rest[:1] == ["rid"] or (verb in ("throw", "blow", "take") and _has(rest[:3], "away down")):
        kind = "remove"
    if kind == "remove" and _has(rest[:3], "it them that those"):
        target = target or topic
    if verb == "tell" and rest[:1] not in (["me"], ["us"], ["the"], ["a"]):
        return "send"
    if kind == "destroy":
        if rest == ["_name"]:
            return "remove"  # a variable or a folder
        return "edit" if target in ("code", "value") else "delete"
    if kind == "remove":
        return _REMOVALS.get(target, "remove")
    if verb == "merge" and rest[:2] in (["main", "into"], ["master", "into"]):
        return "edit"
    if kind == "send":
        return "edit" if target == "value" else "send"
    if (verb in _RUNNERS or kind == "proceed") and (inner := _gravest_word(rest[:4])):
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
    for word in (base_form(word) or word for word in words):
        if word in ("push", "publish", "deploy", "deployment", "release", "merge", "apply"):
            return "send"
        if VERBS.get(word) == "destroy" or word in ("prune", "_danger"):
            return "delete"
    return ""


def _has(words: list[str], any_of: str) -> bool:
    return any(word in words for word in any_of.split())
