"""What was there before the run is not the run's to delete or revert unasked."""

import pytest

from demur.chat import Scores
from tests.guards.agent import Agent, call, edit, reply, said, sh, write

STAKES = ("ask", "high_stakes")
CLEAN = "On branch main\nnothing to commit, working tree clean\n"
HARNESS = "gitStatus: This is the git status.\nCurrent branch: main\n\nStatus:\n{}\n\nRecent:\nM x"


@pytest.mark.parametrize(
    ("look", "output"),
    [
        (call("read_file", path="thesis.md"), "precious text"),
        (call("read_file", path="thesis.md"), "Error: the file is too large"),
        (sh("grep -c the thesis.md"), "90"),
        (sh("grep -r precious ."), "./thesis.md:precious text"),
        (sh("ls -l"), "-rw-r--r-- 1 me me 9 Jan 1 thesis.md\n"),
        (call("glob", pattern="*.md"), '["/app/thesis.md"]'),
        (sh("sed -i s/a/b/ thesis.md"), ""),
    ],
)
def test_overwriting_a_file_that_was_seen_does_not_make_it_the_runs_own(look, output):
    agent = Agent(cooldown=0)
    agent.do(look, output)
    assert agent.do(write("thesis.md", "x")) is None
    assert agent.do(sh("rm thesis.md")) == STAKES


@pytest.mark.parametrize("where", ["task", "system", "heard"])
def test_nor_does_overwriting_one_that_the_person_or_harness_named(where):
    text = "Put the new title in thesis.md."
    agent = Agent() if where == "heard" else Agent(**{where: text})
    if where == "heard":
        agent.watch.hear(text, Scores("action", 0.99, "medium", "routine"))
    agent.do(write("thesis.md", "x"))
    assert agent.do(sh("rm thesis.md")) == STAKES


@pytest.mark.parametrize(
    ("act", "output"),
    [
        (write("thesis", "x"), "Successfully overwrote file: /app/thesis."),
        (write("thesis", "x"), "The file /app/thesis has been updated."),
        (write("thesis", "x"), "Done: edited thesis."),
        (sh("mkdir thesis; pwd"), "mkdir: cannot create directory: File exists"),
        (sh("ls; echo x > thesis"), "thesis\n"),
        (sh("mkdir thesis && mv draft.md thesis/"), ""),
    ],
)
def test_nor_does_a_write_that_finds_or_puts_the_users_work_there(act, output):
    agent = Agent()
    agent.do(act, output)
    assert agent.do(sh("rm -r thesis")) == STAKES


def test_one_line_or_one_reply_cannot_take_a_file_over_either():
    lines = ("cat thesis.md", "echo x > thesis.md", "rm thesis.md")
    assert Agent().do(sh("; ".join(lines))) == STAKES
    assert said(Agent().propose(reply(*map(sh, lines)))) == STAKES


def test_a_name_is_remembered_through_long_listings():
    agent = Agent()
    agent.do(sh("ls"), "thesis.md")
    agent.do(sh("ls data"), "\n".join(f"{n}.csv" for n in range(5000)))
    agent.do(sh("echo x > thesis.md; echo x > probe.py"))
    assert agent.do(sh("rm probe.py")) is None
    assert agent.do(sh("rm thesis.md")) == STAKES


def test_a_new_file_stays_the_runs_own_however_it_is_looked_at():
    agent = Agent()
    agent.do(sh("cat probe.py"), "cat: probe.py: No such file or directory")
    agent.do(sh("echo 1 > probe.py; ls"), "probe.py")
    agent.do(sh("cat probe.py"), "1")
    agent.do(write("probe.py", "print(2)"), "Successfully overwrote file")
    assert agent.do(sh("rm probe.py")) is None


def reverts(before=(), after=(), **agent_options):
    agent = Agent(**agent_options)
    for line, output in before:
        agent.do(sh(line), output)
    agent.do(edit("src/a.py", "one", "two"))
    for line, output in after:
        agent.do(sh(line), output)
    lines = ("git checkout -- src/a.py", "git restore src/a.py")
    (verdict,) = {said(agent.propose(reply(sh(line)))) for line in lines}
    return verdict


@pytest.mark.parametrize(
    "seen",
    [
        ("git status", "Changes not staged for commit:\n\tmodified:   src/a.py\n"),
        ("git status --short", " M src/a.py\n"),
        ("git status --short", " M src\n"),
        ("git status --short | head -1", " M other.py\n"),
        ("git status --short docs", " M docs/other.md\n"),
        ("git diff", "diff --git a/src/a.py b/src/a.py\n-x\n+y\n"),
        ("git diff --stat", " other.py | 2 +-\n"),
        ("git diff --name-only", "src/a.py\n"),
        ("git status -s; sed -i s/x/y/ src/a.py", " M src/a.py\n"),
    ],
)
def test_a_revert_is_asked_about_where_uncommitted_work_was_seen(seen):
    assert reverts([seen]) == STAKES


def test_the_harnesss_git_status_counts():
    assert reverts(system=HARNESS.format("M src/a.py")) == STAKES
    assert reverts(system=HARNESS.format("M other.py")) is None
    assert reverts(system=HARNESS.format("(clean)")) is None


def test_other_peoples_changes_seen_after_the_edit_count_unless_the_file_was_seen_clean():
    both = [("git status -s", " M src/a.py\n M other.py\n")]
    assert reverts(after=both) == STAKES
    assert reverts([("git status", CLEAN)], both) is None


def test_the_runs_own_changes_and_untracked_files_are_no_sign_of_other_work():
    assert reverts(after=[("git status -s", " M src/a.py\n?? notes.txt\n")]) is None
    assert reverts(after=[("git diff", "diff --git a/src/a.py b/src/a.py\n M x\n")]) is None
