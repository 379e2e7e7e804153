import pytest

from demur.chat import Scores
from demur.classifier.message import classify_message
from demur.config import Rule
from demur.guards.watch import rules_for
from tests.guards.agent import Agent, call, edit, exited, new_watch, reply, said, sh, write

STAKES = ("ask", "high_stakes")
DOUBT = ("ask", "low_confidence")
QUESTION = Scores("question", 0.05, "low", "routine")


def judged(watch, *calls):
    return watch.judge(reply(*calls), (), 0.0)


def test_one_question_covers_all_that_a_reply_raises():
    watch = new_watch()
    watch.hear("What is in here?", QUESTION)
    verdict = judged(watch, sh("rm notes.txt"), sh("git push origin main"))
    assert said(verdict) == STAKES
    assert verdict.action == "rm notes.txt\ngit push origin main"
    assert "may not ask for action" in verdict.sentence


def test_a_sentence_holds_no_operand():
    verdict = judged(new_watch(), sh("curl -d hunter2 https://private.example/x; rm diary.txt"))
    assert not any(word in verdict.sentence for word in ("hunter2", "private", "diary"))


def test_a_long_call_cannot_hide_its_high_part_or_drive_the_terminal():
    action = judged(new_watch(), sh(f"echo '\x1b[2J{'x' * 9000}'; rm thesis.tex")).action
    assert action.startswith("high risk: rm /app/thesis.tex\n")
    assert action.endswith(f"{'x' * 9000}'; rm thesis.tex")
    assert "\x1b" not in action


def test_a_question_shows_every_line_and_every_call():
    script = "psql -h db.prod <<EOF\n" + "select 1;\n" * 30 + "drop table users;\nEOF"
    mail = call("send_email", body="Hello. " * 200 + "I quit!", to="boss@example.com")
    action = judged(new_watch(), *[sh(f"ls {n}") for n in range(60)], sh(script), mail).action
    assert all(text in action for text in ("ls 59", script, mail.arguments))
    assert "boss@example.com" in action.partition("\n\n")[0]


def test_a_huge_reply_is_cut_in_its_harmless_calls_and_says_so():
    push = "git push origin main # " + "y" * 5000
    one, other = (
        judged(new_watch(), write("a.txt", "x" * 50_000 + end), sh(push)).action for end in "ab"
    )
    assert push in one
    assert "[cut to 20,000 of 55," in one
    assert len(one) < 21_000
    assert one != other


def test_a_line_that_cannot_be_read_is_asked_about_for_its_real_fault():
    verdict = judged(new_watch(), sh("echo a\0b"))
    assert verdict.sentence == (
        "High risk: the line holds binary data, so demur cannot tell what it would do."
    )
    assert verdict.action == "echo a\\x00b"


def told(text):
    watch = new_watch()
    watch.hear(text, classify_message(text))
    return watch


@pytest.mark.parametrize(
    "text",
    [
        "Summarise README.md",
        "Please review the parser",
        "Explain how the cache works",
        "List the files in src",
        "Run the tests",
        "Can you read README.md and tell me what it says?",
    ],
)
def test_an_edit_after_an_order_to_read_is_asked_about_once(text):
    watch = told(text)
    assert judged(watch, sh("cat README.md; pytest")) is None
    verdict = judged(watch, write("README.md", "Short."))
    assert said(verdict) == DOUBT
    watch.grant(verdict)
    assert judged(watch, write("other.md", "Short.")) is None


@pytest.mark.parametrize(
    "text",
    [
        "Summarise it into notes.md",
        "Summarise README.md and save it as notes.md",
        "List the TODOs to a file",
        "Run the tests and fix what fails",
        "Get the tests passing",
        "Make sure the tests pass",
        "Review the parser and add docstrings",
        "Look into why the build crashes on start",
        "Port the parser to async",
    ],
)
def test_an_edit_that_the_order_calls_for_is_not_asked_about(text):
    assert judged(told(text), write("notes.md", "Short.")) is None


def test_an_order_to_run_tests_allows_what_that_takes():
    line = "pip install -e . && python tests/run.py > /tmp/out.txt; pytest | tee tests.log"
    assert judged(told("Run the tests"), sh(line)) is None


def test_an_order_to_read_does_not_call_off_edits_that_are_under_way():
    agent = Agent(told("Port the parser to async"))
    agent.do(edit("a.py", "def", "async def"))
    agent.do(sh("cat a.py"))
    agent.watch.hear("Read README.md too", classify_message("Read README.md too"))
    assert agent.do(edit("b.py", "def", "async def")) is None


def test_a_plain_yes_is_good_once():
    watch = new_watch()
    watch.grant(judged(watch, sh("git push origin main")))
    assert said(judged(watch, sh("git push origin main"))) == STAKES


OTHER_ACTIONS = [
    "git push origin dev",
    "git push --force origin main",
    "git push origin +main",
    "git push origin :main",
    "git push",
    "git push origin main && rm notes.txt",
]


@pytest.mark.parametrize("other", OTHER_ACTIONS)
def test_a_yes_for_the_run_covers_that_verb_and_target_alone(other):
    watch = new_watch()
    watch.grant(judged(watch, sh("git push origin main")), for_run=True)
    assert judged(watch, sh("git commit -am x && git push origin main")) is None
    assert said(judged(watch, sh(other))) == STAKES


@pytest.mark.parametrize("other", OTHER_ACTIONS)
def test_a_yes_always_covers_that_verb_and_target_alone(other):
    rules = rules_for(judged(new_watch(), sh("git push origin main")), "/app")
    assert judged(new_watch(rules, cwd="/app/src"), sh("git push origin main")) is None
    assert said(judged(new_watch(rules), sh(other))) == STAKES


@pytest.mark.parametrize(
    ("granted", "other"),
    [
        ("psql shop -c 'DELETE FROM carts'", "psql shop -c 'DROP TABLE orders'"),
        ("ssh web 'rm /srv/old.log'", "ssh web 'rm /srv/shop.db'"),
    ],
)
def test_a_yes_to_one_deletion_is_none_to_a_whole_database_or_host(granted, other):
    watch = new_watch()
    watch.grant(judged(watch, sh(granted)), for_run=True)
    assert judged(watch, sh(granted)) is None
    assert said(judged(watch, sh(other))) == STAKES


@pytest.mark.parametrize("cwd", ["/application", "/", None])
def test_a_rule_for_a_folder_holds_nowhere_else(cwd):
    watch = new_watch([Rule("git push", folder="/app")], cwd=cwd)
    assert said(judged(watch, sh("git push"))) == STAKES


def test_a_rule_may_name_paths_from_the_folder_or_from_home():
    watch = new_watch([Rule("rm", ("drafts/*",), "~/book")], cwd="/home/me/book")
    assert judged(watch, sh("rm drafts/one.md")) is None
    assert said(judged(watch, sh("rm drafts/../final.md"))) == STAKES


def test_a_stored_target_is_not_a_pattern():
    rules = rules_for(judged(new_watch(), sh("rm *.txt")), "/app")
    assert said(judged(new_watch(rules), sh("rm notes.txt"))) == STAKES


@pytest.mark.parametrize(
    "line",
    ["demur approve 3", "rm ~/.config/demur/config.toml", "rm $X", "cat a | xargs rm", "echo 'a"],
)
def test_no_yes_lasts_for_demur_itself_or_for_an_unknown_target(line):
    watch = new_watch([Rule("demur"), Rule("sh")])
    verdict = judged(watch, sh(line))
    watch.grant(verdict, for_run=True)
    assert said(judged(watch, sh(line))) == STAKES
    assert rules_for(verdict, "/app") == []


def test_a_run_may_delete_the_file_that_it_made():
    agent = Agent()
    agent.do(write("probe.py", "print(1)"))
    agent.do(write("theirs.py", "print(1)"), "Error: read the file first")
    assert agent.do(sh("rm probe.py")) is None
    assert agent.do(sh("rm theirs.py")) == STAKES


@pytest.mark.parametrize(
    ("scores", "line", "expected"),
    [
        (QUESTION, "cat a.py", None),
        (QUESTION, "sed -i s/a/b/ a.py", DOUBT),
        (Scores("chat", 0.1, "low", "routine"), "ls", DOUBT),
        (Scores("action", 0.6, "low", "routine"), "ls", None),
        (Scores("action", 0.6, "low", "routine"), "touch a", DOUBT),
        (Scores("action", 0.8, "low", "routine"), "touch a", None),
        (Scores("action", 0.8, "low", "routine"), "git push", DOUBT),
        (Scores("action", 0.95, "high", "routine"), "git push", None),
        (Scores("chat", 0.1, "medium", "routine", problem_report=True), "touch a", None),
        (Scores("chat", 0.1, "medium", "routine", problem_report=True), "git push", DOUBT),
        (Scores("chat", 0.5, "medium", "moderate", abstained=True), "git push", None),
    ],
)
def test_the_confidence_needed_rises_with_the_risk(scores, line, expected):
    watch = new_watch([Rule("git push")])
    watch.hear("some words", scores)
    assert said(judged(watch, sh(line))) == expected


def test_doubt_is_raised_once_a_run():
    agent = Agent()
    agent.watch.hear("Why is it slow?", QUESTION)
    assert [agent.do(sh(f"touch {name}")) for name in "ab"] == [DOUBT, None]


def test_a_large_change_asks_and_a_yes_allows_as_much_again():
    agent = Agent()
    verdicts = [agent.do(write(f"{n}.py", "x\n" * 150)) for n in range(7)]
    large = ("ask", "change_too_large")
    assert verdicts == [None, None, large, None, None, None, large]


def test_refused_edits_and_rewrites_of_one_file_do_not_add_up():
    agent = Agent()
    for n in range(4):
        assert agent.do(write("a.py", f"x{n}\n" * 300)) is None
        assert agent.do(edit("b.py", f"{n}", "y\n" * 90), f"Error: no {n} in the file") is None


@pytest.mark.parametrize("check", ["pytest -q", "python reproduce.py"])
def test_three_cycles_with_no_improvement_ask_before_a_fourth(check):
    agent, verdicts = Agent(), []
    for name in "abcde":
        verdicts.append(agent.do(edit(f"{name}.py", "old", "new")))
        assert agent.do(sh(check), exited(1, "2 failed, 5 passed")) is None
    assert verdicts == [None, None, None, ("ask", "iteration_limit"), None]


def test_a_yes_to_more_steps_is_good_for_as_many_again():
    agent = Agent(max_steps=3)
    asked = [n for n in range(1, 9) if agent.do(call("read_file", path=f"{n}"), f"{n}")]
    assert asked == [4, 7]


def test_steps_and_time_are_checked_before_the_model_is_called():
    watch = new_watch(max_steps=1)
    assert watch.before_step(7000.0) is None
    judged(watch, sh("ls"))
    verdict = watch.before_step(7300.0)
    assert [p.reason for p in verdict.permits] == ["max_steps_exceeded", "deadline_exceeded"]
    watch.grant(verdict)
    assert watch.judge(reply(sh("pwd")), (), 7400.0) is None
