"""The same conversations, rendered and tokenized by demur and by llama-server."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from demur.engine.formats.habits import definition
from tests.formats.conversations import TOOLS, assistant, call, request, result, system, user
from tests.formats.families import GEMMA2, NATIVE, PHI, SMOL
from tests.formats.vocabularies import spelled, tokens_of
from tests.templates import template

ASKED = (system("Be brief."), user("Weather in Zürich?"))
CALLED = (*ASKED, assistant("", call("get_weather", city="Zürich", days=2)), result("Sunny, 21°"))
NESTED = call("edit", "c2", path="a.py", text='x = "<b>"\n', lines=[1, 2], meta={"note": "é"})
CHATS = {
    "plain": request(user("Hello"), thinking=True),
    "system": request(*ASKED, thinking=True),
    "thinking off": request(*ASKED, thinking=False),
    "white space": request(user("\n  a < b  \n\n[x]\t😀 \n"), thinking=True),
    "turns": request(*ASKED, assistant("Sunny."), user("And Bern?"), thinking=True),
    "long": request(
        user("def f(x):\n    return [x]  # so it is\n\nprint(f)\n" * 1500), thinking=True
    ),
}
AGENTS = {
    "tools": request(*ASKED, tools=TOOLS, thinking=True),
    "tools, no system": request(user("Hello"), tools=TOOLS, thinking=False),
    "no calls wanted": request(*ASKED, tools=TOOLS, tool_choice="none", thinking=True),
    "result": request(*CALLED, tools=TOOLS, thinking=True),
    "next question": request(
        *CALLED, assistant("Sunny."), user("Bern?"), tools=TOOLS, thinking=True
    ),
    "parallel calls with reasoning": request(
        *ASKED,
        assistant("On it.", call("edit", path="b", force=True), NESTED, reasoning="Two edits."),
        result("ok"),
        result("failed", "c2"),
        tools=TOOLS,
        thinking=True,
    ),
}
CASES = CHATS | AGENTS
# For these, llama-server has no tool format or another generic one.
CHAT_ONLY = [SMOL, PHI, GEMMA2]
COMPARED = dict.fromkeys(NATIVE, CASES) | dict.fromkeys(CHAT_ONLY, CHATS)


def openai_body(asked):
    messages = []
    for message in asked.messages:
        calls = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in message.tool_calls
        ]
        optional = {
            "reasoning_content": message.reasoning,
            "tool_calls": calls,
            "tool_call_id": message.tool_call_id,
        }
        sent = {key: value for key, value in optional.items() if value}
        messages.append({"role": message.role, "content": message.content, **sent})
    options = asked.options
    body = {"messages": messages, "chat_template_kwargs": {"enable_thinking": options.thinking}}
    if options.tools:
        body |= {"tools": list(map(definition, options.tools)), "tool_choice": options.tool_choice}
    return body


@pytest.fixture(scope="module")
def oracle(tiny, downloads, tmp_path_factory):
    job = {
        name: {
            "model": tiny,
            "template": template(name, downloads),
            "bodies": {case: openai_body(asked) for case, asked in cases.items()},
        }
        for name, cases in COMPARED.items()
    }
    answers = tmp_path_factory.mktemp("oracle") / "answers.json"
    program = [sys.executable, "-P", Path(__file__).with_name("oracle_server.py"), answers]
    ran = subprocess.run(program, input=json.dumps(job), text=True, capture_output=True)
    assert ran.returncode == 0, ran.stderr[-2000:]
    return json.loads(answers.read_text())


@pytest.mark.parametrize(
    ("name", "case"), [(name, case) for name, cases in COMPARED.items() for case in cases]
)
def test_the_prompt_is_llama_servers_token_for_token(oracle, prompter, name, case):
    ours = prompter(name, "tiny")
    tokens, theirs = tokens_of(ours.build(CASES[case])), oracle[name][case]
    assert spelled(ours.vocabulary, tokens) == theirs["prompt"]
    assert tokens == theirs["tokens"]
