"""A real daemon in a folder of its own, and real clients for it."""

import json
import os
import pty
import select
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import httpx2
import openai
import psutil

from demur.client import Connection
from demur.client.connection import try_connect
from demur.paths import Paths

DEMUR = [sys.executable, "-P", "-m", "demur"]
STORY = "Write a long story about a lighthouse keeper."
NEVER_END = {"0": -100, "2": -100}  # a logit_bias against tiny's end tokens
ENDLESS = {"max_tokens": 5000, "logit_bias": NEVER_END}


def until(condition, timeout=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def user(text):
    return {"role": "user", "content": text}


def gone(pid):
    try:
        process = psutil.Process(pid)  # its files stay open until its last thread has ended
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    except psutil.NoSuchProcess:
        return True


class Screen:
    """A command on a terminal of its own."""

    def __init__(self, home, *arguments, **options):
        self.text = ""
        self._terminal, theirs = pty.openpty()
        command = ["setsid", "--ctty", "--wait", *DEMUR, *arguments]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self.process = subprocess.Popen(command, env=home.env, **streams, **options)
        home.children.append(self.process)

    def expect(self, wanted):
        while wanted not in self.text:
            assert select.select([self._terminal], [], [], 60)[0], self.text
            self.text += os.read(self._terminal, 4096).decode()

    def type(self, keys):
        os.write(self._terminal, keys.encode())


class Home:
    def __init__(self, folder, model, upstream=None):
        self.upstream = upstream
        self.paths = Paths.under(Path(folder))
        self.model = model
        self.env = os.environ | {"DEMUR_HOME": str(folder)}
        self.env["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={folder}/no-bus"  # no notifications
        self.env["DBUS_SYSTEM_BUS_ADDRESS"] = f"unix:path={folder}/no-bus"  # and no logind
        self.api = Connection(self.paths, start=False)
        self.process = None
        self.children = []
        self.configure()

    def configure(self, text="", model=""):
        """`text` goes at the top of the config, and `model` into the default model's table."""
        staged = self.paths.config.with_suffix(".new")
        source = f"path = {json.dumps(str(self.model))}\nthreads = 1"
        if self.upstream:
            source = f'url = "{self.upstream.url}"'
        port = "" if "port =" in text else "port = 0"
        staged.write_text(f"{port}\n{text}\n[models.mine]\n{source}\n{model}\n")
        staged.replace(self.paths.config)

    def start(self):
        self.process = self.spawn("serve", stdout=None, stderr=None)
        until(lambda: self.process.poll() is not None or self.reachable())
        assert self.process.poll() is None
        return self

    def stop(self):
        if self.reachable():
            daemon = psutil.Process(self.status()["pid"])
            daemon.terminate()
            until(lambda: gone(daemon.pid))
        for child in self.children:
            child.kill()
            child.communicate()
        self.children.clear()

    def kill(self):
        daemon = psutil.Process(self.status()["pid"])
        daemon.kill()
        until(lambda: gone(daemon.pid))

    def spawn(self, *arguments, **options):
        """A command with no terminal."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        child = subprocess.Popen(
            [*DEMUR, *arguments], env=self.env, text=True, start_new_session=True, **pipes | options
        )
        self.children.append(child)
        return child

    def run(self, *arguments, stdin="", **options):
        child = self.spawn(*arguments, stdin=subprocess.PIPE, **options)
        out, err = child.communicate(stdin)
        self.children.remove(child)
        return subprocess.CompletedProcess(arguments, child.returncode, out, err)

    @property
    def http(self):
        transport = httpx2.HTTPTransport(uds=str(self.paths.socket))
        return httpx2.Client(transport=transport, base_url="http://demur", timeout=120)

    @property
    def openai(self):
        return openai.OpenAI(
            base_url="http://demur/v1", api_key="unused", http_client=self.http, max_retries=0
        )

    def chat(self, messages, headers=None, **fields):
        messages = [user(messages)] if isinstance(messages, str) else messages
        body = {"messages": messages, "temperature": 0, "max_tokens": 8} | fields
        return self.api.post("/v1/chat/completions", body, headers)

    def status(self):
        return self.api.get("/v1/status")

    def workers(self):
        return [p for p in psutil.Process(self.status()["pid"]).children() if not gone(p.pid)]

    def generating(self):
        """The worker's pid, once it has written a token."""
        until(lambda: (self.status()["working"] or {}).get("reply_tokens"))
        return self.status()["model"]["pid"]

    def teach_short_replies(self):
        """After this, the story is quoted far too low, and so runs into its budget."""
        for _ in range(40):
            self.chat(STORY, logit_bias={"2": 100})

    def question(self):
        return until(lambda: self.api.get("/v1/pending"))[0]

    def answer(self, question, answer):
        self.api.post(f"/v1/pending/{question['id']}", {"answer": answer})

    def unload(self):
        self.api.post("/v1/unload", {})

    def rows(self, table):
        with closing(sqlite3.connect(self.paths.ledger)) as ledger:
            ledger.row_factory = sqlite3.Row
            return [dict(row) for row in ledger.execute(f"select * from {table} order by rowid")]

    def reachable(self):
        connection = try_connect(self.paths)
        return bool(connection) and connection.close() is None


def text_of(completion):
    return completion["choices"][0]["message"]["content"]


def cached(completion):
    return completion["usage"]["prompt_tokens_details"]["cached_tokens"]
