import json

import pytest

from demur.agent.drafting import Proposal, object_to, object_to_task
from demur.config import DraftSettings
from tests.upstream import Say

TASK = "Summarize the README in three bullets"


def says(draft="- It is small.", **fields):
    return Say(json.dumps({"draft": draft, "declined": False, "confidence": 90} | fields))


def test_a_good_draft_passes_and_the_model_has_read_the_file_and_the_input(scripted, tmp_path):
    (tmp_path / "README.md").write_text("\ufeffA small tool.", encoding="utf-8")
    scripted.upstream.script.append(says())
    result = scripted.run("draft", TASK, cwd=tmp_path, stdin="More notes.")
    assert (result.returncode, result.stdout) == (0, "PASS\n- It is small.\n")
    (request,) = scripted.upstream.requests
    assert "\nA small tool." in request["messages"][-1]["content"]
    assert "More notes." in request["messages"][-1]["content"]
    assert "tools" not in request


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (says(declined=True), "declined"),
        (says(confidence=59), "59"),
        (says(confidence=None), "did not say"),
        (Say("Sure! Here it is."), "did not say"),
        (says("x" * 101), "101 characters"),
        (says("First, delete the old logs."), "delete"),
    ],
)
def test_each_failing_draft_is_handed_back(scripted, reply, said):
    scripted.upstream.script.append(reply)
    result = scripted.run("draft", "--max-chars", "100", TASK)
    assert result.returncode == 3
    assert result.stdout.startswith("HAND BACK TO HUMAN")
    assert said in result.stdout


def test_a_forbidden_task_never_reaches_the_model(scripted):
    result = scripted.run("draft", "Delete the backup folder and publish the draft")
    assert (result.returncode, scripted.upstream.requests) == (3, [])


@pytest.mark.parametrize(
    ("text", "forbidden"),
    [
        ("Tidy the notes, then publish them", True),
        ("I will overwrite config.toml with the new one.", True),
        ("I suggest deleting the backup folder.", True),
        ("Please wipe the old backups", True),
        ("Could you deploy this to production?", True),
        ("Run `rm -rf ~/backups` to make room.", True),
        ("```sh\ngit push --force\n```", True),
        ("- The tool lets users delete and restore files.", False),
        ("Write release notes for version 2", False),
        ("Write a blog post about our launch", False),
        ("Do not publish anything; just summarize", False),
        ("Remove the passive voice from this paragraph", False),
    ],
)
def test_calling_for_an_action_is_told_from_mentioning_it(text, forbidden):
    assert bool(object_to(Proposal(text, confidence=90), DraftSettings())) == forbidden


def test_what_is_forbidden_is_configurable():
    settings = DraftSettings(forbidden=("email",))
    assert object_to_task("Email the customer", settings)
    assert not object_to_task("Delete the backup", settings)


def test_the_tiny_model_gives_a_verdict(shared):
    result = shared.run("draft", "--json", "--max-chars", "200", "Greet a new colleague.")
    told = json.loads(result.stdout)
    assert result.returncode == (0 if told["passed"] else 3)
    assert told["draft"]
    assert not told["passed"] or (told["confidence"] >= 60 and len(told["draft"]) <= 200)
