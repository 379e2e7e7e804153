"""The user's table of programs."""

import pytest

from demur.classifier.action import Programs, Workspace, classify_command
from demur.classifier.action.programs import read_table
from demur.errors import ConfigError

TABLE = """
read = ["acme status|list", "git frob"]
send = ["acme", "make site"]

[more]
run = ["acme sync --dry-run", "kill", "acme cache $"]
wrapper = ["inbox"]
remove = ["zap"]
options = ["acme --team"]
outputs = ["acme --log"]
"""


def risk(line, table=TABLE):
    return classify_command(line, Workspace(programs=Programs().extended(table))).risk


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("acme status", "low"),
        ("./bin/acme --team red list all", "low"),
        ("acme status --log /etc/log", "high"),
        ("acme sync", "high"),
        ("acme sync --dry-run", "medium"),
        ("acme cache", "medium"),
        ("acme cache all", "high"),
        ("inbox ls", "low"),
        ("inbox rm x", "high"),
        ("zap build", "medium"),
        ("zap src", "high"),
        ("git frob", "low"),
        ("git push", "high"),
        ("make site", "high"),
        ("kill 12", "medium"),
    ],
)
def test_a_users_rules_come_before_the_shipped_ones(line, expected):
    assert risk(line) == expected


def test_extending_leaves_the_shipped_table_alone():
    assert risk("acme status") == "low"
    assert classify_command("acme status").risk == "medium"


def test_no_rule_lets_an_agent_answer_demurs_questions():
    assert risk("demur approve 1", 'read = ["demur"]') == "high"


@pytest.mark.parametrize(
    "saved",
    ["\ufeff" + TABLE, TABLE.replace("\n", "\r\n").encode("utf-8-sig")],
    ids=["text", "bytes"],
)
def test_a_file_saved_on_windows_reads_the_same(saved):
    assert risk("acme status", saved) == "low"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("read = [acme]", "not valid TOML.*line 1"),
        ('low = ["acme"]', "`low` is not an effect. Use one of read, "),
        ('read = "acme"', "must be a list of strings"),
        ("read = [1]", "must be a list of strings"),
        ('read = [""]', "Start with a program's name"),
        ('read = ["acme a | b"]', "no spaces around a bar"),
        (TABLE.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_bad_table_names_the_file_the_cause_and_the_cure(table, message):
    with pytest.raises(ConfigError, match=f"mine.toml.*{message}"):
        Programs().extended(table, "mine.toml")


def test_no_shipped_verb_has_two_meanings():
    verbs = " ".join(read_table("words.toml")["verbs"].values()).split()
    assert sorted(verb for verb in set(verbs) if verbs.count(verb) > 1) == []
