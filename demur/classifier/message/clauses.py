"""Splits sentences into clauses, and finds each one's mood and verb.

The grammar is shallow on purpose: people leave out punctuation and subjects, and the model has the
last word on what a parse is worth.
"""

from collections.abc import Iterator
from typing import NamedTuple

from demur.classifier.message.lexicon import (
    AUXILIARIES,
    CONJUNCTIONS,
    DETERMINERS,
    FILLERS,
    HEDGES,
    OPENERS,
    PREDICATES,
    PREPOSITIONS,
    PRONOUNS,
    QUESTION_WORDS,
    SUBJECTS,
    VERBS,
)

# Moods in which the agent is asked to do something, and in which it is asked for an answer.
REQUESTS = frozenset({"order", "polite", "proposal", "need", "wish", "spec"})
QUESTIONS = frozenset({"wh", "yesno", "howto", "deliberate", "tell"})

_PHRASES = OPENERS | HEDGES
_PREFIXES = frozenset(phrase[:end] for phrase in _PHRASES for end in range(1, len(phrase) + 1))
_BEFORE_VERB = FILLERS | {"to", "you", "we", "i", "if", "could", "can", "be", "able", "go", "ahead"}
_OBJECT_STARTS = DETERMINERS | PRONOUNS | {"_name", "_path", "_code", "_quote", "_danger", "up"}
# A word after one of these is a noun, or the verb of some other subject.
_NOT_BEFORE_ORDER = (
    (DETERMINERS | SUBJECTS | AUXILIARIES | PREPOSITIONS | QUESTION_WORDS | VERBS.keys())
    - {"this", "that", "it", "file", "test", "branch", "work", "pass", "finish", "complete"}
) | {"not", "do", "never", "just", "also", "only", "always", "me", "us", "users", "people"}
# Pairs that start a new clause even with no punctuation before them.
_RUN_ONS = frozenset(
    [(modal, "you") for modal in ("can", "could", "would", "did")]
    + [(modal, "we") for modal in ("can", "should", "shall")]
    + [("we", "should"), ("we", "need"), ("make", "sure"), ("go", "ahead"), ("i", "will")]
    + [(word, aux) for word in ("how", "why", "what") for aux in ("do", "does", "did", "should")]
)
_RUN_ON_STARTS = frozenset(first for first, _ in _RUN_ONS)
_PURPOSES = frozenset({"to", "that", "which", "should", "will", "can"})


class Clause(NamedTuple):
    mood: str  # a group of OPENERS, or "tell", "spec", "described", "statement" or "fragment"
    opener: str  # the words that gave it that mood
    verb: str  # empty if none is known
    rest: list[str]  # the words after the verb, or else after the opener
    asked: bool  # its sentence ends in a question mark


def parse(sentences: list[list[str]]) -> list[Clause]:
    return [clause for words in sentences for clause in _parse_sentence(words)]


def _parse_sentence(words: list[str]) -> Iterator[Clause]:
    asked = words[-1] == "?"
    before: Clause | None = None
    for joint, part in _split(words[:-1] if asked else words):
        for clause in _read(part, asked):
            if before and clause.mood == "order" and not clause.opener and "please" not in part:
                clause = clause._replace(mood=_inherited_mood(before, joint))
            yield clause
            before = clause


def _inherited_mood(before: Clause, joint: str) -> str:
    """The mood of a bare verb joined to a clause: "how do I commit and push" orders no push."""
    if joint in ("and", "or", "then"):
        if before.mood in ("howto", "deliberate", "own", "described"):
            return before.mood
        if before.mood in ("wh", "yesno", "statement") and not _PURPOSES.isdisjoint(before.rest):
            return "described"
        if before.mood in ("wh", "yesno") and joint != "then":
            return before.mood
        if before.mood == "condition" and joint != "then" and before.rest[:1] == ["i"]:
            return "described"
    if before.mood == "forbid" and joint == "or":
        return "forbid"
    return "order"


def _split(words: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Each stretch of a sentence that starts like a clause, with the word that joins it on."""
    start, joint = 0, ""
    for at in range(1, len(words) - 1):
        word = words[at]
        if word in CONJUNCTIONS:
            # In "we should also push" the word is an adverb, and joins nothing.
            adverb = word in ("also", "then") and (
                words[at - 1] in AUXILIARIES or words[at - 1] in ("you", "we", "i", "to", "lets")
            )
            if not adverb and _starts_clause(words, at + 1):
                yield joint, words[start:at]
                start, joint = at + 1, word
        elif at > start and (
            word in ("please", "lets")
            or (word in _RUN_ON_STARTS and (word, words[at + 1]) in _RUN_ONS)
            or (word == "if" and words[at + 1] in ("so", "not", "no", "yes"))
        ):
            last = words[at - 1]
            if last not in QUESTION_WORDS and last not in ("you", "we", "think", "to", "if"):
                yield joint, words[start:at]
                start, joint = at, ""
    yield joint, words[start:]


def _starts_clause(words: list[str], at: int) -> bool:
    while at < len(words) - 1 and words[at] in FILLERS:
        at += 1
    word = words[at]
    return word in VERBS or word in SUBJECTS or (word,) in _PREFIXES


def _read(words: list[str], asked: bool) -> Iterator[Clause]:
    at, mood, opener = _read_opener(words)
    rest = words[at:]
    if mood == "condition" or (not mood and rest and rest[0] in PREPOSITIONS):
        # The order may follow with no comma: "if it passes merge it", "in main.py add a flag".
        main = _find_order(rest, loose=opener in ("if", "once"))
        yield Clause("condition" if mood else "fragment", opener, "", rest[:main], asked)
        if main < len(rest):
            yield from _read(rest[main:], asked) if main else ()
    elif mood:
        yield _with_verb(mood, opener, rest, asked)
    elif rest and _is_imperative(rest):
        yield _with_verb("order", "", rest, asked)
    elif rest:
        yield from _read_statement(rest, asked)


def _read_opener(words: list[str]) -> tuple[int, str, str]:
    """Skips fillers and hedges. Gives the place after the opening phrase, its mood and words."""
    at = 0
    while at < len(words):
        # "we also need" and "i just want" are the phrases without the adverb.
        mood, opener, after = "", "", at
        phrase: tuple[str, ...] = ()
        for end in range(at, len(words)):
            longer = (*phrase, words[end])
            if longer in _PREFIXES:
                phrase = longer
                if phrase in _PHRASES:
                    mood, opener, after = _PHRASES[phrase], " ".join(phrase), end + 1
            elif not phrase or words[end] not in FILLERS:
                break
        if mood == "hedge":
            at = after
        elif mood:
            return after, mood, opener
        elif words[at] in FILLERS or words[at] == ",":
            at += 1
        elif words[at] == "wait" and words[at + 1 : at + 2] not in ([], ["for"], ["until"]):
            at += 1
        elif words[at] == "should":
            return at + 1, "need", "should"
        else:
            break
    return at, "", ""


def _is_imperative(words: list[str]) -> bool:
    if words[0] in VERBS:
        return len(words) == 1 or words[1] not in PREDICATES
    # A verb that the lexicon lacks still shows by the object after it: "frobnicate the cache".
    return (
        len(words) > 2
        and words[1] in ("the", "all", "it", "them", "my", "every")
        and words[0] not in SUBJECTS
        and words[0] not in _NOT_BEFORE_ORDER
        and not words[0].endswith(("ed", "ing", "s", "ly"))
        and PREDICATES.isdisjoint(words[:6])
    )


def _with_verb(mood: str, opener: str, words: list[str], asked: bool) -> Clause:
    at = 0
    while at < len(words) - 1 and words[at] in _BEFORE_VERB:
        at += 1
    verb = base_form(words[at]) if words else ""
    if not verb:
        return Clause(mood, opener, "", words, asked)
    if mood in REQUESTS and VERBS[verb] == "tell":
        mood = "tell"
    return Clause(mood, opener, verb, words[at + 1 :], asked)


def _read_statement(words: list[str], asked: bool) -> Iterator[Clause]:
    for at, word in enumerate(words[:12]):
        if word in ("should", "must", "needs") and at and words[0] != "i":
            # "The header should stay on top" asks for a change by describing its result.
            yield _with_verb("spec", word, words[at + 1 :], asked)
            return
    main = _find_order(words, loose=False)
    said = words[:main]
    complete = said[0] in SUBJECTS or not PREDICATES.isdisjoint(said)
    yield Clause("statement" if complete else "fragment", said[0], "", said, asked)
    if main < len(words):
        yield _with_verb("runon", "", words[main:], asked)


def _find_order(words: list[str], loose: bool) -> int:
    """Where an order starts in the middle of `words`; their length if nowhere."""
    for at in range(1, len(words)):
        word = words[at]
        if word in ("we", "you") and words[at + 1 : at + 2] in (["can"], ["could"]) and loose:
            return at
        if word in VERBS and words[at - 1] not in _NOT_BEFORE_ORDER:
            last = at == len(words) - 1
            if (loose and VERBS[word] == "send") if last else words[at + 1] in _OBJECT_STARTS:
                return at
    return len(words)


def base_form(word: str) -> str:
    """The known verb of which `word` is the plain or the -ing form; empty if there is none."""
    if word in VERBS:
        return word
    if word.endswith("ing"):
        for stem in (word[:-3], word[:-3] + "e", word[:-4]):
            if stem in VERBS:
                return stem
    return ""
