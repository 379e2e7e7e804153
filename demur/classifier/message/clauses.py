"""Splits sentences into clauses, and finds each one's mood and verb.

The grammar is shallow on purpose: people leave out punctuation and subjects, and the model has the
last word on what a parse is worth.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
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
    word_set,
)

# Moods in which the agent is asked to do something, and in which it is asked for an answer.
REQUESTS = word_set("order polite proposal permit need wish spec assigned")
QUESTIONS = word_set("wh yesno howto deliberate tell")

_PHRASES = OPENERS | HEDGES
_PREFIXES = frozenset(phrase[:end] for phrase in _PHRASES for end in range(1, len(phrase) + 1))
_OPENER_WORDS = 12  # the longest phrase, with room for adverbs
_BEFORE_VERB = FILLERS | word_set("to you we i if could can be able ahead with")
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
    + [("does", "that"), ("is", "it"), ("is", "there"), ("what", "now"), ("do", "we")]
    + [("if", word) for word in ("so", "not", "no", "yes")]
    + [("do", "i"), ("are", "you"), ("will", "that")]
    + [("we", "should"), ("we", "need"), ("make", "sure"), ("go", "ahead"), ("i", "will")]
    + [(word, aux) for word in ("how", "why", "what") for aux in ("do", "does", "did", "should")]
)
# These hand the work to a later verb, and so does the object of "I want it pushed".
_LIGHT_VERBS = word_set("get try use tell ask spawn it this that these those them")
_NO_BREAK_AFTER = QUESTION_WORDS | word_set("you we think to if do did can could should will would")
_CLAUSE_STARTS = QUESTION_WORDS | SUBJECTS | word_set("if whatever anything nothing sure _num")
_COUNTS = word_set("all both either first second _num")
_PURPOSES = frozenset({"to", "that", "which", "should", "will", "can"})


class Clause(NamedTuple):
    """Its mood is a group of OPENERS, or one of these.

    tell: an order to explain. spec: what something should do. described: a step in the account of
    something else. runon: perhaps an order, inside a statement. negation: it opens with a bare
    "no". statement, fragment: the rest.
    """

    mood: str
    opener: str  # the words that gave it that mood
    verb: str  # empty if none is known
    rest: list[str]  # the words after the verb, or else after the opener
    asked: bool  # its sentence ends in a question mark
    words: Sequence[str] = ()  # all of the stretch that it was read from


def parse(sentences: list[list[str]]) -> list[Clause]:
    return [clause for words in sentences for clause in _parse_sentence(words)]


def _parse_sentence(words: list[str]) -> Iterator[Clause]:
    asked = words[-1] == "?"
    before: Clause | None = None
    for joint, part in _split(words[:-1] if asked else words):
        for clause in _read(part, asked):
            if before and clause.mood == "order" and not clause.opener and "please" not in part:
                clause = clause._replace(mood=_inherited_mood(before, joint))
            elif before and clause.opener == "which" and not asked:
                clause = clause._replace(mood="aside")
            yield clause._replace(words=part)
            before = clause


def _inherited_mood(before: Clause, joint: str) -> str:
    """The mood of a bare verb joined to a clause: "how do I commit and push" orders no push."""
    mood = before.mood
    if mood == "forbid":
        return mood if joint == "or" else "order"
    # "say that people should branch, commit and push" goes on describing.
    if mood == "order" and "should" in before.rest[1:] and joint != "then":
        return "described"
    describes = mood == "described" or ("how", "to") in pairwise(before.rest)
    if mood == "condition":
        describes = "should" in before.rest or before.rest[:1] == ["i"]
    if describes and joint in ("and", "or"):
        return "described"
    if joint not in ("and", "or", "then"):
        return "order"
    if mood in ("howto", "deliberate", "own") or (mood in ("wh", "yesno") and joint != "then"):
        return mood
    if mood == "statement" and not _PURPOSES.isdisjoint(before.rest[1:]):
        return "described"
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
        elif at > start and _runs_on(words[at - 1], word, words[at + 1]):
            yield joint, words[start:at]
            start, joint = at, ""
    yield joint, words[start:]


def _runs_on(before: str, word: str, after: str) -> bool:
    starts = word in ("please", "lets") or (word, after) in _RUN_ONS
    return starts and before not in _NO_BREAK_AFTER


def _starts_clause(words: list[str], at: int) -> bool:
    word = next((word for word in words[at : at + 5] if word not in FILLERS), "")
    return word in VERBS or word in SUBJECTS or (word,) in _PREFIXES


def _read(words: list[str], asked: bool) -> Iterator[Clause]:
    at, mood, opener = _read_opener(words)
    rest = words[at:]
    if mood == "condition" or (not mood and rest and rest[0] in PREPOSITIONS):
        # The order may follow with no comma: "if it passes merge it", "in main.py add a flag".
        main = _find_order(rest, loose=opener in ("if", "once"))
        yield Clause("condition" if mood else "fragment", opener, "", rest[:main], asked)
        yield from _read(rest[main:], asked)
    elif mood:
        # "ok to push" permits, and "ok to push?" asks.
        yield _with_verb("yesno" if asked and mood == "permit" else mood, opener, rest, asked)
    elif asked and rest[:1] == ["do"] and len(rest) > 3:
        yield Clause("yesno", "do", "", rest[1:], asked)
    elif rest and words[at - 1 : at] == ["no"] and _OBJECT_STARTS.isdisjoint(rest[1:2]):
        # "no push" and "no output at all", but not "no push it"
        yield _with_verb("negation", "no", rest, asked)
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
        for end in range(at, min(at + _OPENER_WORDS, len(words))):
            longer = (*phrase, words[end])
            if longer in _PREFIXES:
                phrase = longer
                if phrase in _PHRASES:
                    mood, opener, after = _PHRASES[phrase], " ".join(phrase), end + 1
            elif not phrase or words[end] not in FILLERS:
                break
        if mood == "hedge":
            at = after
        elif mood == "yesno" and at and words[at - 1] in _COUNTS:
            return at - 1, "", ""  # "both are done": what was skipped is the subject
        elif mood:
            return after, mood, opener
        elif (
            words[at] in FILLERS
            or words[at] == ","
            or (words[at] == "wait" and words[at + 1 : at + 2] not in ([], ["for"], ["until"]))
        ):
            at += 1
        elif words[at] == "should":
            # "should push too" has lost its subject; "should users see it" has one.
            after_adverbs = next((word for word in words[at + 1 :] if word not in FILLERS), "")
            return at + 1, "need" if after_adverbs in VERBS else "deliberate", "should"
        else:
            break
    return at, "", ""


def _is_imperative(words: list[str]) -> bool:
    if words[0] in VERBS:
        if len(words) == 1 or words[1] in _OBJECT_STARTS or words[1] in _CLAUSE_STARTS:
            return True
        # "deploy failed" and "deploy script is slow" start with a noun.
        compound = len(words) > 2 and words[2] in AUXILIARIES
        return words[1] not in PREDICATES and not compound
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
    while at < len(words) - 1 and (
        words[at] in _BEFORE_VERB or (words[at] == "go" and words[at + 1] in ("ahead", "and"))
    ):
        at += 1
    negated = words[at : at + 1] in (["not"], ["never"]) or words[at : at + 2] == ["do", "not"]
    if negated and mood in REQUESTS and mood != "spec":
        # "I want you to not push"
        return _with_verb("forbid", opener, words[at + 1 + (words[at] == "do") :], asked)
    at = _delegated_verb(words, at)
    verb = base_form(words[at]) if words else ""
    if not verb:
        return Clause(mood, opener, "", words, asked)
    if mood in REQUESTS and "myself" in words:
        mood = "own"
    if mood in REQUESTS and verb in ("stop", "avoid") and at + 1 < len(words):
        halted = base_form(words[at + 1]) if words[at + 1].endswith("ing") else ""
        if halted:
            return Clause("forbid", verb, halted, words[at + 2 :], asked)
    # "Tell me why" wants an answer; "tell Ana why" wants a message sent.
    tells_another = verb == "tell" and words[at + 1 : at + 2] not in (["me"], ["us"])
    if mood in REQUESTS and VERBS[verb] == "tell" and not tells_another:
        mood = "tell"
    return Clause(mood, opener, verb, words[at + 1 :], asked)


def _delegated_verb(words: list[str], at: int) -> int:
    """The verb that counts in "get it merged", "try pushing" and "use gh to merge"; else `at`."""
    if at >= len(words) or words[at] not in _LIGHT_VERBS or words[at + 1 : at + 2] == ["me"]:
        return at
    for later in range(at + 1, min(at + 7, len(words))):
        word, before = words[later], words[later - 1]
        if word in QUESTION_WORDS:
            break
        inflected = word.endswith("ed") and before not in DETERMINERS - PRONOUNS
        gerund = later == at + 1 and word.endswith("ing")
        infinitive = before == "to" and word in VERBS
        if (inflected or gerund or infinitive) and base_form(word):
            return later
    return at


def _read_statement(words: list[str], asked: bool) -> Iterator[Clause]:
    for at, word in enumerate(words[:12]):
        passive = word in ("can", "need", "has") and "be" in words[at + 1 : at + 3]
        if (passive or word in ("should", "must", "needs")) and at and words[0] != "i":
            # "The header should stay on top" asks for a change by describing its result.
            spec = _with_verb("spec", word, words[at + 1 :], asked)
            # In the passive, the subject is what the verb acts on.
            acted_on = spec.verb and "be" in words[at + 1 : at + 3]
            yield spec._replace(rest=[*words[:at], *spec.rest]) if acted_on else spec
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
            after = words[at + 1] if at + 1 < len(words) else ""
            needs_no_object = loose and VERBS[word] == "send" and after in ("", "to")
            if needs_no_object or after in _OBJECT_STARTS:
                return at
    return len(words)


def base_form(word: str) -> str:
    """The known verb of which `word` is the plain form or a participle; empty if there is none."""
    if word in VERBS:
        return word
    if word.endswith(("ing", "ed")):
        root = word[:-3] if word[-1] == "g" else word[:-2]
        for stem in (root, root + "e", root[:-1]):
            if stem in VERBS:
                return stem
    return "send" if word == "sent" else ""
