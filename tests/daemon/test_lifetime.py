"""The daemon's and the worker's lives, with real processes."""

import json
import os
import socket
import stat
from pathlib import Path

import pytest

from demur.client import DaemonError
from tests.harness import ENDLESS, NEVER_END, STORY, gone, text_of, until


def test_ttl_counts_from_the_end_of_the_work_and_leaves_no_worker(home):
    home.configure('idle_ttl = "50ms"')
    completion = home.start().chat(STORY, max_tokens=60, logit_bias=NEVER_END)
    assert completion["usage"]["completion_tokens"] == 60
    until(lambda: home.status()["model"]["state"] == "unloaded")
    assert home.status()["model"]["pid"] is None
    assert not home.workers()
    assert text_of(home.chat("Hi"))


def test_a_quote_loads_nothing_and_is_assumed_until_the_model_has_run(home):
    def estimate():
        return home.api.post("/v1/estimate", {"messages": [{"role": "user", "content": STORY}]})

    home.start()
    assert estimate()["time_source"] == "assumed"
    assert home.status()["model"]["state"] == "unloaded"
    prompt_tokens = home.chat(STORY)["usage"]["prompt_tokens"]
    assert estimate()["time_source"] == "measured"
    assert estimate()["prompt_tokens"] == prompt_tokens
    assert estimate()["cached_tokens"] == prompt_tokens - 1

    home.unload()
    before = estimate()
    home.stop()
    home.start()
    assert estimate() == before


def test_heartbeats_report_the_last_task_and_do_no_inference(home):
    home.configure('heartbeat = "100ms"')
    run = home.start().chat("Hi")["demur"]["run"]
    events = (event for event in home.api.events("/v1/events") if event["type"] == "heartbeat")
    first, second = next(events), next(events)
    assert (first["state"], first["queue"]) == ("ready", 0)
    assert 300 > first["unload_in_s"] > second["unload_in_s"]
    assert first["last_task"]["run"] == run
    assert first["last_task"]["watt_hours"] > 0
    assert len(home.rows("requests")) == 1


def test_one_model_makes_way_for_another(home, tmp_path):
    (other := tmp_path / "other.gguf").symlink_to(home.model)
    home.start().chat("Hi")
    first = home.status()["model"]["pid"]
    home.chat("Hi", model=str(other))
    assert gone(first)
    assert home.status()["model"]["name"] == str(other)


def test_a_daemon_that_is_stopped_tells_its_clients_and_cleans_up(home, meanwhile):
    reply = meanwhile(home.start().chat, STORY, **ENDLESS)
    worker = home.generating()
    assert home.run("service", "stop").stdout == "Stopped.\n"
    with pytest.raises(DaemonError, match="shutting down"):
        reply.result()
    assert home.process.wait() == 0
    assert gone(worker)
    assert not home.paths.socket.exists()


def test_commands_that_race_to_start_the_daemon_share_one(home):
    racers = [home.spawn("status", "--json") for _ in range(3)]
    assert len({json.loads(racer.stdout.read())["pid"] for racer in racers}) == 1
    second = home.run("serve")
    assert second.returncode == 1
    assert "already running" in second.stderr


def test_the_socket_and_the_files_are_private(home):
    home.paths.state_dir.chmod(0o755)
    home.start().chat(STORY)
    home.unload()
    paths = home.paths
    for folder in (paths.runtime_dir, paths.prompts):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    for file in (paths.socket, paths.ledger, paths.key, *paths.prompts.iterdir()):
        assert stat.S_IMODE(file.stat().st_mode) == 0o600


@pytest.mark.skipif(os.getuid() != 0, reason="only root can connect as another user")
def test_another_user_is_refused_even_where_the_modes_let_them_in(home):
    home.start()
    home.paths.runtime_dir.chmod(0o755)
    home.paths.socket.chmod(0o666)
    with socket.socket(socket.AF_UNIX) as connection:
        os.seteuid(65534)
        try:
            connection.connect(str(home.paths.socket))
        finally:
            os.seteuid(0)
        connection.sendall(b"GET /v1/status HTTP/1.0\r\n\r\n")
        assert b" 403 " in connection.recv(100)


def test_the_daemon_holds_neither_llama_cpp_nor_scikit_learn(home):
    home.start().chat("Hi")
    mapped = Path(f"/proc/{home.process.pid}/maps").read_text()
    assert "msgspec" in mapped
    assert "libllama" not in mapped
    assert "sklearn" not in mapped


def test_a_wrong_edit_of_the_config_is_reported_and_the_old_settings_stay(home):
    home.start().configure('idle_tll = "1m"')
    assert "idle_ttl" in home.status()["config_error"]
    assert text_of(home.chat("Hi"))
    home.configure()
    assert home.status()["config_error"] is None
