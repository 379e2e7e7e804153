"""A server for a model's `command`: `PORT FOLDER [stubborn] [slow]`.

It starts a child, as real ones do, and adds both their pids to FOLDER/pids.
"""

import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

port, folder, *traits = sys.argv[1:]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(503 if "slow" in traits else 200)
        self.end_headers()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()
        if b"Crash" in body:
            os._exit(1)
        chunk = {"choices": [{"delta": {"content": "Served."}, "finish_reason": "stop"}]}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def log_message(self, *_):
        pass


deaf = "trap '' TERM; " if "stubborn" in traits else ""
child = subprocess.Popen(["sh", "-c", f"{deaf}echo; exec sleep 600"], stdout=subprocess.PIPE)
child.stdout.readline()
with Path(folder, "pids").open("a") as pids:
    print(os.getpid(), child.pid, file=pids)
HTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()
