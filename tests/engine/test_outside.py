"""Models at a `url` or behind a `command`, with servers that misbehave on request."""

import itertools
import json
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from demur.client import DaemonError
from tests.harness import gone, text_of, until, user
from tests.logged import logged_home

CHAT = "/v1/chat/completions"
BASH = [{"type": "function", "function": {"name": "bash"}}]
STAND_IN = [sys.executable, "-S", str(Path(__file__).with_name("stand_in_server.py")), "{port}"]
_names = itertools.count()


def chunk(finish=None, **delta):
    return f"data: {json.dumps({'choices': [{'delta': delta, 'finish_reason': finish}]})}\n\n"


DONE = chunk(content="Done") + chunk("stop", content=".")


class RawServer(ThreadingHTTPServer):
    """Sends the text that it is given. With `stalls`, it then waits for its client to leave."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.left = [], threading.Event()
        self.says(DONE)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def says(self, text, status=200, kind="text/event-stream", stalls=False):
        self.reply = text, status, kind, stalls

    def refuses(self, status, message):
        self.says(json.dumps({"error": {"message": message}}), status, "application/json")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text, status, kind, stalls = self.server.reply
        self.server.requests.append(body | {"path": self.path, "headers": dict(self.headers)})
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(text.encode())
            if stalls:
                self.rfile.read(1)
        if stalls:
            self.server.left.set()

    def log_message(self, *_):
        pass


def serve_from(home, top="", others="", **model):
    """Each gets a name of its own, so that nothing is known of its speed."""
    model = {"upstream_name": f"model-{next(_names)}"} | model
    table = "".join(f"{name} = {json.dumps(value)}\n" for name, value in model.items())
    (staged := home.paths.config.with_suffix(".new")).write_text(
        f"port = false\n{top}\n[models.mine]\n{table}{others}"
    )
    staged.replace(home.paths.config)


@pytest.fixture(scope="module")
def _daemon():
    with logged_home() as home:
        serve_from(home, command=["unused", "{port}"])
        yield home.start()


@pytest.fixture
def daemon(_daemon):
    yield _daemon
    for question in _daemon.api.get("/v1/pending?all"):
        _daemon.answer(question, "no")
    _daemon.unload()


@pytest.fixture
def server(daemon):
    with RawServer() as server:
        serve_from(daemon, url=server.url)
        yield server
        server.shutdown()


def failure(home, text="Hi", **fields):
    with pytest.raises(DaemonError) as raised:
        home.chat(text, **fields)
    return raised.value


def test_a_server_that_is_down_is_named_and_costs_no_tokens(daemon):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        origin = f"http://127.0.0.1:{unused.getsockname()[1]}"
        serve_from(daemon, "[limits.run]\ntokens = 20", url=f"{origin}/v1")
        for _ in range(5):
            assert f"{origin} failed" in str(failure(daemon, headers={"X-Demur-Run": "down"}))


@pytest.mark.parametrize(
    ("theirs", "ours", "cure"),
    [(400, 400, ""), (401, 500, "api_key"), (404, 400, "upstream_name"), (503, 500, "")],
)
def test_a_refusal_is_passed_on_with_its_cure(daemon, server, theirs, ours, cure):
    server.refuses(theirs, "Not today")
    error = failure(daemon)
    assert (error.status, f"{theirs} (Not today)" in str(error)) == (ours, True)
    assert cure in str(error)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ((chunk(content="Half"),), "broke off"),
        ((chunk(content="Half") + 'data: {"choi',), "broke off"),
        ((chunk("abort", content="Half"),), "broke off"),
        ((chunk(tool_calls=[{"function": {"name": "bash", "arguments": "{}"}}]),), "broke off"),
        ((chunk(content="Half") + 'data: {"error": "out of memory"}\n\n',), "out of memory"),
        (("data: hello\n\n",), "no chat completion"),
        (("<h1>Router login</h1>", 200, "text/html"), "Check the model's url"),
        (("", 307), "Check the model's url"),
    ],
)
def test_what_is_not_a_whole_reply_is_an_error(daemon, server, reply, said):
    server.says(*reply)
    assert said in str(failure(daemon, tools=BASH))
    assert len(server.requests) == 1
    server.says(DONE)
    assert text_of(daemon.chat("Hi")) == "Done."


@pytest.mark.parametrize(
    "reply",
    [
        (": ping\r\n\r\ndata:\n\n" + DONE.replace("data: ", "data:").replace("\n", "\r\n"),),
        (chunk(content="Done.") + "data: [DONE]",),
        (
            '{"choices": [{"message": {"content": "Done."}, "finish_reason": "stop"}]}',
            *(200, "application/json"),
        ),
    ],
)
def test_each_servers_way_of_writing_a_reply_is_read(daemon, server, reply):
    server.says(*reply)
    assert text_of(daemon.chat("Hi")) == "Done."


def test_whole_calls_that_share_an_index_stay_apart(daemon, server):
    arguments = ['{"command":"ls"}', {"command": "pwd"}]
    calls = ({"index": 0, "function": {"name": "bash", "arguments": a}} for a in arguments)
    server.says("".join(chunk(tool_calls=[call]) for call in calls) + chunk("stop"))
    made = daemon.chat("List the files.", tools=BASH)["choices"][0]["message"]["tool_calls"]
    assert [json.loads(call["function"]["arguments"])["command"] for call in made] == ["ls", "pwd"]


def test_an_overflow_takes_the_form_that_makes_a_client_compact(daemon, server):
    server.refuses(400, "request (9000 tokens) exceeds the available context size (4096 tokens)")
    error = failure(daemon, stream=True)
    assert (error.status, error.code) == (400, "context_length_exceeded")


def test_a_prompt_over_the_configured_context_never_reaches_the_server(daemon, server):
    serve_from(daemon, url=server.url, context=100)
    assert failure(daemon, "word " * 200).code == "context_length_exceeded"
    assert not server.requests


def test_a_server_that_seems_to_cut_prompts_short_is_warned_of_once(daemon, server):
    server.says(DONE + 'data: {"usage": {"prompt_tokens": 2048, "completion_tokens": 2}}\n\n')
    for words in (2000, 9000, 9001):
        daemon.chat("word " * words)
        assert daemon.log.count("may be cutting prompts short") == (words > 2000)


def test_the_api_key_goes_to_the_server_and_nowhere_else(daemon, server):
    serve_from(daemon, url=f"{server.url}?v=1", api_key="hunter")
    daemon.chat("Hi", {"Authorization": "Bearer the-clients"})
    sent = server.requests[0]
    assert (sent["path"], sent["headers"]["Authorization"]) == (f"{CHAT}?v=1", "Bearer hunter")
    server.refuses(401, "We do not know hunter here")
    told = [str(failure(daemon))]
    with_password = server.url.replace("//", "//me:hunter@")
    for model in (
        {"url": server.url, "api_key": "hunter\n"},
        {"url": with_password, "api_key": "hunter"},
        {"url": with_password},
        {"url": "http://me:hunter@127.0.0.1:port/v1"},
        {"url": "http:///hunter"},
    ):
        serve_from(daemon, **model)
        server.refuses(401, "No")
        told.append(str(failure(daemon)))
    assert all("api_key" in text or "url" in text for text in told)
    kept = [daemon.rows(table) for table in ("runs", "requests", "timings")]
    assert "hunter" not in str([told, kept, daemon.log, daemon.status()])


def test_images_and_only_the_options_asked_for_are_passed_on(daemon, server):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
    content = [{"type": "text", "text": "What is this?"}, image]
    daemon.chat([user(content)], tools=BASH, tool_choice="none")
    sent = server.requests[0]
    assert sent.pop("messages") == [user(content)]
    assert (sent.pop("temperature"), sent.pop("max_tokens")) == (0, 8)
    assert set(sent) == {"model", "stream", "stream_options", "path", "headers"}


def test_a_quote_needs_no_server_and_is_measured_after_the_first_reply(daemon, server):
    def source():
        return daemon.api.post("/v1/estimate", {"messages": [user("Hi")]})["time_source"]

    assert (source(), server.requests) == ("assumed", [])
    assert daemon.status()["model"]["state"] == "unloaded"
    daemon.chat("Hi")
    assert source() == "measured"


def test_the_cost_gate_asks_before_the_server_is_called(daemon, server, meanwhile):
    serve_from(daemon, "[budget]\nask_over = 0", url=server.url)
    reply = meanwhile(daemon.chat, "Hi", max_tokens=None)
    question = daemon.question()
    assert (question["reason"], server.requests) == ("cost_gate", [])
    daemon.answer(question, "yes")
    assert text_of(reply.result()) == "Done."


def test_the_budget_and_hard_limits_become_max_tokens(daemon, server):
    for seconds in (50, 100):
        serve_from(
            daemon, f"[budget]\nfree_under = {seconds}\nask_over = {seconds}", url=server.url
        )
        daemon.chat("Hi", max_tokens=None)
    daemon.chat("Hi", {"X-Demur-Limit": "tokens=50"}, max_tokens=None)
    short, long, limited = (request["max_tokens"] for request in server.requests)
    assert long == pytest.approx(2 * short, abs=1)
    assert 0 < limited < 50


def test_a_reply_cut_by_a_hard_time_limit_says_so(daemon, server):
    server.says(chunk(content="Half"), stalls=True)
    reply = daemon.chat("Hi", {"X-Demur-Limit": "time=0.5"})
    assert reply["demur"]["stop_reason"] == "budget_exceeded"
    assert server.left.wait(60)


def test_a_server_still_silent_at_the_allowance_gets_ample_time_with_a_yes(
    daemon, server, meanwhile
):
    serve_from(daemon, "[budget]\nask_over = 0.5", url=server.url)
    server.says("", stalls=True)
    reply = meanwhile(daemon.chat, "Hi")
    question = daemon.question()
    assert "A yes allows 15 min" in question["question"]
    server.says(DONE)
    daemon.answer(question, "yes")
    assert text_of(reply.result()) == "Done."


def test_observing_never_cuts_a_reply_short(daemon, server):
    serve_from(daemon, 'mode = "observe"\n[budget]\nask_over = 0', url=server.url)
    loop = "Let me check the file once more, to be sure. "
    server.says(chunk(content=loop) * 3000 + chunk("stop"))
    assert text_of(daemon.chat("Why?", max_tokens=None)) == loop * 3000
    assert daemon.rows("verdicts")[-1]["reason"] == "repetitive_output"


def test_a_client_that_leaves_cancels_the_servers_work(daemon, server):
    server.says(chunk(content="Once"), stalls=True)
    stream = daemon.api.events(CHAT, {"messages": [user("Hi")], "stream": True})
    next(stream)
    stream.close()
    assert server.left.wait(60)
    until(lambda: daemon.rows("requests")[-1]["outcome"] == "cancelled")


def pids(folder):
    path = folder / "pids"
    return [int(pid) for pid in path.read_text().split()] if path.exists() else []


def test_a_command_starts_on_demand_and_its_whole_group_ends_when_idle(daemon, tmp_path):
    model = {"command": [*STAND_IN, str(tmp_path)], "upstream_name": "same"}
    serve_from(daemon, **model)
    daemon.api.post("/v1/estimate", {"messages": [user("Hi")]})
    assert not daemon.workers()
    assert [text_of(daemon.chat("Hi")) for _ in range(2)] == ["Served."] * 2
    assert (len(pids(tmp_path)), daemon.status()["model"]["state"]) == (2, "ready")
    serve_from(daemon, "idle_ttl = 0.1", **model)
    until(lambda: daemon.status()["model"]["state"] == "unloaded")
    assert all(map(gone, pids(tmp_path)))


def test_a_command_ends_with_a_daemon_that_is_killed_even_if_it_ignores_sigterm(tmp_path):
    with logged_home() as home:
        serve_from(home, command=[*STAND_IN, str(tmp_path), "stubborn"])
        assert text_of(home.start().chat("Hi")) == "Served."
        home.process.kill()
        until(lambda: all(map(gone, pids(tmp_path))))


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["no-such-server", "{port}"], "give its full path"),
        (["sh -c true {port}"], "each argument as a word"),
        (["sh", "-c", "echo bad flag {port} >&2; exit 3"], "ended with code 3"),
    ],
)
def test_a_bad_command_is_explained(daemon, command, said):
    serve_from(daemon, command=command)
    assert all(said in str(failure(daemon)) for _ in range(2))
    assert "code" not in said or "bad flag" in daemon.log


@pytest.mark.parametrize("victim", ["busy server", "idle server", "keeper"])
def test_a_crash_leaves_nothing_behind_and_the_next_request_is_served(daemon, tmp_path, victim):
    serve_from(daemon, command=[*STAND_IN, str(tmp_path)])
    daemon.chat("Hi")
    first = pids(tmp_path)
    if victim == "busy server":
        assert failure(daemon, "Crash").code == "engine_failed"
    else:
        os.kill(daemon.status()["model"]["pid"] if victim == "keeper" else first[0], signal.SIGKILL)
        until(lambda: daemon.status()["model"]["state"] == "unloaded")
    assert text_of(daemon.chat("Hi")) == "Served."
    until(lambda: all(map(gone, first)))


@pytest.mark.parametrize("traits", [[], ["slow"]])
def test_one_model_is_ended_before_the_next_one_works(daemon, server, tmp_path, traits):
    others = f'[models.other]\nurl = "{server.url}"'
    serve_from(daemon, others=others, command=[*STAND_IN, str(tmp_path), *traits])
    daemon.api.post("/v1/estimate", {"model": "other", "messages": [user("Hi")]})
    stream = daemon.api.events(CHAT, {"messages": [user("Hi")], "stream": True})
    next(stream)
    stream.close()
    until(lambda: pids(tmp_path))
    assert text_of(daemon.chat("Hi", model="other")) == "Done."
    assert all(map(gone, pids(tmp_path)))
