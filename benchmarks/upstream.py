"""An OpenAI-compatible server that answers at once, so that only demur's own time is left."""

import itertools
import json
import multiprocessing
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from benchmarks.agents import SOURCE

LENGTHS = 10, 1000, 10_000
WORDS = list(dict.fromkeys(re.findall(r"\w+", SOURCE)))  # all different, so they are no loop
PROPOSAL = json.dumps({"draft": "The release is on Monday.", "declined": False, "confidence": 90})


class _Handler(BaseHTTPRequestHandler):
    """`agent` reads a new file at each step, `drafter` drafts, and `words-N` says N words."""

    steps = itertools.count()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        model = re.search(rb'"model": ?"([\w-]+)"', body)[1].decode()
        if model == "agent":
            arguments = json.dumps({"command": f"cat src/part_{next(self.steps)}.py"})
            call = {"index": 0, "id": "call", "function": {"name": "bash", "arguments": arguments}}
            reply = _chunk({"tool_calls": [call]}, "tool_calls")
        else:
            reply = _SAID[model]
        head = b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
        self.wfile.write(head + reply + b"data: [DONE]\n\n")


def _chunk(delta, finish=None):
    event = {"choices": [{"delta": delta, "finish_reason": finish}]}
    return f"data: {json.dumps(event)}\n\n".encode()


_SAID = {"drafter": _chunk({"content": PROPOSAL}, "stop")} | {
    f"words-{count}": b"".join(_chunk({"content": f"{word} "}) for word in WORDS[:count])
    + _chunk({}, "stop")
    for count in LENGTHS
}


@contextmanager
def instant_models():
    """Gives the server's port, and a config that names its models."""
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
        process.start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        tables = (f'[models.{name}]\nurl = "{url}"\n' for name in ("agent", *_SAID))
        budget = '[budget]\nfree_under = "1d"\nask_over = "1d"\n[guards]\nmax_steps = 1000000\n'
        try:
            yield server.server_port, budget + "".join(tables)
        finally:
            process.terminate()
