"""At each stated limit a request is served, and past it refused."""

import asyncio
import json
import resource

import pytest

from demur.client import DaemonError
from demur.daemon import capacity
from tests.harness import text_of, until, user
from tests.upstream import Say, call

CHAT = "/v1/chat/completions"


def tool(name, parameters=None):
    return {"type": "function", "function": {"name": name, "parameters": parameters or {}}}


def nested_schema(depth):
    schema = {"type": "string"}
    for _ in range(depth - 1):
        schema = {"type": "array", "items": schema}
    return schema


def with_nesting(depth):
    schema = {"type": "object", "properties": {"deep": nested_schema(depth - 6)}}
    return {"messages": [user('Hi [[{ "\\')], "tools": [tool("deep", schema)]}


def with_messages(count):
    return {
        "messages": [{"role": ("user", "assistant")[n % 2], "content": "a"} for n in range(count)]
    }


def with_tools(count):
    return {"messages": [user("Hi")], "tools": [tool(f"tool_{n}") for n in range(count)]}


@pytest.mark.parametrize(
    ("body", "limit", "said"),
    [
        (with_nesting, capacity.NESTING, "levels deep"),
        (with_messages, capacity.MESSAGES, "messages"),
        (with_tools, capacity.TOOLS, "tools"),
    ],
)
def test_a_request_is_served_at_a_limit_and_refused_past_it(scripted, body, limit, said):
    assert text_of(scripted.api.post(CHAT, body(limit), {"X-Demur-Allow": "9h"})) == "Done."
    with pytest.raises(DaemonError, match=said) as refusal:
        scripted.api.post(CHAT, body(limit + 1))
    assert refusal.value.status == 413


def test_the_built_in_engine_takes_the_deepest_schema(shared):
    body = with_nesting(capacity.NESTING) | {"max_tokens": 2, "tool_choice": "required"}
    assert shared.api.post(CHAT, body)["usage"]["completion_tokens"] == 2


@pytest.mark.parametrize("path", [CHAT, "/v1/messages", "/v1/responses", "/v1/guard/before_action"])
def test_every_endpoint_refuses_a_body_too_deep_or_too_large(scripted, path):
    for body in (b"[" * 100_000, b" " * (capacity.BODY_BYTES + 1)):
        assert scripted.http.post(path, content=body).status_code == 413


def test_brackets_in_text_are_not_nesting(scripted):
    assert text_of(scripted.chat('\\\\"' + "[{" * 500 + "\\")) == "Done."


async def test_200_clients_at_once_each_get_their_own_reply(scripted):
    scripted.upstream.otherwise = lambda body: Say(body["messages"][-1]["content"])
    bodies = [{"messages": [user(f"Say {number}.")]} for number in range(200)]
    replies = await asyncio.gather(*(scripted.api.post_async(CHAT, body) for body in bodies))
    assert list(map(text_of, replies)) == [f"Say {number}." for number in range(200)]
    recorded = {row["run"] for row in scripted.rows("requests") if row["outcome"] == "stop"}
    assert len(recorded & {reply["demur"]["run"] for reply in replies}) == 200


async def test_a_full_queue_refuses_at_once_and_empties_as_its_clients_leave(home):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))  # as a desktop starts the daemon
    home.start().api.post("/v1/pause", {})
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 2**16), hard))
    body = {"messages": [user("Hi")], "max_tokens": 1}
    waiting = [
        asyncio.create_task(home.api.post_async(CHAT, body)) for _ in range(capacity.OPEN_REQUESTS)
    ]
    await asyncio.to_thread(until, lambda: home.status()["queue"] == capacity.OPEN_REQUESTS)
    with pytest.raises(DaemonError, match="already waiting") as refusal:
        home.chat("Hi")
    assert refusal.value.status == 429
    for request in waiting:
        request.cancel()
    await asyncio.to_thread(until, lambda: home.status()["queue"] == 0)
    home.api.post("/v1/resume", {})
    assert text_of(home.chat("Hi"))


def test_a_run_at_work_can_be_stopped_however_many_have_come_since(scripted, meanwhile):
    scripted.upstream.script.append(call("bash", command="git push origin main"))
    held = meanwhile(scripted.chat, "Push it.", tools=[tool("bash")], max_tokens=99)
    run = scripted.question()["run"]
    for number in range(500):
        scripted.api.post("/v1/guard/start", {"run": f"other-{number}"})
    scripted.api.post(f"/v1/runs/{run}/stop", {})
    assert held.result(10)["demur"]["stop_reason"] == "cancelled"


def test_past_the_most_open_questions_a_run_is_stopped_and_not_let_through(upstreamed):
    def push(number):
        arguments = json.dumps({"command": f"git push origin branch-{number}"})
        action = {"run": str(number), "tool": "bash", "arguments": arguments, "on_ask": "return"}
        return upstreamed.api.post("/v1/guard/before_action", action)

    upstreamed.start()
    assert {push(number)["verdict"] for number in range(capacity.OPEN_QUESTIONS)} == {"ask"}
    refused = push(-1)
    assert refused["verdict"] == "stop"
    assert "questions are open" in refused["card"]
    upstreamed.answer(upstreamed.question(), "no")
    assert push(-2)["verdict"] == "ask"
