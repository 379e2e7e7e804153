"""demur and its peers, each serving the same GGUF file over HTTP, at its default settings."""

import http.client
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx2

from demur.cli.obtain import obtain_model
from demur.config import Settings
from demur.engine.outside.launcher import free_port
from demur.models.library import Library
from demur.paths import Paths

CONTEXT = 8192  # the one setting that is changed: Ollama's default would cut the conversations
SLEEP_S = 3


def tiny_model():
    paths = Paths.from_environment()
    return Library(Settings(), paths).find(obtain_model("tiny", paths, agreed=True)).source.path


def wait_for(condition, every_s=0.05):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with suppress(httpx2.TransportError):
            if condition():
                return
        time.sleep(every_s)
    raise TimeoutError


class OverSocket(http.client.HTTPConnection):
    """A client that adds next to nothing to what it times."""

    def __init__(self, path):
        super().__init__("demur")
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(str(path))


class Reply(NamedTuple):
    text: str
    first_token_s: float
    total_s: float
    prompt_tokens: int
    tokens: int

    @property
    def tokens_per_s(self):
        return (self.tokens - 1) / (self.total_s - self.first_token_s)


class Server:
    name: str
    http: httpx2.Client

    @classmethod
    @contextmanager
    def running(cls, model, **options):
        with TemporaryDirectory(prefix="demur-") as folder:
            server = cls(model, Path(folder), **options)
            try:
                server.get_ready()
                yield server
            finally:
                server.process.terminate()
                server.process.wait()

    def spawn(self, command, port=None, **env):
        no_bus = "unix:path=/dev/null"  # so that nothing here reaches the desktop or logind
        buses = dict.fromkeys(("DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS"), no_bus)
        self.env = os.environ | buses | env
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(command, env=self.env, **quiet)
        if port:
            fresh = {"Connection": "close"}  # llama-server drops a kept one without warning
            self.http = httpx2.Client(
                base_url=f"http://127.0.0.1:{port}", headers=fresh, timeout=600
            )

    def wake(self):
        """Anything that has to be done by hand after an unload."""

    def chat(self, messages, max_tokens):
        body = {
            "model": "bench",
            "messages": messages,
            "max_tokens": max_tokens,
            "temperature": 0,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        pieces, first, started = [], None, time.perf_counter()
        self.wake()
        with self.http.stream("POST", "/v1/chat/completions", json=body) as response:
            response.raise_for_status()
            for line in response.iter_lines():
                if line.startswith("data: {"):
                    chunk = json.loads(line[6:])
                    if text := chunk["choices"] and chunk["choices"][0]["delta"].get("content"):
                        first = first or time.perf_counter() - started
                        pieces.append(text)
        total, usage = time.perf_counter() - started, chunk["usage"]
        counts = usage["prompt_tokens"], usage["completion_tokens"]
        return Reply("".join(pieces), first or total, total, *counts)


class Demur(Server):
    name = "demur"

    def __init__(self, model, folder, config="", context=CONTEXT, ledger=None):
        self.paths = Paths.under(folder)
        table = f"[models.bench]\npath = {json.dumps(model)}\ncontext = {context}\n"
        self.paths.config.write_text(f"port = 0\n{config}\n{table if model else ''}")
        if ledger:
            ledger(self.paths.ledger)
        self.spawn([sys.executable, "-m", "demur", "serve"], DEMUR_HOME=str(folder))
        self.http = httpx2.Client(
            transport=httpx2.HTTPTransport(uds=str(self.paths.socket)),
            base_url="http://demur",
            headers={"X-Demur-Allow": "1h"},
            timeout=600,
        )

    def get_ready(self):
        wait_for(lambda: self.http.get("/v1/status").is_success)

    def unload(self):
        self.http.post("/v1/unload").raise_for_status()  # what the TTL does, without the wait
        time.sleep(0.5)  # as for the others


class LlamaServer(Server):
    name = "llama-server"
    _SCRIPT = f"""
import signal, sys, xllamacpp
params = xllamacpp.CommonParams()
params.model.path, params.port, params.slot_save_path = sys.argv[1], int(sys.argv[2]), sys.argv[3]
params.n_ctx, params.sleep_idle_seconds = {CONTEXT}, {SLEEP_S}
server = xllamacpp.Server(params)
signal.signal(signal.SIGTERM, signal.SIG_DFL)
signal.pause()
"""

    def __init__(self, model, folder):
        port = free_port()
        self.spawn([sys.executable, "-c", self._SCRIPT, model, str(port), f"{folder}/"], port)

    def get_ready(self):
        wait_for(lambda: self.http.get("/health").is_success)

    def unload(self):
        wait_for(lambda: self.http.get("/props").json()["is_sleeping"])
        time.sleep(0.5)  # it says so before it has freed the model


class LlamaServerBySlot(LlamaServer):
    name = "llama-server, slot saved by hand"
    _saved = False

    def unload(self):
        self._slot("save")
        self._saved = True
        super().unload()

    def wake(self):
        if self._saved:
            self._slot("restore")
            self._saved = False

    def _slot(self, action):
        self.http.post(f"/slots/0?action={action}", json={"filename": "slot"}).raise_for_status()


class Ollama(Server):
    name = "Ollama"

    def __init__(self, model, folder, program):
        port, self._program, self._recipe = free_port(), program, folder / "Modelfile"
        self._recipe.write_text(f"FROM {model}\n")
        self.spawn(
            [program, "serve"],
            port,
            HOME=str(folder),
            OLLAMA_HOST=f"127.0.0.1:{port}",
            OLLAMA_CONTEXT_LENGTH=str(CONTEXT),
            OLLAMA_NO_CLOUD="1",
        )

    def get_ready(self):
        wait_for(lambda: self.http.get("/api/version").is_success)
        create = [self._program, "create", "bench", "-f", self._recipe]
        subprocess.run(create, env=self.env, check=True, capture_output=True)

    def unload(self):
        self.http.post("/api/generate", json={"model": "bench", "keep_alive": 0})
        wait_for(lambda: not self.http.get("/api/ps").json()["models"])
        time.sleep(0.5)
