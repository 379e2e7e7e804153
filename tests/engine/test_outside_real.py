"""The tiny model through real llama-server, and through the Ollama that DEMUR_TEST_OLLAMA names."""

import json
import os
import subprocess
import sys

import pytest

from demur.client import DaemonError
from demur.engine.outside.launcher import free_port
from tests.harness import STORY, gone, text_of, until, user
from tests.logged import logged_home
from tests.templates import template

CONTEXT = 2048
SCHEMA = {"type": "object", "properties": {"city": {"enum": ["Paris"]}}, "required": ["city"]}
WEATHER = [{"type": "function", "function": {"name": "get_weather", "parameters": SCHEMA}}]
_LLAMA_SERVER = f"""
import pathlib, signal, sys, xllamacpp
params = xllamacpp.CommonParams()
params.model.path, params.port, params.hostnames = sys.argv[1], int(sys.argv[2]), ["127.0.0.1"]
params.chat_template, params.use_jinja = pathlib.Path(sys.argv[3]).read_text(), True
params.n_ctx, params.n_parallel, params.warmup, params.fit_params = {CONTEXT}, 1, False, False
params.cpuparams.n_threads = params.cpuparams_batch.n_threads = 1
server = xllamacpp.Server(params)
signal.signal(signal.SIGTERM, signal.SIG_DFL)
signal.pause()
"""
# The tiny model's own template has no tools. From this one, Ollama learns how a call looks.
_MODELFILE = '''FROM %s
PARAMETER num_thread 1
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": \
{{ .Function.Arguments }}}{{ end }}<|im_end|>
{{ end }}{{ if .Tools }}{{ end }}<|im_start|>assistant
"""
'''


def llama_server(home, tiny, downloads):
    """With Qwen3.5's template, which has tools, and refuses a system message out of place."""
    (jinja := home.paths.config_dir / "template").write_text(template("Qwen3.5-4B", downloads))
    return {"command": [sys.executable, "-c", _LLAMA_SERVER, tiny, "{port}", str(jinja)]}


def ollama(home, tiny, downloads):
    if not (program := os.environ.get("DEMUR_TEST_OLLAMA")):
        pytest.skip("set DEMUR_TEST_OLLAMA to the path of ollama")
    folder, host = home.paths.config_dir, f"127.0.0.1:{free_port()}"
    env = {"HOME": str(folder), "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": str(CONTEXT)}
    (folder / "Modelfile").write_text(_MODELFILE % tiny)
    options = {"env": env | {"OLLAMA_HOST": host}, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([program, "serve"], stdout=subprocess.DEVNULL, **options) as server:
        try:
            until(lambda: subprocess.run([program, "list"], **options).returncode == 0)
            create = [program, "create", "mine", "-f", folder / "Modelfile"]
            subprocess.run(create, check=True, **options)
        finally:
            server.terminate()
    variables = [f"{name}={value}" for name, value in env.items()]
    command = ["env", "-i", *variables, "OLLAMA_HOST=127.0.0.1:{port}", program, "serve"]
    return {"command": command, "context": CONTEXT}


@pytest.fixture(scope="module", params=[llama_server, ollama])
def real(request, tiny, downloads):
    with logged_home() as home:
        model = request.param(home, tiny, downloads)
        table = "".join(f"{name} = {json.dumps(value)}\n" for name, value in model.items())
        home.paths.config.write_text(f"port = false\n[models.mine]\n{table}")
        yield home.start()


def test_it_answers_and_its_own_counts_are_reported(real):
    reply = real.chat(STORY, max_tokens=5, reasoning_effort="none")
    assert text_of(reply)
    assert reply["choices"][0]["finish_reason"] == "length"
    assert reply["usage"]["completion_tokens"] == 5
    assert real.api.post("/v1/estimate", {"messages": [user("Hi")]})["time_source"] == "measured"


def test_a_hard_limit_ends_the_reply(real):
    reply = real.chat(STORY, {"X-Demur-Limit": "tokens=22"}, max_tokens=None)
    assert reply["demur"]["stop_reason"] == "budget_exceeded"
    assert 0 < reply["usage"]["completion_tokens"] < 22


def test_a_schema_is_held_to(real):
    schema = SCHEMA | {"additionalProperties": False}
    wanted = {"type": "json_schema", "json_schema": {"name": "place", "schema": schema}}
    reply = real.chat("Where?", response_format=wanted, max_tokens=40, reasoning_effort="none")
    assert json.loads(text_of(reply)) == {"city": "Paris"}


def test_a_tool_call_arrives_whole(real):
    shown = {"id": "a", "function": {"name": "get_weather", "arguments": '{"city": "Paris"}'}}
    asked, result = user("Weather?"), {"role": "tool", "tool_call_id": "a", "content": "Again"}
    history = [asked, *[{"role": "assistant", "tool_calls": [shown]}, result] * 3]  # to copy from
    options = {"tool_choice": "required", "parallel_tool_calls": False, "reasoning_effort": "none"}
    reply = real.chat(history, tools=WEATHER, max_tokens=60, **options)["choices"][0]
    assert reply["finish_reason"] == "tool_calls", reply
    made = reply["message"]["tool_calls"][0]["function"]
    assert (made["name"], json.loads(made["arguments"])) == ("get_weather", {"city": "Paris"})


def test_late_system_messages_and_broken_calls_in_the_history_are_served(real):
    broken = {"id": "a", "function": {"name": "get_weather", "arguments": "{not json"}}
    history = [
        {"role": "system", "content": "Be brief."},
        {"role": "developer", "content": "Be kind."},
        user("Hi"),
        {"role": "assistant", "tool_calls": [broken]},
        {"role": "tool", "tool_call_id": "a", "content": "Error"},
        {"role": "system", "content": "Say hello."},
    ]
    assert real.chat(history, max_tokens=1)["usage"]["completion_tokens"] == 1


def test_an_overflow_makes_a_client_compact(real):
    with pytest.raises(DaemonError) as refusal:
        real.chat("word " * 2 * CONTEXT)
    assert refusal.value.code == "context_length_exceeded"


def test_unloading_ends_every_process_of_the_server(real):
    real.chat("Hi", max_tokens=1)
    (keeper,) = real.workers()
    processes = [keeper, *keeper.children(recursive=True)]
    real.unload()
    assert len(processes) > 1
    assert all(gone(process.pid) for process in processes)
