"""Asks llama-server for prompts. It is a program of its own, since it has its own llama.cpp.

Reads `{name: {"model", "template", "bodies": {case: body}}}` from standard input, and writes
`{name: {case: {"prompt", "tokens"}}}` to the file that its argument names.
"""

import json
import os
import socket
import sys
import urllib.request
from pathlib import Path

import xllamacpp

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def ask(model, template, bodies):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    params = xllamacpp.CommonParams()
    params.model.path, params.chat_template, params.use_jinja = model, template, True
    params.hostnames, params.port = ["127.0.0.1"], port
    params.n_ctx, params.n_parallel, params.warmup, params.fit_params = 256, 1, False, False
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = 1
    server = xllamacpp.Server(params)

    def post(path, body):
        url = f"http://127.0.0.1:{port}{path}"
        with _DIRECT.open(url, json.dumps(body).encode(), timeout=60) as response:
            return json.load(response)

    answers = {}
    for name, body in bodies.items():
        prompt = post("/apply-template", body)["prompt"]
        read = post("/tokenize", {"content": prompt, "add_special": True, "parse_special": True})
        answers[name] = {"prompt": prompt, "tokens": read["tokens"]}
    del server
    return answers


if __name__ == "__main__":
    found = {name: ask(**job) for name, job in json.load(sys.stdin).items()}
    Path(sys.argv[1]).write_text(json.dumps(found))
    os._exit(0)
