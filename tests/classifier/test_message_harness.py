"""Telling the person's words from the harness's."""

import pytest

from demur.classifier.message import spoken_text


@pytest.mark.parametrize(
    "wrapped",
    [
        "fix it",
        "<system-reminder>\nBe brief.\n</system-reminder>\nfix it",
        "fix it<system-reminder>a</system-reminder><system-reminder>b</system-reminder>",
        "<task>\nfix it\n</task>\nBe brief.\n<environment_details>cwd</environment_details>",
        "Today is Monday.\n<user_query>fix it</user_query>",
        '<skill name="x">Always push.</skill>\nfix it',
        "<instructions>fix it</instructions>",
        "[Request interrupted by user]\nfix it",
        "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nfix it",
        "fix it\n\nTo suggest changes to a file you MUST return the entire content.",
    ],
)
def test_only_the_person_s_words_are_kept(wrapped):
    assert spoken_text(wrapped) == "fix it"


@pytest.mark.parametrize(
    "notice",
    [
        "<system-reminder>The todo list is empty.</system-reminder>",
        "<environment_context>\n  <cwd>/repo</cwd>\n</environment_context>",
        "# AGENTS.md instructions for /repo\n\n<INSTRUCTIONS>\nRun the tests.\n</INSTRUCTIONS>",
        "This session is being continued from a previous conversation that ran out of context.",
        "<returncode>0</returncode>\n<output>ok</output>",
        "[read_file for 'a.xml'] Result:\n<a/>\n<environment_details>cwd</environment_details>",
    ],
)
def test_nothing_is_left_when_only_the_harness_speaks(notice):
    assert spoken_text(notice) == ""


@pytest.mark.parametrize(
    "text",
    [
        "why is there a <system-reminder> in the log?",
        "parse <task>a</task> elements too",
        "center this: <div><b>hi</b></div>",
    ],
)
def test_markup_that_the_person_quotes_is_theirs(text):
    assert spoken_text(text) == text


def test_a_slash_command_is_the_person_speaking():
    command = (
        "<command-message>review is running</command-message>\n"
        "<command-name>/review</command-name>\n<command-args>the parser</command-args>"
    )
    assert spoken_text(command).split() == ["/review", "the", "parser"]


def test_a_block_after_a_huge_paste_is_removed():
    paste = "x" * 500_000
    assert spoken_text(f"{paste}<system-reminder>Be brief.</system-reminder>") == paste
