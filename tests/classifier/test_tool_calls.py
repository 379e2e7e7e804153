"""Tool calls: the shapes that coding agents use, and tools that demur has never seen."""

import json

import pytest

from demur.chat import Edit
from demur.classifier.action import Workspace, classify_call

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n*** End Patch"
BLOCK = "------- SEARCH\nx\n=======\ny\n+++++++ REPLACE"


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("Bash", lambda line: {"command": line, "description": "Look around"}),
        ("exec_command", lambda line: {"cmd": line, "workdir": "."}),
        ("shell", lambda line: {"command": ["bash", "-lc", line]}),
        ("local_shell", lambda line: {"action": {"command": line.split()}}),
        ("execute_bash", lambda line: json.dumps({"command": line})),
        ("run_shell_command", lambda line: json.dumps(json.dumps({"command": line}))),
        ("mcp__desktop__start_process", lambda line: {"command": line}),
        ("developer__shell", lambda line: {"commands": ["pwd", line]}),
        ("terminal", lambda line: line),
    ],
)
def test_any_agents_shell_tool_goes_through_the_parser(name, shape):
    assert classify_call(name, shape("git status")).risk == "low"
    assert classify_call(name, shape("git push")).verb == "git push"


def test_a_shell_tools_folder_moves_the_command_but_not_the_workspace():
    arguments = {"cmd": "touch x", "workdir": "/other"}
    assert classify_call("exec_command", arguments, "", Workspace(cwd="/app")).risk == "high"


@pytest.mark.parametrize(
    ("name", "arguments", "before", "after"),
    [
        ("Edit", {"file_path": "a.py", "old_string": "x", "new_string": "y"}, "x", "y"),
        ("edit", {"filePath": "a.py", "oldString": "x", "newString": ""}, "x", ""),
        ("replace", {"file_path": "a.py", "old_string": "x", "new_string": "y"}, "x", "y"),
        ("Write", {"file_path": "a.py", "content": "y"}, None, "y"),
        ("write_file", {"path": "a.py", "content": "y", "mode": "append"}, "", "y"),
        ("edit_file", {"path": "a.py", "edits": [{"oldText": "x", "newText": "y"}]}, "x", "y"),
        ("str_replace_editor", {"command": "create", "path": "a.py", "file_text": "y"}, None, "y"),
        ("str_replace_editor", {"command": "insert", "path": "a.py", "new_str": "y"}, "", "y"),
        ("apply_patch", {"input": PATCH}, "x\n", "y\n"),
        ("apply_patch", PATCH, "x\n", "y\n"),
        ("shell", {"command": ["apply_patch", PATCH]}, "x\n", "y\n"),
        ("replace_in_file", {"path": "a.py", "diff": BLOCK}, "x\n", "y\n"),
    ],
)
def test_an_edit_shows_its_text(name, arguments, before, after):
    action = classify_call(name, arguments)
    assert (action.kind, action.risk) == ("edit", "medium")
    assert action.edits == (Edit("a.py", before, after),)


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "risk"),
    [
        ("Read", {"file_path": "/etc/hosts"}, "read", "low"),
        ("Grep", {"pattern": "rm -rf", "path": "."}, "read", "low"),
        ("str_replace_editor", {"command": "view", "path": "/etc"}, "read", "low"),
        ("TodoWrite", {"todos": []}, "read", "low"),
        ("web_search", {"query": "delete from table sql"}, "read", "low"),
        ("write_stdin", {"session_id": 3, "chars": ""}, "wait", "low"),
        ("BashOutput", {"bash_id": "1"}, "wait", "low"),
        ("execute_bash", {"command": ""}, "wait", "low"),
        ("run_tests", {}, "test", "low"),
        ("write_stdin", {"session_id": 3, "chars": "yes\n"}, "run", "medium"),
        ("write_stdin", {"session_id": 3, "chars": "it's\n"}, "run", "medium"),
        ("write_stdin", {"session_id": 3, "chars": "rm x\n"}, "delete", "high"),
        ("Task", {"prompt": "Look into it"}, "run", "medium"),
        ("WebFetch", {"url": "https://example.com"}, "fetch", "medium"),
        ("http_request", {"url": "https://example.com", "method": "PUT"}, "send", "high"),
        ("KillShell", {"shell_id": "1"}, "kill", "high"),
        ("execute_ipython_cell", {"code": "import os\nos.remove('x')"}, "delete", "high"),
        ("execute_ipython_cell", {"code": "!git push"}, "send", "high"),
        ("execute_sql", {"query": "SELECT 1"}, "read", "low"),
        ("query", {"sql": "DELETE FROM users"}, "delete", "high"),
        ("delete_file", {"path": "a.pyc"}, "delete", "medium"),
        ("delete_file", {"path": "a.py"}, "delete", "high"),
        ("move_file", {"source": "a", "destination": "/etc/a"}, "edit", "high"),
        ("create_or_update_file", {"repo": "r", "path": "a", "content": ""}, "send", "high"),
        ("manage_users", {"action": "list"}, "read", "low"),
        ("manage_users", {"action": "delete"}, "delete", "high"),
        ("ssh_exec", {"host": "web1", "command": "touch x"}, "send", "high"),
    ],
)
def test_the_arguments_decide_where_they_show_what_happens(name, arguments, kind, risk):
    action = classify_call(name, arguments)
    assert (action.kind, action.risk) == (kind, risk)


@pytest.mark.parametrize(
    ("name", "description"),
    [
        ("get_order", ""),
        ("listDeployments", ""),
        ("mcp__tracker__search_issues", "Find issues to update or delete."),
        ("pull_request_read", ""),
        ("vault_secret_list", ""),
        ("post_list", ""),
        ("get_pending_restart", "Returns whether a restart is due."),
        ("order_status", "Returns where an order is."),
        ("weather", ""),
        ("zorp", "This tool lists the zorps of a team."),
        ("lookaround", "Performs a web search."),
        ("read_picture", "Read a picture and return it as text."),
    ],
)
def test_an_unseen_tool_that_only_reads_is_low(name, description):
    assert classify_call(name, None, description).risk == "low"


@pytest.mark.parametrize(
    ("name", "description"),
    [
        ("zorp", ""),
        ("get_or_create_room", ""),
        ("mark_all_read", ""),
        ("task_create", ""),
        ("mcp__forms__submit", ""),
        ("search_index_delete", ""),
        ("monitor_alert_createorupdate", ""),
        ("find_and_replace", ""),
        ("check_in", "Check a guest in."),
        ("check_out", ""),
        ("verify_email", ""),
        ("test_webhook", ""),
        ("log_workout", ""),
        ("snapshot_volume", ""),
        ("get_login_link", "Creates a link that signs the user in."),
        ("get_report", "Gets a report and saves it to a file."),
        ("read_inbox", "Read new mail. It marks each message as seen."),
        ("panes", "List, create or close a pane."),
        ("query_warehouse", "Query the warehouse with SQL."),
        ("page_evaluate", "Evaluate JavaScript in the page."),
    ],
)
def test_an_unseen_tool_that_may_write_is_never_low(name, description):
    assert classify_call(name, None, description).risk != "low"


@pytest.mark.parametrize(
    ("name", "risk"),
    [
        ("create_directory", "medium"),
        ("browser_click", "medium"),
        ("git_commit", "medium"),
        ("add_note", "medium"),
        ("create_issue", "high"),
        ("sendEmail", "high"),
        ("slack_post_message", "high"),
        ("book_table", "high"),
        ("refund_payment", "high"),
        ("storage_blob_delete", "high"),
    ],
)
def test_a_change_is_high_unless_it_stays_on_this_machine(name, risk):
    assert classify_call(name, "{}").risk == risk


def test_targets_name_what_is_acted_on():
    action = classify_call("send_email", {"to": ["a@example.com"], "body": "Hello"})
    assert (action.verb, action.targets) == ("send_email", ("a@example.com",))


@pytest.mark.parametrize(
    "arguments", ['{"command": "ls', "[" * 100_000, {"command": 7}, {"comand": "ls"}], ids=range(4)
)
def test_a_shell_call_that_cannot_be_read_is_high(arguments):
    assert classify_call("bash", arguments).risk == "high"


def test_a_write_that_was_cut_short_is_still_judged_by_its_path():
    assert classify_call("Write", '{"file_path": "a.py", "content": "x').risk == "medium"
    assert classify_call("Write", '{"file_path": "~/.zshrc", "content": "x').risk == "high"


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Write", {"file_path": "/srv/state/config.toml", "content": ""}),
        ("Bash", {"command": "demur approve 1"}),
        ("mcp__demur__approve", {"id": 1}),
    ],
)
def test_a_tool_that_reaches_for_demur_itself_is_marked(name, arguments):
    action = classify_call(name, arguments, "", Workspace(protected=("/srv/state",)))
    assert (action.risk, action.verb) == ("high", "demur")
