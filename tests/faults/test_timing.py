"""Clients that leave, stall or come at a bad moment, and a clock that is set."""

import json
import socket
import time
from pathlib import Path

import pytest

from tests.harness import ENDLESS, STORY, cached, gone, text_of, until, user
from tests.upstream import Say


def send(home, body):
    """A request whose reply nobody reads."""
    data = json.dumps(body).encode()
    (client := socket.socket(socket.AF_UNIX)).connect(str(home.paths.socket))
    head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: demur\r\nContent-Length: {len(data)}\r\n"
    client.sendall(f"{head}X-Demur-Allow: 1h\r\n\r\n".encode() + data)
    return client


@pytest.mark.parametrize("stream", [True, False])
def test_clients_that_leave_free_the_engine_and_the_queue(shared, stream):
    body = {"messages": [user(STORY)], "stream": stream} | ENDLESS
    with send(shared, body):
        shared.generating()
        with send(shared, body):
            until(lambda: shared.status()["queue"] == 1)
        until(lambda: shared.status()["queue"] == 0)
    until(lambda: shared.status()["model"]["state"] == "ready")
    first, second = until(lambda: (rows := shared.rows("requests")[-2:])[0]["outcome"] and rows)
    assert (first["outcome"], second["outcome"]) == ("cancelled", "cancelled")
    assert first["reply_tokens"] > second["reply_tokens"] == 0


def test_a_request_that_arrives_during_an_unload_waits_and_finds_the_saved_cache(shared, meanwhile):
    shared.chat(STORY)
    [worker] = shared.workers()
    worker.suspend()
    unloading = meanwhile(shared.unload)
    time.sleep(0.2)
    reply = meanwhile(shared.chat, STORY)
    time.sleep(0.2)
    assert [other.pid for other in shared.workers()] == [worker.pid]
    worker.resume()
    unloading.result()
    assert cached(reply.result()) > 0
    assert gone(worker.pid)


def test_a_client_that_stops_reading_holds_nobody_up_and_loses_nothing(scripted):
    pieces = [f"{number:x}{number * 7919:o} " * 20 for number in range(5000)]  # over any buffer
    scripted.configure('[guards]\noff = ["repetitive_output"]')
    scripted.upstream.script.append(Say(pieces))
    body = {"messages": [user(STORY)], "stream": True, "max_tokens": 6000}
    with send(scripted, body) as stalled:
        until(lambda: scripted.upstream.requests)
        assert text_of(scripted.chat("Hi")) == "Done."
        received = b""
        while b"[DONE]" not in received[-100:]:
            received += stalled.recv(2**20)
    events = [json.loads(line[6:]) for line in received.splitlines() if line[:7] == b"data: {"]
    deltas = (choice["delta"] for event in events for choice in event["choices"])
    assert "".join(delta.get("content") or "" for delta in deltas) == "".join(pieces)


@pytest.fixture
def set_clock(upstreamed, tmp_path):
    """Sets the daemon's wall clock, and no other clock, by libfaketime's offsets."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if library is None:
        pytest.skip("libfaketime is not installed")
    offset = tmp_path / "offset"
    upstreamed.env |= {
        "LD_PRELOAD": str(library),
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
    }

    def set_clock(to):
        (staged := tmp_path / "staged").write_text(to)
        staged.replace(offset)

    set_clock("+0")
    return set_clock


def test_a_clock_jump_neither_hastens_nor_delays_any_wait(upstreamed, set_clock):
    home, settings = upstreamed, 'heartbeat = "100ms"\n[budget]\nask_over = 0'
    home.configure(settings)
    home.start().chat("Hi", {"X-Demur-Allow": "1h"})
    home.chat(STORY, {"X-Demur-Wait": "no"})
    beats = (event for event in home.api.events("/v1/events") if event["type"] == "heartbeat")

    set_clock("+400d")
    moved = next(beat for beat in beats if beat["time"] > time.time() + 3600)
    assert (moved["state"], moved["pending"]) == ("ready", 1)

    home.configure(f'idle_ttl = "1s"\n{settings}')
    home.chat("Hi", {"X-Demur-Allow": "1h"})
    set_clock("+0")
    assert next(beat for beat in beats if beat["state"] == "unloaded")["pending"] == 1

    home.api.post("/v1/pause", {"seconds": 1})
    set_clock("-2h")
    until(lambda: not home.status()["paused"], timeout=10)


def test_a_clock_that_is_put_right_does_not_renew_the_days_limit(upstreamed, set_clock):
    upstreamed.configure("[limits.day]\ntokens = 50")
    upstreamed.start().chat("Hi")
    assert upstreamed.chat("Hi")["demur"]["stop_reason"] == "budget_exceeded"
    set_clock("+3d")
    assert upstreamed.chat("Hi")["demur"]["stop_reason"] is None
    set_clock("+0")
    assert upstreamed.chat("Hi")["demur"]["stop_reason"] == "budget_exceeded"


def test_a_task_keeps_its_period_after_the_clock_is_put_back(upstreamed, set_clock, tmp_path):
    def looked_at():
        return upstreamed.rows("tasks")[0]["looked_at"]

    (quiet := tmp_path / "quiet").mkdir()
    upstreamed.configure(
        f'[[tasks]]\nname = "t"\nprompt = "Look."\nfolder = "{quiet}"\nevery = "1s"\nwatch = ["."]'
    )
    set_clock("+400d")
    upstreamed.start()
    until(lambda: upstreamed.rows("tasks"))
    set_clock("+0")
    first = until(lambda: (at := looked_at()) < time.time() and at, 10)
    until(lambda: looked_at() > first, 10)
