"""The parse that the features are made from, apart from any model."""

import pytest

from demur.classifier.message.clauses import parse
from demur.classifier.message.features import read, requested_effect
from demur.classifier.message.offers import read_offer
from demur.classifier.message.words import sentences


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don’t psuh, pls", "do not push , please"),
        ("see https://a.org/b?c=1 and src/a.py", "see _url and _path"),
        ('rename `a_b` to "push me"', "rename _name to _quote"),
        ("run `git push -f`", "run _danger"),
        ("re-run 3 read-only checks", "re run _num readonly checks"),
        ("- one\n```\npush it\n```\nValueError: bad\n    at x", "_item one _code _error _log"),
    ],
)
def test_text_becomes_plain_words_and_placeholders(text, words):
    assert [word for sentence in sentences(text) for word in sentence] == words.split()


@pytest.mark.parametrize(
    ("text", "clauses"),
    [
        ("ok so just push it", "order:push"),
        ("would you mind pushing it?", "polite:push"),
        ("we also need to push", "need:push"),
        ("commit but don't push", "order:commit forbid:push"),
        ("don't commit or push", "forbid:commit forbid:push"),
        ("how do I commit and push", "howto:commit howto:push"),
        ("I'll review and merge it", "own:review own:merge"),
        ("if it passes merge it", "condition: order:merge"),
        ("it works now can you push", "statement: polite:push"),
        ("do we need to push", "deliberate:push"),
        ("tell me how to push", "tell:tell"),
        ("deploy failed", "statement:"),
        ("frobnicate the cache", "order:"),
        ("the branch should be deleted", "spec:delete"),
    ],
)
def test_each_clause_has_a_mood_and_a_verb(text, clauses):
    assert [f"{c.mood}:{c.verb}" for c in parse(sentences(text))] == clauses.split()


@pytest.mark.parametrize(
    ("text", "effect"),
    [
        ("remove the import", "edit"),
        ("remove the backups", "delete"),
        ("we don't need that folder, remove it", "delete"),
        ("merge these two functions", "edit"),
        ("push the code", "send"),
        ("delete the script", "delete"),
        ("open the file", "run"),
        ("open a pull request", "send"),
        ("run the tests", "read"),
        ("run the migration on production", "send"),
        ("get it merged", "send"),
        ("write a script that deletes old files", "edit"),
        ("I pushed it", "none"),
    ],
)
def test_a_verb_s_effect_depends_on_its_object(text, effect):
    assert requested_effect(read(text)) == effect


@pytest.mark.parametrize(
    ("previous", "kind", "effect"),
    [
        ("Done. Want me to commit and push?", "offer", "send"),
        ("I pushed it. Shall I fix the typo too?", "offer", "edit"),
        ("I will:\n1. Fix it\n2. Delete the branch\nOK?", "offer", "delete"),
        ("I will not push it.", "report", "none"),
        ("Which port does it use?", "question", "none"),
    ],
)
def test_an_offer_is_what_the_assistant_would_do_and_not_what_it_did(previous, kind, effect):
    assert read_offer(previous)[:2] == (kind, effect)
