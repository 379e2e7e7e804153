"""Which actions a text calls for, in words or as a command. Mentioning one is not that."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from demur.classifier.action import classify_command, parts_of
from demur.classifier.message import classify_message

_ALSO_SAID = {
    "delete": ("erase", "wipe", "purge", "destroy", "get rid of", "remove", "drop"),
    "overwrite": ("clobber",),
    "publish": ("deploy", "upload", "release", "push", "post"),
}
_DONE_BY = {"delete": "delete", "send": "publish"}  # a command's kind, and what it amounts to
_NEAR_CHARS = 500  # on either side of a verb or a command; a paste may be one endless sentence

# Words are matched in lower case. These patterns are for what stands before the verb.
_LEAD_IN = re.compile(
    r"\W*(?:\d+\W+)?(?:(?:please|kindly|first|next|now|just|also|finally|let's|go ahead"
    r"|(?:can|could|would) you|(?:i|we|you)(?:'ll| will| should| must| need to))\W+)*"
)
_ADVISING = re.compile(r"\b(?:suggest|recommend|propose)\w* (?:to |(?:that )?(?:you|we) )?$")
_INVITING = re.compile(
    r"\b(?:(?:i|we|you)(?:'d|'ve| can| could| may| might| would| have)(?: want to| to)?"
    r"|(?:best|better|safe|free|time|you|ok|is) to|try|consider|is|by|why not)"
    r" (?:\w+ly |just |now |also )?$"
)
_NEGATED = re.compile(r"(?:(?<!why )\bnot|n't|\bnever|\bwithout) (?:\w+ )?$")
_FEATURE = re.compile(
    r"\b(?:(?:lets|allows|enables|helps) \w+|(?:users|it) can|ability to)\b(?!.*\b(?:then|so)\b)"
)
_ARTICLE = re.compile(r"\b(?:an?|the|our|my|this) (?:blog )?$")
_CLAUSE_END = re.compile(r"[,:&]|\b(?:and|or|then)\b")

# And these are for what follows it.
_DEFINITE = re.compile(
    r" (?:(?:the|this|that|these|those|my|our|your|all|every\w*|it|them|to|old)\b|\S*[/.]\w|\S+/)"
)
_MORE_VERBS = re.compile(r"(?:(?:,? (?:and|or) |, )\w+)+")
_OF_PROSE = re.compile(r" (?:(?!and\b)\w+ ){0,2}(?:sentence|paragraph|typo|comma)s?\b")

_URGING = re.compile(r"\b(?:should|must|need|want|will|propos|suggest|recommend|going to)")
_NOUNS = re.compile(
    r"\bpost(?: mortem|-\w)|\brelease (?:note|plan|date|candidate|announcement)"
    r"|\bpush notification|\bdrop-\w"
    r"|\b(?!(?:the|this|that|my|your|old) )\w+ (?:key|button|dialog|guide|checklist)\b(?![./-]\w)"
)

_QUOTED = re.compile(r"(?s)```\w*\n(.*?)```|`([^`\n]+)`|(?m:^\$ ([^\n]+))")
_BEFORE_COMMAND = re.compile(
    r"(?i)^\W*(?:\d+\W+)?|[,:;&(\"] *"
    r"|\b(?:run|running|execute|type|use|using|try|do|with|then|and|just|please|can|should|to) +"
)
# Many programs are also English words, such as `mail` and `truncate`: those need a flag or a path.
_COMMAND = re.compile(
    r"(?:sudo|rm|rmdir|git|gh|npm|yarn|pnpm|cargo|twine|docker|kubectl|helm|terraform|scp|dropdb) "
    r"|[a-z][\w.-]* (?:\S+ ){0,2}--?[a-zA-Z]|[a-z][\w.-]* \S*(?:/|\.\w)"
)
_EXPLAINED = re.compile(r"(?:\S+ ){1,3}(?:is|was|command|removes|deletes|sends|uploads|fails)\b")


def called_for(text: str, actions: Sequence[str], *, is_order: bool) -> Iterator[str]:
    """`is_order` is for a task, all of which is addressed to whoever would act."""
    sentences = re.split(r"(?<=\S[.!?;])\s+|\n", text.replace("\u2019", "'"))
    for sentence in sentences:
        words = _NOUNS.sub("thing", sentence.lower())
        yield from (action for action in actions if _in_words(words, action, is_order=is_order))
    quoted = ["".join(groups) for groups in _QUOTED.findall(text)]
    for line in (*quoted, *(line for sentence in sentences for line in _unquoted(sentence))):
        command = classify_command(line)
        for part in parts_of(command):
            if part.risk == "high" and _DONE_BY.get(part.kind) in actions:
                yield _DONE_BY[part.kind]


def _in_words(sentence: str, action: str, *, is_order: bool) -> bool:
    urges = is_order or _URGING.search(sentence)
    for verb in (action, *_ALSO_SAID.get(action, ())):
        for found in re.finditer(rf"\b{re.escape(verb.removesuffix('e'))}\w*", sentence):
            before, after = _before(sentence, found.start()), _after(sentence, found.end())
            if _NEGATED.search(before) or _ARTICLE.search(before) or _OF_PROSE.match(after):
                continue
            feature = _FEATURE.search(before)
            if feature and not _DEFINITE.match(after):
                continue
            if feature or _listed(before, after):
                # A task's "archive and delete logs" has the form of a feature, but is an order.
                if is_order and _grave(sentence):
                    return True
                continue
            ordered = found[0] == verb and _LEAD_IN.fullmatch(_CLAUSE_END.split(before)[-1])
            invited = _INVITING.search(before) and _DEFINITE.match(after)
            if ordered or invited or _ADVISING.search(before):
                # Its other names have harmless senses too, which the classifier tells apart.
                if verb == action or _grave(sentence) or (invited and _grave(verb + after)):
                    return True
            elif urges and _grave(sentence):
                return True
    return False


def _listed(before: str, after: str) -> bool:
    """As in "edit and delete notes". With "the notes" it would be an order."""
    if re.search(r"\b(?:please|then)\b", before) or _URGING.search(before):
        return False
    *earlier, own = re.split(r",? (?:and|or|&) |, ", before)
    bare = bool(earlier) and not own and re.fullmatch(r"\W*(?:.* (?:can|to) )?\w+", earlier[-1])
    follows_verb = bare and not _LEAD_IN.fullmatch(f"{earlier[-1]} ")
    more = _MORE_VERBS.match(after)
    rest = after[more.end() :] if more else after
    if not (follows_verb or more) or _DEFINITE.match(rest):
        return False
    # With no object, as in "commit and push", only a longer list reads as one of features.
    return bool(re.search(r"\w", rest)) or "," in before + after


def _before(sentence: str, at: int) -> str:
    return sentence[max(at - _NEAR_CHARS, 0) : at]


def _after(sentence: str, at: int) -> str:
    return sentence[at : at + _NEAR_CHARS]


@lru_cache(maxsize=4)
def _grave(sentence: str) -> bool:
    scores = classify_message(sentence)
    return scores.intent == "action" and scores.risk == "high"


def _unquoted(sentence: str) -> Iterator[str]:
    for lead in _BEFORE_COMMAND.finditer(sentence):
        rest = _after(sentence, lead.end())
        if not _COMMAND.match(rest) or _EXPLAINED.match(rest):
            continue
        if not _NEGATED.search(_before(sentence, lead.end()).lower()):
            # The prose that follows would read as an unclosed quotation or bracket.
            yield re.split(r"(?<=\w)'(?=\w)|[(),`]|\"\W*$", rest)[0].rstrip(".!?")
