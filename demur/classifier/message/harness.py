"""Tells a person's words from what an agent's harness wraps around them."""

import re

# What these tags hold was written by the harness.
_CONTEXT_TAGS = """
    system-reminder system_reminder system-message system_message reminder reminderInstructions
    environment_context environment_details environment_info workspace_info editorContext env
    user_instructions INSTRUCTIONS explicit_instructions custom_instructions
    recommended_plugins skills_instructions skill turn_aborted user_shell_command user_action
    subagent_notification task-notification session_context session-start-hook hook_context
    user-prompt-submit-hook info-msg command-message local-command-caveat local-command-stdout
    local-command-stderr bash-input bash-stdout bash-stderr ide_opened_file ide_selection
    ide_diagnostics additional_data attached_files attachments user_info project_layout git_status
    file_content folder_content uploaded_files system_information REPOSITORY_INFO
    RUNTIME_INFORMATION EXTRA_INFO tool_response tool_result function_results returncode
"""
# These mark the person's words, so whatever stands outside them is the harness's.
_SPEECH_TAGS = """
    task user_query user_message userRequest user_request feedback pr_description issue_description
"""
# These hold a task, and the text around them may be the person's too.
_PLAIN_TAGS = "command-name command-args instructions"

_SPEECH = frozenset(_SPEECH_TAGS.split())
_PLAIN = frozenset(_PLAIN_TAGS.split())
_OPENING = re.compile(
    rf"<({'|'.join([*_CONTEXT_TAGS.split(), *sorted(_SPEECH | _PLAIN)])})(?: [^<>\n]{{0,300}})?>"
)
# No harness sends this many; the bound keeps a pasted XML file cheap.
_MAX_BLOCKS = 200
# Blocks stand before or after the person's words, so the middle of a huge paste is not searched.
_REACH_CHARS = 32_000

# A message that opens like this is the harness's from start to end.
_NOTICES = (
    "This session is being continued from a previous conversation",
    "Your task is to create a detailed summary of the conversation",
    "Another language model started to solve this problem",
    "You are performing a CONTEXT CHECKPOINT COMPACTION",
    "The conversation history before this point was compacted",
    "Continue if you have next steps",
    "Please continue working on the task on whatever approach",
    "Please always provide EXACTLY ONE action",
    "This is the Gemini CLI. We are setting up the context",
    "This is the Qwen Code. We are setting up the context",
    "System: Please continue.",
    "Stop hook feedback:",
    "Base directory for this skill:",
    "[ERROR] You did not use a tool",
    "[TASK RESUMPTION]",
    "I have *added these files to the chat*",
    "I am not sharing any files that you can edit",
    "Here are summaries of some files present in my git repo",
    "Here are some READ ONLY files",
    "I switched to a new code base.",
    "I added these files to the chat:",
    "# Fix any errors below, if possible.",
    "# Diffs:\ndiff --git ",
)
_REPORT = re.compile(
    r"\[\w+(?: [^\n]{0,500})?\] Result:"
    r"|# \d+ SEARCH/REPLACE blocks? failed to match"
    r"|USER: (?s:.*)\n# Diffs:\ndiff --git "  # aider wants a commit message
)
# A line that opens like this is the harness's, and the person may speak after it.
_PREAMBLE = re.compile(
    r"(?:\s*(?:# AGENTS\.md instructions|\[Request interrupted by user"
    r"|Caveat: The messages below were generated)[^\n]*)+"
)
# The person's words come after these, and before those.
_LEADS = (
    ("# Context from my IDE setup", "## My request for Codex:"),
    ("The user added a new task: ", "The user added a new task: "),
    ("Interrupted by user: ", "Interrupted by user: "),
)
_TRAILERS = (
    "\n# task_progress",
    "\n# TODO LIST UPDATE",
    "\nTo suggest changes to a file you MUST",
    "\n# *SEARCH/REPLACE block* Rules",
    "\n--- Content from referenced files ---",
    "\nCalled the Read tool with the following input",
)
_LANGUAGE = re.compile(r"\n\nReply in [\w ]{2,30}\.\Z")  # aider's last line
# They stand between these two. Either half alone could be the person's own.
_FRAMES = (("Please solve this issue: ", "\n\nYou can execute bash commands and edit files"),)
# `opencode run` puts quotes around its argument, which would read as somebody else's words.
_QUOTED = re.compile(r'"((?:[^"\\]++|\\"|\\)*+)"')


def spoken_text(text: str) -> str:
    """The message without a harness's boilerplate; empty if only the harness is speaking."""
    if text.lstrip().startswith("<returncode>"):
        return ""
    outside, marked = _split_blocks(text)
    if marked:
        return marked
    if preamble := _PREAMBLE.match(outside):
        outside = outside[preamble.end() :].lstrip()
    if outside.startswith(_NOTICES) or _REPORT.match(outside):
        return ""
    for opening, lead in _LEADS:
        if outside.startswith(opening):
            outside = outside.rpartition(lead)[2]
    for opening, closing in _FRAMES:
        if outside.startswith(opening) and closing in outside:
            outside = outside[len(opening) :].rpartition(closing)[0]
    if quoted := _QUOTED.fullmatch(outside):
        outside = quoted[1].replace('\\"', '"')
    if "\n" in outside:
        for trailer in _TRAILERS:
            outside = outside.partition(trailer)[0]
        outside = outside[:-50] + _LANGUAGE.sub("", outside[-50:])
    return outside.strip()


def _split_blocks(text: str) -> tuple[str, str]:
    """The text outside the harness's blocks, and the text that it marks as the person's."""
    outside: list[str] = []
    marked: list[str] = []
    unclosed: set[str] = set()
    kept_from = position = 0
    for _ in range(_MAX_BLOCKS):
        opening = _OPENING.search(text, position, position + _REACH_CHARS) or _OPENING.search(
            text, max(position, len(text) - _REACH_CHARS)
        )
        if opening is None:
            break
        tag, position = opening[1], opening.end()
        end = -1 if tag in unclosed else text.find(f"</{tag}>", position)
        if end < 0:
            # Somebody is talking about the tag.
            unclosed.add(tag)
            continue
        before = text[kept_from : opening.start()]
        if tag in _SPEECH and before.rpartition("\n")[2].strip():
            # In the middle of a line it is markup that the person quotes.
            continue
        outside.append(before)
        if tag in _SPEECH:
            marked.append(text[position:end].strip())
        elif tag in _PLAIN:
            outside.append(text[position:end])
        kept_from = position = end + len(tag) + 3
    outside.append(text[kept_from:])
    return "".join(outside).strip(), "\n".join(marked)
