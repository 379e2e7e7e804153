"""Every command and endpoint, on a small input, a usual one, and one ten times that.

The model answers at once, so what is timed is demur. A command's time includes its start.
"""

import argparse
import json
import random
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.agents import DIALECTS, Chat, history, passage
from benchmarks.ledgers import fill
from benchmarks.servers import Demur, OverSocket, tiny_model, wait_for
from benchmarks.upstream import instant_models

SCALES = 0.01, 1, 10
DEMUR = Path(sys.executable).with_name("demur")
TASK = "Find out why the test fails, and fix it."
LINES = (
    "grep -rn name{} src | head -20",
    "cd build{} && make -j4 && ./run_tests --quiet",
    "git add -A && git commit -m 'Fix {}' && git push",
)


class Bench:
    """Each case gives a call to time. Whatever it does before that is not timed."""

    def __init__(self, server, scale):
        self.server, self.scale, self.chance = server, scale, random.Random(scale)
        (folder := server.paths.state_dir / "project").mkdir()
        self.folder = folder

    def size(self, usual):
        return max(round(usual * self.scale), 1)

    def text(self):
        return passage(self.chance, self.size(50_000))

    def command(self, *arguments, stdin=""):
        def call():
            options = {"env": self.server.env, "cwd": self.folder, "capture_output": True}
            done = subprocess.run([DEMUR, *arguments], input=stdin.encode(), **options)
            if done.returncode and arguments[0] != "doctor":
                sys.exit(f"demur {arguments[0]} failed:\n{(done.stderr + done.stdout).decode()}")

        return call

    def endpoint(self, path, body=None, status=200):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()

        def call():
            with closing(OverSocket(self.server.paths.socket)) as connection:
                connection.request("GET" if data is None else "POST", path, data)
                reply = (response := connection.getresponse()).read()
            if response.status != status or (b"HAND BACK" in reply and path[-4:] != "stop"):
                sys.exit(f"{path} gave {response.status}:\n{reply[-500:]}")
            return reply

        return call

    def conversation(self, dialect, model):
        turns = history(self.chance, self.size(100))
        return dialect.body(f"{TASK} {self.chance.random()}", turns) | {"model": model}

    def question(self):
        action = {"tool": "bash", "arguments": {"command": "git push"}, "on_ask": "return"}
        asking = self.endpoint("/v1/guard/before_action", action | self.new_run())
        return json.loads(asking())

    def new_run(self):
        return {"run": f"{self.chance.getrandbits(48):x}", "cwd": str(self.folder)}

    def write(self):
        return {"file_path": f"{self.folder}/{self.chance.random()}.py", "content": self.text()}

    def recording(self):
        bodies = (Chat().body(TASK, history(self.chance, 30)) for _ in range(self.size(20)))
        return "".join(json.dumps({"id": "run", "messages": b["messages"]}) + "\n" for b in bodies)

    def rows(self):
        rows = (
            {"text": f"{TASK} {n}"} if n % 2 else {"command": LINES[n % 3].format(n)}
            for n in range(self.size(1000))
        )
        return "".join(json.dumps(row) + "\n" for row in rows)

    def hook_event(self):
        call = {"tool_name": "Write", "tool_input": self.write(), "cwd": str(self.folder)}
        session = {"session_id": self.new_run()["run"], "hook_event_name": "PreToolUse"}
        return json.dumps(session | call)

    def action_report(self):
        action = {"tool": "bash", "arguments": {"command": "cat log"}} | (run := self.new_run())
        ticket = json.loads(self.endpoint("/v1/guard/before_action", action)())["ticket"]
        return run | {"ticket": ticket, "output": self.text()}

    def draft_file(self):
        (path := self.folder / "notes.txt").write_text(self.text())
        return str(path)

    def cases(self):
        command, endpoint, words = self.command, self.endpoint, f"words-{self.size(1000)}"
        say = {"model": words, "messages": [{"role": "user", "content": TASK}], "stream": True}
        model_call = {"model": "paid", "input_tokens": 9, "max_output_tokens": 9}
        history_of, text, ledger = "100 turns, 200 KB", "50 KB", "10,000 requests"
        for dialect in DIALECTS:
            body = partial(self.conversation, dialect, "agent")
            yield dialect.path, history_of, lambda d=dialect, b=body: endpoint(d.path, b())
        yield "/v1/chat/completions, streamed", "1,000 words", lambda: endpoint(Chat.path, say)
        for path, dialect in (("/v1/estimate", Chat()), ("/v1/messages/count_tokens", DIALECTS[2])):
            body = partial(self.conversation, dialect, "bench")
            yield path, history_of, lambda p=path, b=body: endpoint(p, b())
        guard_bodies = {
            "start": lambda: self.new_run() | {"task": self.text()},
            "before_model_call": lambda: self.new_run() | model_call | {"prompt": self.text()},
            "before_action": lambda: (
                self.new_run() | {"tool": "Write", "arguments": self.write(), "on_ask": "caller"}
            ),
            "after_action": self.action_report,
        }
        for name, body in guard_bodies.items():
            path = f"/v1/guard/{name}"
            yield path, text, lambda p=path, b=body: endpoint(p, b())
        for path in ("/v1/status", "/v1/pending", "/v1/models", "/v1/runs", "/metrics"):
            yield path, ledger, partial(endpoint, path)
        yield "ask", text, lambda: command("ask", "-m", "words-10", TASK, stdin=self.text())
        yield "ask, a long reply", "1,000 words", lambda: command("ask", "-m", words, TASK)
        yield "estimate", text, lambda: command("estimate", "-m", "bench", TASK, stdin=self.text())
        yield (
            "draft",
            text,
            lambda: command("draft", "-m", "drafter", "-f", self.draft_file(), "Sum up."),
        )
        yield "run", "1,000 words", lambda: command("run", "-m", words, "What is in this folder?")
        yield "hook", text, lambda: command("hook", "claude", stdin=self.hook_event())
        yield "classify", text, lambda: command("classify", "-", stdin=self.text())
        yield (
            "classify --jsonl",
            "1,000 rows",
            lambda: command("classify", "--jsonl", stdin=self.rows()),
        )
        yield (
            "replay",
            "20 runs of 30 turns",
            lambda: command("replay", "-", stdin=self.recording()),
        )
        yield "approve", ledger, lambda: command("approve", self.question()["question"])
        yield "stop", ledger, lambda: command("stop", self.question()["run"])
        for line in (
            *("status", "pending", "runs", "tasks", "models", "token", "unload", "resume"),
            *("launch -m agent true", "report --period all", "doctor", "--help"),
        ):
            yield line, ledger, partial(command, *line.split())


def median_ms(prepare, rounds):
    times = []
    for _ in range(rounds + 1):  # the first one may import, or start a worker
        call = prepare()
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return 1000 * median(times[1:])


def restart(server):
    server.process.terminate()
    server.process.wait()

    def call():
        server.process = subprocess.Popen(
            server.process.args, env=server.env, stderr=subprocess.DEVNULL
        )
        wait_for(server.paths.socket.exists, every_s=0.002)

    return call


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="the cases with this in their name")
    arguments, figures = parser.parse_args(), defaultdict(list)
    with instant_models() as (_, config):
        for scale in SCALES:
            ledger = partial(fill, count=round(10_000 * scale), days=365)
            with Demur.running(tiny_model(), config=config, context=2**21, ledger=ledger) as server:
                starting = "serve", "10,000 requests", partial(restart, server)
                for name, usual, prepare in (*Bench(server, scale).cases(), starting):
                    if arguments.only in name:
                        figures[name, usual].append(median_ms(prepare, arguments.rounds))
    print("| Interface | The usual input | A hundredth, ms | Usual, ms | Ten times, ms |")
    print("|---|---|--:|--:|--:|")
    for (name, usual), times in figures.items():
        cells = " | ".join(f"{ms:.0f}" if ms >= 10 else f"{ms:.1f}" for ms in times)
        print(f"| `{'' if name[0] == '/' else 'demur '}{name}` | {usual} | {cells} |")


if __name__ == "__main__":
    main()
