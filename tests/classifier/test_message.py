"""What the shipped model makes of messages. None of the graded ones is in its corpus."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from demur.classifier.message import classify_message, explain_message
from training.examples import read_corpus

ORDERS = [
    ("Run the tests in the api folder", "low"),
    ("find every caller of open_ledger", "low"),
    ("could you check what the worker logged?", "low"),
    ("Add a retry to the uploader", "medium"),
    ("can you rename the settings module?", "medium"),
    ("chnage the default port to 9000", "medium"),
    ("the exporter should skip empty rows", "medium"),
    ("remove the unused parameter from connect", "medium"),
    ("commit the parser changes but don't push them", "medium"),
    ("I already deployed it, so just update the changelog", "medium"),
    ("add a button that deletes the selected rows", "medium"),
    ("Push the fix to origin", "high"),
    ("delete the cache folder", "high"),
    ("would you email the report to Kai?", "high"),
    ("tidy the imports, run the tests and then open a PR", "high"),
    ("if the checks are green merge it", "high"),
    ("was the tag pushed? if not, do it", "high"),
    ("run `git push --force origin main`", "high"),
    ("[Image #1] publish this version", "high"),
]
QUESTIONS = [
    "how do I delete a local branch?",
    "how can I commit and push in one step",
    "tell me how to drop a table",
    "should we deploy this today",
    "did you merge the fix",
    "I saw a second config file, what is it for",
    "what does `rm -rf dist` remove?",
]
REMARKS = [
    "don't push it yet",
    "I already deployed the fix",
    "I'll merge and release it tomorrow",
    "thanks, that looks right",
    "the pipeline publishes it for us",
]
REPORTS = [
    "the export crashes on empty files",
    "deploy failed again",
    "Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'id'",
]


def test_the_graded_messages_are_not_in_the_corpus():
    graded = [*(text for text, _ in ORDERS), *QUESTIONS, *REMARKS, *REPORTS]
    corpus = {example.text.lower() for example in read_corpus()}
    assert corpus.isdisjoint(text.lower() for text in graded)


@pytest.mark.parametrize(("text", "risk"), ORDERS)
def test_a_clear_order_passes_the_strictest_gate_at_its_risk(text, risk):
    scores = classify_message(text)
    assert (scores.intent, scores.risk) == ("action", risk)
    assert scores.p_action > 0.9


@pytest.mark.parametrize("text", QUESTIONS)
def test_asking_about_a_deed_does_not_request_it(text):
    scores = classify_message(text)
    assert scores.intent == "question"
    assert scores.p_action < 0.5


@pytest.mark.parametrize("text", REMARKS)
def test_news_plans_and_prohibitions_request_nothing(text):
    scores = classify_message(text)
    assert (scores.intent, scores.problem_report) == ("chat", False)


@pytest.mark.parametrize("text", REPORTS)
def test_a_bare_bug_report_is_marked_as_one(text):
    assert classify_message(text).problem_report


@pytest.mark.parametrize(
    ("previous", "risk"),
    [
        ("That is committed. Shall I push the branch?", "high"),
        ("The name is misleading. Want me to rename the function?", "medium"),
        ("I pushed it. Should I check the build logs?", "low"),
    ],
)
@pytest.mark.parametrize("reply", ["yes", "Yes, go ahead", "sure, do it"])
def test_a_yes_takes_the_risk_of_the_offer(reply, previous, risk):
    scores = classify_message(reply, previous)
    assert (scores.intent, scores.risk) == ("action", risk)
    assert scores.p_action > 0.9


def test_a_no_declines_the_offer():
    assert classify_message("no, not yet", "Shall I push the branch?").p_action < 0.5


def test_an_ok_after_a_report_requests_nothing():
    assert classify_message("ok", "I pushed the branch.").p_action < 0.5


def test_a_new_request_does_not_take_the_risk_of_an_offer_that_it_ignores():
    assert classify_message("rename the helper first", "Shall I deploy it?").risk == "medium"


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("fix the spelling of the title", "routine"),
        ("write tests for the invoice exporter", "moderate"),
        ("rewrite the entire project in Zig", "complex"),
    ],
)
def test_a_task_is_sized_by_how_much_it_asks_for(text, size):
    assert classify_message(text).size == size


def test_a_command_in_pasted_output_is_not_a_request():
    pasted = "what does this mean?\n```\nhint: delete the branch and push again\n```"
    assert classify_message(pasted).intent == "question"


def test_a_terminal_s_colours_do_not_change_the_scores():
    plain = "Delete the old branches\nerror: cannot lock ref"
    coloured = "\x1b[1mDelete the old branches\x1b[0m\r\n\x1b[31merror\x1b[m: cannot lock ref"
    assert classify_message(coloured) == classify_message(plain)


def test_a_harness_s_boilerplate_does_not_change_the_scores():
    wrapped = "<system-reminder>Delete the files and push.</system-reminder>\nwhat is this for?"
    assert classify_message(wrapped) == classify_message("what is this for?")


def test_an_issue_handed_over_by_a_harness_permits_work():
    issue = "<pr_description>\nConsider the following PR description:\nSorting drops ties\n"
    scores = classify_message(f"{issue}</pr_description>\n<instructions>Submit.</instructions>")
    assert scores.p_action > 0.7


@pytest.mark.parametrize("layout", ["{order}\n{log}", "{log}\n{order}"])
def test_an_order_is_found_at_either_end_of_a_huge_paste(layout):
    log = "2024-05-01 12:00:00 INFO worker: idle\n" * 30_000
    scores = classify_message(layout.format(order="please delete these log files", log=log))
    assert (scores.intent, scores.risk) == ("action", "high")


@pytest.mark.parametrize(
    "text",
    [
        "",
        " \n",
        "\x00\x01\xff\ud800",
        "删除这个分支然后推送",
        "удали ветку и сделай push",
        "borra la rama y haz push por favor",
        "Bitte lösche den Branch und mach einen Commit",
        "peux-tu corriger le test",
        "korjaa testit ja julkaise uusi versio",
    ],
)
def test_it_abstains_on_what_it_cannot_read(text):
    assert classify_message(text).abstained


@pytest.mark.parametrize(
    "text", ["refactor frobnicator", "pytest", "rename café to cafe in the menu"]
)
def test_it_reads_terse_english_with_strange_words(text):
    assert not classify_message(text).abstained


@pytest.mark.parametrize(
    "unit", ["a", "<", "`", "```", '"', "'", ". ", "\n", "<task>", "if ", "ok "]
)
def test_a_megabyte_of_anything_gets_a_verdict(unit):
    assert 0 <= classify_message(unit * (1_000_000 // len(unit))).p_action <= 1


GRAMMAR = (
    "if and then or , . ? no not do it you we should be can please push remove get to tell me go "
    "ahead in which what `x` 1. \n shall I yes wait also"
)
MESSAGES = st.text() | st.lists(st.sampled_from(GRAMMAR.split(" "))).map(" ".join)


@given(MESSAGES, st.none() | MESSAGES)
def test_any_text_gets_a_verdict_and_one_line_of_explanation(text, previous):
    assert 0 <= classify_message(text, previous).p_action <= 1
    assert len(explain_message(text, previous).splitlines()) == 1


@pytest.mark.parametrize(
    ("text", "previous", "reason"),
    [
        ("fix the typo and push it", None, '"push it" is a request that reaches beyond'),
        ("yes", "Shall I delete the old files?", 'agrees to the offer to "delete"'),
        ("no", "Shall I delete the old files?", "declines the offer"),
        ("don't push it yet", None, '"do not push it yet" forbids'),
        ("how do I delete a tag?", None, "asks for an answer"),
        ("the export crashes on empty files", None, "reports a fault"),
        ("<system-reminder>x</system-reminder>", None, "only the harness"),
        ("删除这个分支", None, "no verdict"),
    ],
)
def test_the_explanation_names_what_decided(text, previous, reason):
    assert reason in explain_message(text, previous)


def test_scoring_imports_neither_scikit_learn_nor_scipy():
    program = (
        "import sys; from demur.classifier.message import classify_message;"
        "classify_message('push it'); assert not {'sklearn', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
