"""A scripted OpenAI-compatible server, standing in for a capable model."""

import json
import threading
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Say(NamedTuple):
    text: str = ""  # or any iterable of pieces, endless ones included
    calls: tuple = ()  # of (name, arguments)
    reasoning: str = ""
    finish: str | None = None


class Refuse(NamedTuple):
    status: int
    message: str


def call(name, text="", **arguments):
    return Say(text, ((name, arguments),))


class Upstream(ThreadingHTTPServer):
    """Gives the replies of `script` in order, then `otherwise(body)`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.requests = deque(), []
        self.otherwise = lambda body: Say("Done.")
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        script = self.server.script
        reply = script.popleft() if script else self.server.otherwise(body)
        refused = isinstance(reply, Refuse)
        self.send_response(reply.status if refused else 200)
        self.send_header("Content-Type", "application/json" if refused else "text/event-stream")
        self.end_headers()
        if refused:
            self.wfile.write(json.dumps({"error": {"message": reply.message}}).encode())
            return
        with suppress(ConnectionError):
            for chunk in _chunks(reply, body.get("max_tokens")):
                self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
            self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_):
        pass


def _chunks(reply, max_tokens):
    finish, count = reply.finish or ("tool_calls" if reply.calls else "stop"), 0
    for delta in _deltas(reply):
        if count == max_tokens:
            finish = "length"
            break
        count += 1
        yield {"choices": [{"delta": delta}]}
    yield {"choices": [{"delta": {}, "finish_reason": finish}]}
    usage = {"prompt_tokens": 100, "completion_tokens": count}
    yield {"choices": [], "usage": usage | {"prompt_tokens_details": {"cached_tokens": 40}}}


def _deltas(reply):
    for field, text in (("reasoning_content", reply.reasoning), ("content", reply.text)):
        cut = (
            (text[at : at + 4] for at in range(0, len(text), 4)) if isinstance(text, str) else text
        )
        yield from ({field: piece} for piece in cut)
    for index, (name, arguments) in enumerate(reply.calls):
        text = json.dumps(arguments)
        for function in ({"name": name}, {"arguments": text[:5]}, {"arguments": text[5:]}):
            yield {"tool_calls": [{"index": index, "id": f"call_{index}", "function": function}]}
