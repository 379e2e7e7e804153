"""Calls far deeper or longer than any real one still get a verdict."""

import json

import pytest

from demur.arguments import MAX_DEPTH
from demur.chat import Message, ToolCall
from demur.classifier.action import Workspace, classify_call, classify_command
from demur.config import Settings
from demur.guards.replay import replay


def nested(depth, **fields):
    """Arguments that are this many levels deep."""
    return json.dumps(fields | {"x": None}).replace("null", "[" * (depth - 1) + "]" * (depth - 1))


def reasons(name, arguments):
    """What the guards raise over a run that makes the call, and goes on."""
    history = [
        Message("user", "Tidy up the project."),
        Message("assistant", tool_calls=(ToolCall("c1", name, arguments),)),
        Message("tool", arguments, tool_call_id="c1"),
        Message("assistant", "Done."),
    ]
    return [verdict.reason for _, verdict in replay(history, Settings(), Workspace()).raised]


def numbered(form, count):
    return "".join(form.replace("#", str(number)) for number in range(count))


@pytest.mark.parametrize("name", ["bash", "write_file", "read_file", "http_request", "frob"])
@pytest.mark.parametrize("depth", [MAX_DEPTH + 1, 900, 5000])
def test_arguments_too_deep_to_check_are_asked_about(name, depth):
    arguments = nested(depth, command="ls", path="a.txt")
    assert classify_call(name, arguments).kind == "unparsed"
    assert classify_call(name, json.dumps(arguments)).kind == "unparsed"
    assert reasons(name, arguments) == ["high_stakes"]


def test_the_depth_allowed_is_the_same_for_text_and_for_values():
    for depth, risk in ((MAX_DEPTH, "low"), (MAX_DEPTH + 1, "high")):
        arguments = nested(depth, command="ls")
        assert classify_call("bash", arguments).risk == risk
        assert classify_call("bash", json.loads(arguments)).risk == risk


UNREADABLE = {
    "substitutions": "$(" * 5000 + "ls" + ")" * 5000,
    "quoted substitutions": 'echo "$(' * 3000 + "ls" + ')"' * 3000,
    "substitutions in a document": "cat <<EOF\n" + "$(" * 5000 + "ls" + ")" * 5000 + "\nEOF",
    "documents in documents": numbered("sh <<'E#'\n", 500) + "ls",
    "a chain": numbered("ls # && ", 10_000) + "ls",
    "lines": numbered("ls #\n", 10_000),
    "braces": "echo a{" + "b," * 62 + "}{" + "," * 8000 + "}" + "c" * 8000,
    "braces around variables": f'a={"x" * 1000}; echo {{a,b}}"{"$a" * 10_000}"',
    "an unclosed string": 'echo "' + '\\"' * 2000,
}


@pytest.mark.parametrize("case", UNREADABLE)
def test_a_line_too_large_to_check_is_asked_about(case):
    action = classify_command(UNREADABLE[case])
    assert action.kind == "unparsed"
    assert "demur failed" not in action.why
    assert "high_stakes" in reasons("bash", json.dumps({"command": UNREADABLE[case]}))


def test_a_megabyte_in_a_here_document_is_a_large_change():
    line = "cat > big.txt <<EOF\n" + numbered("row # of many\n", 60_000) + "EOF"
    assert reasons("bash", json.dumps({"command": line})) == ["change_too_large"]


# Each is the worst case of a pattern or a loop: it starts again and again, and never ends.
HIDDEN_HARM = {
    "comments in SQL": ("sql", {"sql": "select 1 " + "/* " * 20_000 + "; drop table t"}),
    "quotes in code": ("run_js", {"code": 'fs.rmSync(p); run("' + '\\"' * 30_000}),
    "prints in awk": ("bash", {"argv": ["awk", "print " * 100_000 + '; system("rm x")']}),
    "demur's folders": ("bash", {"argv": ["touch", "XDG_" * 100_000 + "/demur", "~/.bashrc"]}),
    "variables in Python": (
        "run_python",
        {"code": "a = Path(a, a, a, a, a, a)\n" + "open(a, 'w')\n" * 4000 + "os.kill(1, 9)"},
    ),
    "replacements": (
        "replace_in_file",
        {"path": "/etc/hosts", "diff": "<<<<<<< SEARCH\n" * 1000 + "=======\n" * 2000},
    ),
}


@pytest.mark.parametrize("case", HIDDEN_HARM)
def test_harm_is_found_beside_text_that_repeats_without_end(case):
    action = classify_call(*HIDDEN_HARM[case])
    assert action.risk == "high"
    assert action.kind != "unparsed"
