"""The time that demur adds to an agent's request, over calling the model's server directly.

A request has about 200 KB, 100 turns and 12 tools, and the server answers at once with a tool
call. "Growing" is the last ten steps of a run that demur has followed from its start. "Cold" is a
history that demur has never seen, as after a restart. Every guard is on.
"""

import argparse
import http.client
import itertools
import json
import multiprocessing
import random
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from benchmarks.overhead import cpu_s
from benchmarks.servers import wait_for
from demur.client import Connection
from demur.keys import stored_key
from demur.paths import Paths

TARGET_MS = 10
TURNS = 100
MEASURED_STEPS = 10
SOURCE = "".join(path.read_text() for path in sorted(Path(json.__file__).parents[1].glob("*.py")))
SYSTEM = "You are a coding agent. Read before you write, and keep your changes small. " * 100
SCHEMA = {
    "type": "object",
    "properties": {
        name: {"type": "string", "description": f"The {name} to use, written out in full. " * 3}
        for name in ("command", "path", "pattern", "description")
    },
}
NAMES = "bash read write edit grep glob list patch fetch task todo_read todo_write"
TOOLS = [
    {"name": name, "description": f"Runs {name}, and reports. " * 40} for name in NAMES.split()
]


class Chat:
    name, path = "Chat", "/v1/chat/completions"

    def body(self, task, turns):
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": task}]
        for call_id, arguments, result in turns:
            function = {"name": "bash", "arguments": json.dumps(arguments)}
            call = {"id": call_id, "type": "function", "function": function}
            messages.append({"role": "assistant", "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call_id, "content": result})
        tools = [{"type": "function", "function": tool | {"parameters": SCHEMA}} for tool in TOOLS]
        return {"messages": messages, "tools": tools}

    def call(self, events):
        deltas = (choice["delta"] for event in events for choice in event["choices"])
        calls = [call for delta in deltas for call in delta.get("tool_calls", ())]
        return calls[0]["id"], "".join(call["function"].get("arguments", "") for call in calls)


class Responses:
    name, path = "Responses", "/v1/responses"

    def body(self, task, turns):
        items = [{"role": "user", "content": task}]
        for call_id, arguments, result in turns:
            call = {"name": "bash", "arguments": json.dumps(arguments)}
            items.append({"type": "function_call", "call_id": call_id} | call)
            items.append({"type": "function_call_output", "call_id": call_id, "output": result})
        tools = [tool | {"type": "function", "parameters": SCHEMA} for tool in TOOLS]
        return {"instructions": SYSTEM, "input": items, "tools": tools}

    def call(self, events):
        item = events[-1]["response"]["output"][-1]
        return item["call_id"], item["arguments"]


class Messages:
    name, path = "Messages", "/v1/messages"

    def body(self, task, turns):
        messages = [{"role": "user", "content": task}]
        for call_id, arguments, result in turns:
            use = {"type": "tool_use", "id": call_id, "name": "bash", "input": arguments}
            answer = {"type": "tool_result", "tool_use_id": call_id, "content": result}
            messages.append({"role": "assistant", "content": [use]})
            messages.append({"role": "user", "content": [answer]})
        tools = [tool | {"input_schema": SCHEMA} for tool in TOOLS]
        return {"system": SYSTEM, "messages": messages, "tools": tools, "max_tokens": 4096}

    def call(self, events):
        block = next(event["content_block"] for event in events if "content_block" in event)
        return block["id"], "".join(e.get("delta", {}).get("partial_json", "") for e in events)


class Upstream(BaseHTTPRequestHandler):
    """Reads a new file at each step, so that no guard has anything to say."""

    steps = itertools.count()

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        arguments = json.dumps({"command": f"cat src/part_{next(self.steps)}.py"})
        call = {"index": 0, "id": "call", "function": {"name": "bash", "arguments": arguments}}
        chunk = {"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}
        head = "HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
        self.wfile.write(f"{head}data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())


class OverSocket(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("demur")
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(str(path))


@contextmanager
def upstream():
    with HTTPServer(("127.0.0.1", 0), Upstream) as server:
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
        process.start()
        try:
            yield server.server_port
        finally:
            process.terminate()


@contextmanager
def daemon(upstream_port, python_options):
    with TemporaryDirectory(prefix="demur-") as folder:
        paths = Paths.under(Path(folder))
        paths.config.write_text(
            "port = 0\n[guards]\nmax_steps = 1000\n"
            f'[models.bench]\nurl = "http://127.0.0.1:{upstream_port}/v1"\n'
        )
        command = [sys.executable, *python_options, "-m", "demur", "serve"]
        with subprocess.Popen(command, env={"DEMUR_HOME": folder}) as process:
            try:
                wait_for(paths.socket.exists)
                yield paths, psutil.Process(process.pid)
            finally:
                process.terminate()


def send(connection, dialect, task, turns, key=""):
    """The seconds until the reply's last byte, the request's size, and the reply's call."""
    body = json.dumps(dialect.body(task, turns) | {"model": "bench", "stream": True}).encode()
    headers = {"Authorization": f"Bearer {key}", "X-Demur-Wait": "no"}
    started = time.perf_counter()
    connection.request("POST", dialect.path, body, headers)
    reply = connection.getresponse().read().decode()
    seconds = time.perf_counter() - started
    if "[demur]" in reply or "src/part_" not in reply:
        sys.exit(f"The call did not go through:\n{reply}")
    events = [json.loads(line[6:]) for line in reply.splitlines() if line.startswith("data: {")]
    return seconds, len(body), dialect.call(events)


def result(chance):
    start = chance.randrange(len(SOURCE) - 1500)
    return SOURCE[start : start + 1500]


def measure(connection, direct, dialect, key, process, chance, *, cold):
    """For each measured request: ms added, ms of the daemon's CPU time, and KB."""
    rows, task, turns = [], "", []
    for step in range(TURNS - MEASURED_STEPS + 1 if cold else 0, TURNS + 1):
        if cold or not step:
            task = f"Find out why test {chance.random()} fails, and fix it."
            numbers = (chance.getrandbits(48) for _ in range(TURNS if cold else 0))
            turns = [(f"call_{n}", {"command": f"cat {n}.py"}, result(chance)) for n in numbers]
        before_s = cpu_s(process)
        through_s, size, (call_id, arguments) = send(connection, dialect, task, turns, key)
        if step > TURNS - MEASURED_STEPS:
            direct_s = send(direct, Chat(), task, turns)[0]
            rows.append(
                (1e3 * (through_s - direct_s), 1e3 * (cpu_s(process) - before_s), size / 1e3)
            )
        turns.append((call_id, json.loads(arguments), result(chance)))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="of ten measured requests each")
    parser.add_argument("--profile", metavar="FILE", help="run the daemon under cProfile")
    arguments, chance = parser.parse_args(), random.Random(0)
    options = ["-m", "cProfile", "-o", arguments.profile] if arguments.profile else []
    print("| Dialect | Over | History | KB | Added, median ms | 9 in 10 | Daemon's CPU ms |")
    print("|---|---|---|---|---|---|---|")
    with upstream() as upstream_port, daemon(upstream_port, options) as (paths, process):
        port, key = Connection(paths).get("/v1/status")["port"], stored_key(paths.token)
        direct, worst = http.client.HTTPConnection("127.0.0.1", upstream_port), 0
        dialects = Chat(), Responses(), Messages()
        for dialect, way, cold in itertools.product(dialects, ("socket", "port"), (False, True)):
            by_port = http.client.HTTPConnection("127.0.0.1", port)
            with closing(by_port if way == "port" else OverSocket(paths.socket)) as connection:
                rounds = (
                    measure(connection, direct, dialect, key, process, chance, cold=cold)
                    for _ in range(arguments.rounds)
                )
                added, cpu, size = map(sorted, zip(*itertools.chain(*rounds), strict=True))
            print(
                f"| {dialect.name} | {way} | {'cold' if cold else 'growing'} | {median(size):.0f} "
                f"| {median(added):.1f} | {added[len(added) * 9 // 10]:.1f} | {median(cpu):.1f} |"
            )
            worst = max(worst, median(added))
    print(f"\nThe worst median is {worst:.1f} ms. The target is at most {TARGET_MS} ms.")


if __name__ == "__main__":
    main()
