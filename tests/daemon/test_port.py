"""The loopback port: inference only, with a key, for programs on this machine."""

import json
import socket
import stat
from contextlib import closing

import anthropic
import httpx2
import openai
import psutil
import pytest

from demur.client import DaemonError
from demur.daemon.http import control, guard, inference
from demur.keys import stored_key
from tests.harness import text_of, until, user
from tests.logged import logged_home
from tests.upstream import Upstream, call

CHAT = "/v1/chat/completions"
HI = {"messages": [user("Hi")], "max_tokens": 8}
BASH = [{"type": "function", "function": {"name": "bash"}}]


@pytest.fixture(scope="module")
def http():
    with httpx2.Client(trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture
def port(scripted, http):
    """Sends a request to the port as it is now, with the token unless `key` says otherwise."""

    def send(path=CHAT, body=HI, headers=None, key=True, method="POST"):
        key = stored_key(scripted.paths.token) if key is True else key
        headers = ({"Authorization": f"Bearer {key}"} if key else {}) | (headers or {})
        url = f"http://127.0.0.1:{scripted.status()['port']}{path}"
        return http.request(method, url, json=body, headers=headers)

    return send


def listening(home):
    connections = psutil.Process(home.status()["pid"]).net_connections("inet")
    return [tuple(c.laddr) for c in connections if c.status == psutil.CONN_LISTEN]


def test_it_listens_on_the_loopback_address_only(scripted):
    assert listening(scripted) == [("127.0.0.1", scripted.status()["port"])]


def test_the_official_clients_get_in_with_what_demur_token_prints(scripted, http):
    told = json.loads(scripted.run("token", "--json").stdout)
    key, url = told["token"], told["url"]
    assert scripted.run("token").stdout == f"{key}\n"
    assert stat.S_IMODE(scripted.paths.token.stat().st_mode) == 0o600
    by_bearer = openai.OpenAI(base_url=url, api_key=key, http_client=http)
    reply = by_bearer.chat.completions.create(model="mine", **HI)
    assert reply.choices[0].message.content == "Done."
    with anthropic.Anthropic(base_url=url.removesuffix("/v1"), api_key=key) as by_x_api_key:
        assert by_x_api_key.messages.create(model="mine", **HI).content[0].text == "Done."


def test_every_route_needs_the_whole_token(scripted, port):
    token = stored_key(scripted.paths.token)
    for route in inference.routes:
        assert port(route.path, method=route.method, key=None).status_code == 401
    for wrong in ("Bearer", "Bearer wrong", f"Bearer {token[:-1]}", f"Bearer {token}0", b"x \xff"):
        refusal = port(key=None, headers={"Authorization": wrong, "X-Api-Key": ""})
        assert (refusal.status_code, "demur token" in refusal.text) == (401, True)
    assert port(f"{CHAT}?api_key={token}", key=None).status_code == 401
    assert not scripted.upstream.requests


def test_either_header_will_do_beside_another_providers_key(scripted, port):
    assert port(key="sk-other", headers={"X-Api-Key": stored_key(scripted.paths.token)}).is_success
    assert port(headers={"X-Api-Key": "sk-other"}).is_success


def test_a_rotated_token_stops_working_at_once(scripted, port):
    old = stored_key(scripted.paths.token)
    assert port(key=old).is_success
    new = scripted.run("token", "--rotate").stdout.strip()
    assert (port(key=old).status_code, port(key=new).status_code) == (401, 200)
    assert stat.S_IMODE(scripted.paths.token.stat().st_mode) == 0o600


def test_an_emptied_token_file_lets_nobody_in_and_is_made_anew(scripted, port):
    scripted.paths.token.write_text("\n")
    assert port(key=None, headers={"Authorization": "Bearer", "X-Api-Key": ""}).status_code == 401
    assert port(key=scripted.paths.token.read_text()).is_success


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Host", "localhost:{}", 200),
        ("Host", "example.test:{}", 403),
        ("Host", "127.0.0.1.example.test:{}", 403),
        ("Host", "127.0.0.1", 403),
        ("Origin", "http://127.0.0.1:{}", 200),
        ("Origin", "http://example.test:{}", 403),
        ("Origin", "http://127.0.0.1:3000", 403),
        ("Origin", "null", 403),
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(
    scripted, port, header, value, status
):
    assert port(headers={header: value.format(scripted.status()["port"])}).status_code == status


def test_a_web_page_gets_no_permission_to_call(port):
    asked = {"Origin": "http://example.test", "Access-Control-Request-Method": "POST"}
    refusal = port(method="OPTIONS", headers=asked, key=None)
    assert refusal.status_code == 403
    assert not [name for name in refusal.headers if name.lower().startswith("access-control")]


def test_nothing_on_it_answers_a_question_or_steers_the_daemon(scripted, port, meanwhile):
    scripted.upstream.script.append(call("bash", command="git push origin main"))
    held = meanwhile(port, body={"messages": [user("Push the branch.")], "tools": BASH})
    question = scripted.question()
    paths = [(route.method, route.path) for route in (*control.routes, *guard.routes)]
    for method, path in (*paths, ("POST", "/v1/sessions")):
        path = path.replace("{id}", question["id"])
        assert port(path, {"answer": "yes"}, method=method).status_code == 404
    assert scripted.api.get("/v1/pending") == [question]
    scripted.answer(question, "no")
    assert held.result().json()["demur"]["stop_reason"] == "declined"


def test_a_cost_cannot_be_agreed_to_on_it(scripted, port):
    scripted.configure("[budget]\nask_over = 0")
    headers = {"X-Demur-Allow": "1h", "X-Demur-Wait": "no"}
    assert port(headers=headers).json()["demur"]["stop_reason"] == "cost_gate"
    assert scripted.chat("Hello", headers)["demur"]["stop_reason"] is None


def test_a_limit_can_be_tightened_on_it_and_never_loosened(scripted, port):
    def stop(limit, **headers):
        return port(headers={"X-Demur-Limit": limit} | headers).json()["demur"]["stop_reason"]

    assert (stop("tokens=1000"), stop("tokens=1")) == (None, "budget_exceeded")
    named = {"X-Demur-Run": "tight"}
    assert stop("tokens=30", **named) is None
    assert stop("tokens=9000", **named) == "budget_exceeded"
    scripted.configure("[limits.run]\ntokens = 1")
    assert stop("tokens=9000") == "budget_exceeded"
    for odd in ("tokens=-1", "tokens=0", "time=nan", "watt_hours=nan", "money=inf", "steps=9"):
        assert port(headers={"X-Demur-Limit": odd}).status_code == 400


def test_it_takes_no_model_by_path_and_does_not_tell_what_exists(scripted, port):
    names = (str(scripted.paths.config), "/no/such", "~/a.gguf", "./config.toml", "a/b.GGUF")
    for route in (route for route in inference.routes if route.method == "POST"):
        body = {"input": "Hi"} if route.path == "/v1/responses" else HI
        for name in names:
            refusal = port(route.path, body | {"model": name})
            assert (refusal.status_code, "takes no paths" in refusal.text) == (404, True)


def test_a_sessions_key_lasts_as_long_as_its_launcher(scripted, port):
    held = scripted.api.events("/v1/sessions", {"client": "agent", "folder": "/"})
    key = next(held)["key"]
    assert port(key=key, body=HI | {"model": "/no/such.gguf"}).json()["model"] == "mine"
    held.close()
    until(lambda: port("/v1/models", method="GET", key=key).status_code == 401)


def test_port_false_closes_it_without_a_restart_even_to_a_kept_connection(scripted, port, http):
    before = port().request
    scripted.configure("port = false")
    assert http.send(before).status_code == 403
    until(lambda: not listening(scripted))
    assert json.loads(scripted.run("token", "--json").stdout)["url"] is None
    with pytest.raises(DaemonError, match="port = false"):
        next(scripted.api.events("/v1/sessions", {"client": "agent", "folder": "/"}))
    assert text_of(scripted.chat("Hi")) == "Done."
    scripted.configure(f"port = {before.url.port}")
    assert port().request.url == before.url


def test_an_edit_of_something_else_leaves_the_port_where_it_is(scripted):
    before = scripted.status()["port"]
    scripted.configure('idle_ttl = "1h"')
    assert scripted.status()["port"] == before


def test_a_taken_port_does_not_stop_the_socket_or_a_launch():
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        closing(Upstream()) as upstream,
        logged_home(upstream) as home,
    ):
        number = taken.getsockname()[1]
        home.configure(f"port = {number}")
        assert text_of(home.start().chat("Hi")) == "Done."
        assert home.status()["port"] is None
        assert f"Port {number} is not served" in home.log
        session = next(home.api.events("/v1/sessions", {"client": "agent", "folder": "/"}))
        assert session["url"] == f"http://127.0.0.1:{home.status()['port']}"
        assert home.status()["port"] not in (None, number)
