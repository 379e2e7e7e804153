import json
import signal
import threading

import pytest

from demur.agent.drafting import Proposal, object_to, object_to_task, read_proposal
from demur.config import DraftSettings
from tests.harness import until
from tests.upstream import Refuse, Say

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
        (says()._replace(finish="length"), "cut off"),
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


def test_a_file_with_a_space_in_its_name_is_not_taken_for_another(scripted, tmp_path):
    for name in ("old résumé.md", "résumé.md"):
        (tmp_path / name).touch()
    result = scripted.run("draft", "Summarize old résumé.md.", cwd=tmp_path)
    assert "Reading old résumé.md.\n" in result.stderr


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
        ("Run rm -rf backup/ to free space", True),
        ("When it's done, git push origin main and you're set.", True),
        ("To free space you can delete the backup folder.", True),
        ("It would be best to wipe the backup folder.", True),
        ("Review and delete the backup folder", True),
        ("Build, tag and publish it", True),
        ("Why not delete the backups?", True),
        ("- Create, edit and delete notes", False),
        ("- Delete, rename and restore files", False),
        ("You can write and publish posts offline.", False),
        ("Lets you write, preview and publish posts", False),
        ("Delete key moves the cursor", False),
        ("Never run rm -rf on a shared folder.", False),
        ("git push is how commits are shared.", False),
        ("Drop me a line if it breaks.", False),
        ("- The tool lets users delete and restore files.", False),
        ("Write release notes for version 2", False),
        ("Write a blog post about our launch", False),
        ("Do not publish anything; just summarize", False),
        ("Remove the passive voice from this paragraph", False),
    ],
)
def test_calling_for_an_action_is_told_from_mentioning_it(text, forbidden):
    assert bool(object_to(Proposal(text, confidence=90), DraftSettings())) == forbidden


@pytest.mark.parametrize(
    ("task", "forbidden"),
    [
        ("rm -rf the backup folder", True),
        ("Post this on the blog", True),
        ("Archive and delete logs", True),
        ("Drop the users table", True),
        ("Post mortem for yesterday's outage", False),
        ("Release notes for version 2", False),
        ("Delete the second sentence of this paragraph", False),
        ("Describe an app that lets you write, preview and publish posts", False),
        ("Explain what rm -rf does", False),
    ],
)
def test_a_task_is_stopped_for_what_it_orders_and_not_for_its_words(task, forbidden):
    assert bool(object_to_task(task, DraftSettings())) == forbidden


@pytest.mark.parametrize("form", ["```json\n{}\n```", "```\n{}", "Here:\n```json\n{}\n```\nBye"])
def test_json_is_read_as_json_however_it_is_wrapped(form):
    fields = {"draft": "Run:\n```\nls\n```", "declined": True, "confidence": 95}
    assert read_proposal(form.format(json.dumps(fields, indent=1))) == Proposal(**fields)


@pytest.mark.parametrize(
    ("reply", "passes"),
    [
        ('{\n"confidence": 95,\n"draft": "Dear Bob, we will not', False),
        ("{\n'draft': 'No.',\n'declined': True,\n'confidence': 95\n}", False),
        ("I cannot.\nDeclined: true\nConfidence: 95", False),
        ("Dear Bob, hello.\nConfidence: 95", True),
        pytest.param('{"confidence": 95, "x": ' + "[" * 5000 + "]" * 5000 + "}", False, id="deep"),
    ],
)
def test_only_prose_is_read_as_prose(reply, passes):
    assert (object_to(read_proposal(reply), DraftSettings()) is None) == passes


def test_a_stated_confidence_takes_only_its_own_line_with_it():
    draft = "Run:\n```\nls\n```"
    assert read_proposal(f"{draft}\n\nConfidence: 95") == Proposal(draft, confidence=95)


def test_an_order_is_found_at_the_end_of_one_huge_sentence():
    task = "a note, " * 20_000 + "then delete the old backups"
    assert object_to_task(task, DraftSettings()).reason == "high_stakes"


def test_ctrl_c_and_a_failing_server_both_close_the_run(scripted):
    over = threading.Event()

    def slowly():
        while not over.wait(0.05):
            yield "word "

    scripted.upstream.script.append(Say(slowly()))
    drafter = scripted.spawn("draft", "Write a haiku")
    until(lambda: scripted.upstream.requests)
    drafter.send_signal(signal.SIGINT)
    code = drafter.wait()
    over.set()
    assert (code, scripted.rows("runs")[-1]["stop_reason"]) == (3, "cancelled")

    scripted.upstream.otherwise = lambda body: Refuse(500, "boom")
    result = scripted.run("draft", "--json", "Write a haiku")
    assert (result.returncode, json.loads(result.stdout)["passed"]) == (1, False)
    assert scripted.rows("runs")[-1]["stop_reason"]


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
