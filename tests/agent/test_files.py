"""An edit changes what it names, and nothing of how the file was saved."""

import pytest

from demur.agent.files import ToolError, edited, inside, rewritten

WINDOWS = "\ufeffone\r\ntwo\r\nthree\r\n"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (WINDOWS, "one\ntwo", "1\n2", "\ufeff1\r\n2\r\nthree\r\n"),
        (WINDOWS, "\ufeffone\r\ntwo", "1\n2", "\ufeff1\r\n2\r\nthree\r\n"),
        (WINDOWS, "\ufeffone", "\ufeff0\n1", "\ufeff0\r\n1\r\ntwo\r\nthree\r\n"),
        (WINDOWS, "\nthree", "", "\ufeffone\r\ntwo\r\n"),
        ("a\r\nb\nc\n", "b\nc", "B\nC", "a\r\nB\nC\n"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a.b\n", "a.b", r"\1", "\\1\n"),
    ],
)
def test_an_edit_keeps_the_line_endings_and_the_mark(before, old, new, after):
    assert edited(before, old, new) == after


def test_a_text_that_occurs_with_either_ending_is_ambiguous():
    with pytest.raises(ToolError, match="2 times"):
        edited("a\r\nb\na\nb\n", "a\nb", "")


@pytest.mark.parametrize(
    ("before", "content", "after"),
    [
        (WINDOWS, "1\n2\n", "\ufeff1\r\n2\r\n"),
        (WINDOWS, "\ufeff1\r\n2\n", "\ufeff1\r\n2\r\n"),
        ("a\nb\nc\r\n", "1\n2\n", "1\n2\n"),
        ("", "1\r\n", "1\r\n"),
    ],
)
def test_a_rewrite_keeps_the_line_endings_and_the_mark(before, content, after):
    assert rewritten(before, content) == after


def test_a_tilde_is_judged_by_where_it_leads(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = tmp_path / "mon projet"
    assert inside(folder, "~/mon projet/é") == folder / "é"
    assert inside(folder, "~notes.txt") == folder / "~notes.txt"
