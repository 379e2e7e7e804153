import json
from types import SimpleNamespace

import pytest

from demur.agent.journal import Journal, undo
from demur.agent.tools import Toolbox

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "secret.txt").write_text("hunter2")
    (tmp_path / "work/a.txt").write_text(LINES)
    return tmp_path / "work"


@pytest.fixture
def use(folder):
    journal = Journal(folder.parent / "undo", "run", folder)
    toolbox = Toolbox(folder, journal, SimpleNamespace(show=print), read_only=False)
    return lambda name, **arguments: toolbox.call(name, json.dumps(arguments))


def taken_back(folder):
    return [why for _, why in undo(folder.parent / "undo", None, folder)]


@pytest.mark.parametrize("path", ["../secret.txt", "link", "up/secret.txt", "dangling", "~/x"])
def test_no_file_tool_leaves_the_folder(use, folder, path):
    (folder / "link").symlink_to("../secret.txt")
    (folder / "up").symlink_to("..")
    (folder / "dangling").symlink_to("../new.txt")
    assert "outside" in use("read_file", path=path)
    assert "outside" in use("write_file", path=path, content="x")
    assert use("search", pattern="hunter") == "No matches."
    assert sorted(p.name for p in folder.parent.iterdir()) == ["secret.txt", "work"]


def test_arguments_that_are_too_deep_are_the_models_error(folder):
    toolbox = Toolbox(folder, None, None, read_only=True)
    arguments = '{"path": "a.txt", "x": ' + "[" * 5000 + "]" * 5000 + "}"
    assert toolbox.call("read_file", arguments).startswith("Error: JSON is nested")


def test_an_edit_keeps_line_endings_mark_and_mode(use, folder):
    (file := folder / "run.bat").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    file.chmod(0o751)
    use("edit_file", path="run.bat", old_string="one\ntwo", new_string="1\n2")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"\xef\xbb\xbf1\r\n2\r\n", 0o751)


@pytest.mark.parametrize(
    ("name", "arguments", "said"),
    [
        ("edit_file", {"path": "a.txt", "old_string": "line", "new_string": ""}, "20 times"),
        ("read_file", {"path": "missing"}, "No such file"),
        ("read_file", {"path": "a\x00"}, "null"),
        ("read_file", {}, "path"),
        ("search", {"pattern": "("}, "unterminated"),
        ("fly", {}, "no tool"),
    ],
)
def test_a_bad_call_is_explained_to_the_model(use, name, arguments, said):
    assert said in use(name, **arguments)


def test_what_is_left_out_is_said(use, folder):
    (folder / "big.txt").write_text("word\n" * 5000)
    assert "first_line=1601" in use("read_file", path="big.txt")
    assert "more matches" in use("search", pattern="word")
    assert "bytes left out" in use("shell", command="cat big.txt")


def test_undo_keeps_the_users_later_changes(use, folder):
    use("edit_file", path="a.txt", old_string="line 2\n", new_string="two\n")
    use("edit_file", path="a.txt", old_string="line 9\n", new_string="")
    use("write_file", path="new/b.txt", content="b")
    (file := folder / "a.txt").write_text(file.read_text().replace("line 15", "mine"))
    assert taken_back(folder) == [None, None]
    assert file.read_text() == LINES.replace("line 15", "mine")
    assert not (folder / "new/b.txt").exists()


def test_undo_leaves_what_the_user_has_built_on(use, folder):
    use("edit_file", path="a.txt", old_string="line 2\n", new_string="two\n")
    use("write_file", path="b.txt", content="b")
    mine = {"a.txt": LINES.replace("line 2\n", "two, mine\n"), "b.txt": "b, mine"}
    for name, text in mine.items():
        (folder / name).write_text(text)
    assert all("changed since" in why for why in taken_back(folder))
    assert {name: (folder / name).read_text() for name in mine} == mine


@pytest.mark.parametrize("command", ["rm a.txt", "echo committed > a.txt", "mv a.txt b.txt"])
def test_undo_restores_an_edited_file_that_the_runs_own_command_took_away(use, folder, command):
    (file := folder / "a.txt").chmod(0o600)
    use("write_file", path="a.txt", content="oops")
    use("shell", command=command)
    assert taken_back(folder) == [None]
    assert (file.read_text(), file.stat().st_mode & 0o777) == (LINES, 0o600)


def test_undo_does_not_bring_back_what_the_user_deleted(use, folder):
    use("write_file", path="a.txt", content="oops")
    use("shell", command="true")
    (folder / "a.txt").unlink()
    use("shell", command="true")
    assert taken_back(folder) == ["it has been deleted since"]
    assert not (folder / "a.txt").exists()


def test_a_search_has_a_time_limit_and_keeps_what_it_found(use, folder, monkeypatch):
    monkeypatch.setattr("demur.agent.search._LONGEST_S", 0.3)
    (folder / "f").write_text("aa\n" + "a" * 60 + "!")
    assert use("search", pattern="(a+)+$").startswith("f:1: aa\nError: stopped after 0.3 s")
