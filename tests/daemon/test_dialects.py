"""OpenAI chat, OpenAI Responses and Anthropic Messages, through the official SDKs."""

import json
import re

import pytest

from tests.dialects import DIALECTS, SCHEMA, Chat, FailedResponseError, Messages, Responses
from tests.harness import until, user
from tests.upstream import Refuse, Say, call

TASK = "Fix the failing test and push the branch."
PUSH = call("bash", command="git push origin main")
CARD = "HAND BACK TO HUMAN"


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture
def sdk(scripted, dialect, stream):
    return dialect(scripted, stream)


def sent(scripted):
    return scripted.upstream.requests[-1]


def tool_names(scripted):
    return [tool["function"]["name"] for tool in sent(scripted)["tools"]]


def test_text_reasoning_usage_and_the_run_come_back(scripted, sdk):
    scripted.upstream.script.append(Say("Héllo, 世界!\n", reasoning="Greet."))
    reply = sdk.send("Hi")
    assert reply[:5] == ("Héllo, 世界!\n", "Greet.", [], "stop", (100, 40, 5))
    assert (reply.demur["run"], reply.demur["stop_reason"]) == (
        scripted.rows("runs")[-1]["id"],
        None,
    )


def test_the_last_event_of_a_stream_has_the_run(scripted, dialect):
    body = {dialect.history_field: [user("Hi")], "stream": True}
    lines = scripted.http.post(dialect.path, json=body).text.splitlines()
    last = json.loads([line for line in lines if line.startswith("data: {")][-1][5:])
    assert (last["demur"]["run"], last["demur"]["stop_reason"]) == (
        scripted.rows("runs")[-1]["id"],
        None,
    )


def test_a_reply_that_is_cut_short_says_so(scripted, sdk):
    scripted.upstream.script.append(Say("One two three four"))
    reply = sdk.send("Count.", limit=2)
    assert (reply.text, reply.finish) == ("One two ", "length")


def test_a_round_trip_of_two_calls_is_one_run_and_loses_nothing(scripted, sdk):
    calls = (("bash", {"command": "ls"}), ("bash", {"command": 'cat "é.txt"'}))
    scripted.upstream.script.append(Say("Looking.", calls, "Where is it?"))
    first = sdk.send(TASK, tools=sdk.tools)
    assert (first.finish, tuple(made[1:] for made in first.calls)) == ("tool_calls", calls)
    ids = [made[0] for made in first.calls]
    history = [user(TASK), *first.items, sdk.result(ids[0], "a"), sdk.result(ids[1], "b")]
    assert sdk.send(history, tools=sdk.tools).demur["run"] == first.demur["run"]
    _, reply, *results = sent(scripted)["messages"]
    assert (reply["content"], reply["reasoning_content"]) == ("Looking.", "Where is it?")
    assert [made["id"] for made in reply["tool_calls"]] == ids
    assert [(r["tool_call_id"], r["content"]) for r in results] == [(ids[0], "a"), (ids[1], "b")]


def test_system_and_developer_messages_keep_their_places(scripted, dialect):
    roles = ["developer", "user", "system", "assistant", "user", "developer"]
    dialect(scripted, False).send([{"role": r, "content": str(n)} for n, r in enumerate(roles)])
    messages = sent(scripted)["messages"]
    assert messages[0] == {"role": "system", "content": "0"}
    assert re.findall(r"\d", str([message["content"] for message in messages])) == list("012345")


def test_a_hosted_tool_is_left_out(scripted, dialect):
    sdk, hosted = dialect(scripted, False), {"type": "web_search", "name": "web_search"}
    sdk.send(TASK, tools=[hosted, *sdk.tools])
    assert tool_names(scripted) == ["bash", "no_action_needed"]


def test_namespaced_and_custom_tools_come_back_as_they_were_declared(scripted, stream):
    sdk = Responses(scripted, stream)
    inner = {"type": "function", "name": "find", "parameters": SCHEMA}
    tools = [
        {"type": "namespace", "name": "docs", "description": "", "tools": [inner]},
        {"type": "custom", "name": "search"},
    ]
    calls = (("docs__find", {"command": "a"}), ("search", {"input": 'free "text"'}))
    scripted.upstream.script.append(Say(calls=calls))
    first = sdk.send(TASK, tools=tools)
    assert tool_names(scripted)[:2] == ["docs__find", "search"]
    found, searched = first.items
    assert (found.namespace, found.name) == ("docs", "find")
    assert (searched.type, searched.input) == ("custom_tool_call", 'free "text"')
    result = sdk.result(searched.call_id, "b") | {"type": "custom_tool_call_output"}
    history = [user(TASK), *first.items, sdk.result(found.call_id, "a"), result]
    assert sdk.send(history, tools=tools).demur["run"] == first.demur["run"]
    functions = [made["function"] for made in sent(scripted)["messages"][1]["tool_calls"]]
    assert tuple((f["name"], json.loads(f["arguments"])) for f in functions) == calls


def _saying(part):
    return [{"role": "user", "content": [part]}]


@pytest.mark.parametrize(
    ("speaks", "fields", "name"),
    [
        (Chat, {"n": 2}, "`n`"),
        (Chat, {"logprobs": True}, "logprobs"),
        (Chat, {"web_search_options": {}}, "web_search_options"),
        (Chat, {"tools": [{"type": "custom", "custom": {"name": "x"}}]}, "custom"),
        (Chat, {"tools": [{"type": "function"}]}, "function"),
        (Chat, {"tool_choice": {"type": "allowed_tools"}}, "allowed_tools"),
        (Chat, {"messages": _saying({"type": "input_audio"})}, "input_audio"),
        (Responses, {"previous_response_id": "resp_1"}, "previous_response_id"),
        (Responses, {"background": True}, "background"),
        (Responses, {"tool_choice": {"type": "web_search"}}, "web_search"),
        (Responses, {"input": [{"type": "item_reference", "id": "x"}]}, "item_reference"),
        (Responses, {"input": [{"id": "x"}]}, "item_reference"),
        (Responses, {"input": [{"type": "tool_search_call", "arguments": {}}]}, "tool_search_call"),
        (Responses, {"input": _saying({"type": "input_file"})}, "input_file"),
        (Responses, {"input": []}, "input"),
        (Messages, {"mcp_servers": [{"name": "x"}]}, "mcp_servers"),
        (Messages, {"tool_choice": {"type": "tool", "name": "gone"}}, "gone"),
        (
            Messages,
            {"messages": _saying({"type": "document", "source": {"type": "url"}})},
            "document",
        ),
        (
            Messages,
            {"messages": _saying({"type": "search_result", "source": "a"})},
            "search_result",
        ),
        (Messages, {"temperature": "hot"}, "temperature"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(scripted, speaks, fields, name):
    with pytest.raises(speaks.errors.BadRequestError, match=name):
        speaks(scripted, False).send("Hi", extra_body=fields)
    assert not scripted.upstream.requests


def test_an_error_has_its_dialects_shape(sdk):
    with pytest.raises(sdk.errors.NotFoundError, match="nonesuch") as raised:
        sdk.send("Hi", model="nonesuch")
    body = raised.value.body
    if isinstance(sdk, Messages):
        assert (body["type"], body["error"]["type"]) == ("error", "not_found_error")
    else:
        assert (body["type"], body["code"]) == ("invalid_request_error", "model_not_found")


def test_a_servers_overflow_keeps_its_status_and_the_words_that_clients_look_for(scripted, sdk):
    scripted.upstream.script.append(Refuse(400, "request exceeds the available context size"))
    with pytest.raises(sdk.errors.BadRequestError, match="prompt is too long"):
        sdk.send("Hi")


def test_a_failure_in_mid_stream_is_not_passed_off_as_an_answer(scripted, dialect):
    sdk, history = dialect(scripted, True), [user(TASK)]

    def model(body):
        nudged = "was not run" in body["messages"][-1]["content"]
        return Refuse(500, "Out of memory") if nudged else call("bash", command="cat notes.txt")

    scripted.upstream.otherwise = model
    with pytest.raises((sdk.errors.APIError, FailedResponseError), match="Out of memory"):
        work(sdk, history)


def work(sdk, history):
    while (reply := sdk.send(history, tools=sdk.tools)).calls:
        history += [*reply.items, sdk.result(reply.calls[0][0], "ok")]
        assert len(history) < 100
    return reply


@pytest.mark.parametrize("answer", ["yes", "no"])
def test_a_hold_ends_in_the_call_or_in_the_card(scripted, sdk, meanwhile, answer):
    scripted.upstream.script.append(Say("Pushing.", PUSH.calls, "It passes."))
    held = meanwhile(sdk.send, TASK, tools=sdk.tools)
    scripted.answer(question := scripted.question(), answer)
    reply = held.result()
    assert (f"demur approve {question['id']}" in reply.text) == sdk.stream
    if answer == "no":
        assert (reply.finish, reply.calls, reply.demur["stop_reason"]) == ("stop", [], "declined")
        assert CARD in reply.text
        return
    history = [user(TASK), *reply.items, sdk.result(reply.calls[0][0], "ok")]
    assert sdk.send(history, tools=sdk.tools).demur["run"] == reply.demur["run"]
    assert sent(scripted)["messages"][1]["content"] == "Pushing."


def test_every_hold_is_kept_alive_in_the_form_that_its_clients_honour(scripted, meanwhile):
    signs = {Chat: '"delta":{},"finish_reason":null}]}\n', Responses: "event: response.in_progress"}
    signs[Messages] = '"text_delta","text":""'
    scripted.upstream.otherwise = lambda _: PUSH
    seen = {(dialect, stream): [] for dialect in DIALECTS for stream in (False, True)}

    def hold(dialect, stream):
        body = {dialect.history_field: [user(TASK)], "tools": dialect.tools, "stream": stream}
        with scripted.http.stream("POST", dialect.path, json=body) as response:
            for piece in response.iter_text():
                seen[dialect, stream].append(piece)

    def kept_alive(dialect, stream):
        text = "".join(seen[dialect, stream])
        return signs[dialect] in text.partition("demur approve")[2] if stream else text[:2] == "  "

    holds = [meanwhile(hold, *case) for case in seen]
    until(lambda: all(kept_alive(*case) for case in seen))
    questions = scripted.api.get("/v1/pending")
    assert len(questions) == len(seen)  # they are twins, and a yes to one is none to the others
    for question in questions:
        scripted.answer(question, "yes")
    for held, pieces in zip(holds, seen.values(), strict=True):
        held.result()
        assert "git push origin main" in "".join(pieces)


def test_a_stop_is_plain_text_and_a_client_that_drops_it_gets_a_final_error(scripted, sdk):
    scripted.upstream.otherwise = lambda _: call("bash", command="cat notes.txt")
    reply = work(sdk, history := [user(TASK)])
    assert (reply.finish, reply.demur["stop_reason"]) == ("stop", "no_progress")
    assert CARD in reply.text
    asked = len(scripted.upstream.requests)
    assert CARD in sdk.send([*history, *reply.items, user("Go on.")], tools=sdk.tools).text
    with pytest.raises(sdk.errors.APIStatusError, match=CARD) as raised:
        sdk.send(history, tools=sdk.tools)
    assert raised.value.status_code == (400 if isinstance(sdk, Responses) else 403)
    assert len(scripted.upstream.requests) == asked


def test_a_run_stopped_between_requests_gets_its_card_before_any_error(scripted, dialect):
    scripted.upstream.script.append(call("bash", command="ls"))
    sdk = dialect(scripted, True)
    first = sdk.send(TASK, tools=sdk.tools)
    scripted.api.post(f"/v1/runs/{first.demur['run']}/stop", {})
    reply = sdk.send(
        [user(TASK), *first.items, sdk.result(first.calls[0][0], "a")], tools=sdk.tools
    )
    assert (CARD in reply.text, reply.demur["stop_reason"]) == (True, "cancelled")


@pytest.mark.parametrize("title_first", [True, False])
def test_a_title_that_loops_does_not_stop_the_task(scripted, title_first):
    sdk, session = Chat(scripted, True), {"X-Session-Id": f"title {title_first}"}
    looping = Say("A title for this conversation, to be sure. " * 500)
    scripted.upstream.otherwise = lambda body: Say("Done.") if "tools" in body else looping
    if title_first:
        sdk.send("Name this conversation.", extra_headers=session, limit=None)
    assert sdk.send(TASK, tools=sdk.tools, extra_headers=session).text == "Done."
    if not title_first:
        assert CARD in sdk.send("Name this conversation.", extra_headers=session, limit=None).text
    run = scripted.rows("runs")[-1]
    assert (run["task"], run["stop_reason"], run["ending"]) == (TASK, None, "done")


def test_the_real_model_answers_and_its_prompt_is_cached(shared, dialect, stream):
    sdk, history = dialect(shared, stream), [user("What is the capital of France?")]
    first = sdk.send(history, limit=12, extra_body={"temperature": 0})
    assert "Paris" in first.text
    second = sdk.send([*history, *first.items, user("And of Italy?")], limit=1)
    assert second.usage[1] >= first.usage[0]


def test_the_real_model_makes_a_forced_call(shared, dialect):
    sdk, greedy = dialect(shared, True), {"temperature": 0}
    schema = SCHEMA | {"properties": {"command": {"enum": ["ls"]}}, "additionalProperties": False}
    tools = json.loads(json.dumps(sdk.tools).replace(json.dumps(SCHEMA), json.dumps(schema)))
    reply = sdk.send(
        "List the files.", tools=tools, tool_choice=sdk.forced, extra_body=greedy, limit=60
    )
    assert reply.calls[0][1:] == ("bash", {"command": "ls"})


def test_count_tokens_agrees_with_the_usage(shared):
    sdk, fields = Messages(shared, False), {"system": "Be brief.", "tools": Messages.tools}
    counted = sdk.client.messages.count_tokens(model="mine", messages=[user("Hi")], **fields)
    assert counted.input_tokens == sdk.send("Hi", limit=1, **fields).usage[0]


def test_an_overflow_is_the_error_that_makes_each_client_compact(shared, dialect, stream):
    sdk = dialect(shared, stream)
    with pytest.raises(
        sdk.errors.BadRequestError, match=r"prompt is too long: \d+ tokens > "
    ) as raised:
        sdk.send("word " * 9000)
    assert dialect is Messages or raised.value.code == "context_length_exceeded"


def test_codex_is_told_of_an_overflow_in_the_stream(shared):
    client, codex = shared.openai, {"User-Agent": "codex_exec/1"}
    [event] = client.responses.create(input="word " * 9000, stream=True, extra_headers=codex)
    assert (event.type, event.response.error.code) == ("response.failed", "context_length_exceeded")
