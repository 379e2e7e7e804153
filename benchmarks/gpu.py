"""Checks demur on a real NVIDIA card, with no network. It exits with 1 if a check fails.

    python -m benchmarks.gpu                # writes a 5 GB random-weight model to a scratch folder
    python -m benchmarks.gpu --model FILE   # a model of your own
    python -m benchmarks.gpu --cpu          # every step that needs no card, on a small model

Close whatever else uses the GPU first.
"""

import argparse
import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks.servers import Demur, wait_for
from demur.hardware.cpu import usable_cores
from demur.hardware.nvidia import diagnose
from tests.random_models import Shape, write_model

# About the size and the mix of layers of the default model, Qwen3.5 9B at four bits.
NINE_B = Shape(
    layers=32,
    width=4096,
    ffn=12_288,
    heads=16,
    kv_heads=4,
    head=256,
    attention_every=4,
    state=128,
    key_heads=16,
    value_heads=32,
    vocabulary=248_320,
    quantized=True,
)
FOR_THE_CPU = Shape(width=256, ffn=768, vocabulary=32_768, quantized=True)
CONTEXT, CONVERSATION_TOKENS = 36_864, 30_000
ENERGY_S, TOLERANCE = 10, 0.1
DESKTOP_DRIFT_MIB = 100  # a CUDA context takes several times as much
BATCHES = 1, 2, 4, 8, 16, 32
WORDS = "the keeper climbs his tower and lights a lamp for ships at sea each night".split()  # noqa: SIM905


def smi(query, *options):
    return ["nvidia-smi", f"--query-gpu={query}", "--format=csv,noheader,nounits", *options]


def vram_used_mib():
    return sum(map(int, subprocess.check_output(smi("memory.used"), text=True).split()))


@contextmanager
def smi_power(uuids):
    """Gives a list, which afterwards holds each card's mean watts: none if it has no sensor."""
    commands = (smi("power.draw", f"--id={uuid}", "--loop-ms=100") for uuid in uuids)
    samplers = [subprocess.Popen(c, stdout=subprocess.PIPE, text=True) for c in commands]
    means = []
    try:
        yield means
    finally:
        for sampler in samplers:
            sampler.terminate()
            lines = sampler.communicate()[0].split("\n")[:-1]  # the last may be cut
            if watts := [float(line) for line in lines if line[:1].isdigit()]:
                means.append(fmean(watts))


def story(words, seed):
    notes = " ".join(random.Random(seed).choices(WORDS, k=words))
    return {"role": "user", "content": f"{notes}\n\nWrite a very long story from these notes."}


class Check:
    def __init__(self, server, model, *, gpu, threads):
        self.failed = False
        self.server, self.model, self.gpu, self.threads = server, model, gpu, threads
        self.vram_before_mib = vram_used_mib() if gpu else None
        self.configure("1h")

    def configure(self, idle_ttl):
        self.server.paths.config.write_text(
            f'port = false\nidle_ttl = "{idle_ttl}"\nguards.off = ["repetitive_output"]\n'
            f"[models.bench]\npath = {json.dumps(self.model)}\ncontext = {CONTEXT}\n"
            f"threads = {self.threads}\n{'' if self.gpu else 'gpu_layers = 0'}\n"
        )

    def say(self, name, text, passed=None):
        self.failed |= passed is False
        mark = {True: "ok", False: "FAILED", None: ""}[passed]
        print(f"{name:<20} {mark:<7}{text}", flush=True)

    def status(self):
        return self.server.http.get("/v1/status").json()

    def post(self, path, **body):
        return self.server.http.post(path, json=body).raise_for_status().json()

    def ask(self, message, max_tokens):
        fields = {"messages": [message], "max_tokens": max_tokens, "logit_bias": {"0": -100}}
        return self.post("/v1/chat/completions", **fields)["demur"]

    def no_vram(self, name):
        if not self.gpu:
            self.say(name, "skipped: needs a card")
            return
        more_mib = vram_used_mib() - self.vram_before_mib
        self.say(name, f"{more_mib} MiB more than at the start", more_mib < DESKTOP_DRIFT_MIB)

    def placement(self):
        self.post("/v1/estimate", messages=[story(10, 0)])
        self.no_vram("VRAM for a quote")
        device = self.ask(story(10, 0), 8)["quote"]["device"]
        status = self.status()
        on_gpu, layers = status["model"]["gpu_layers"], status["model"]["layers"]
        text = f"{device}, {on_gpu} of {layers} layers on the GPU. {status['gpu_problem'] or ''}"
        self.say("Placement", text.strip(), on_gpu == (layers if self.gpu else 0))

    def quotes(self):
        """Replies are capped, so that this tests the timing and not the guess at their length."""
        errors = []
        for number, words in enumerate((50, 400, 100, 800, 200, 600, 30, 300, 700, 150)):
            reply = self.ask(story(words, number + 1), 96)
            errors.append(abs(reply["quote"]["seconds"]["typical"] / reply["cost"]["seconds"] - 1))
        settled = errors[4:]
        text = f"off by {median(settled):.1%} at the median and {max(settled):.1%} at worst"
        self.say("Quote and outcome", f"{text}, from the fifth on", median(settled) < TOLERANCE)

    def energy(self):
        costs = []
        with smi_power([card["uuid"] for card in self.status()["gpus"]]) as theirs:
            while (seconds := sum(cost["seconds"] for cost in costs)) < ENERGY_S:
                costs.append(self.ask(story(10, 100 + len(costs)), 1000)["cost"])
        joules, source = 3600 * sum(cost["watt_hours"] for cost in costs), costs[-1]["power_source"]
        text = f"{joules:.0f} J in {seconds:.1f} s ({source})"
        if not theirs:
            self.say("Energy", f"{text}; no reading from nvidia-smi to hold it against")
            return
        their_j = sum(theirs) * seconds
        agrees = source == "measured" and abs(joules / their_j - 1) < TOLERANCE
        self.say("Energy", f"{text}; nvidia-smi: {their_j:.0f} J", agrees)

    def pause(self):
        messages = [story(10, 200)]
        self.server.chat(messages, 1)  # so that both replies start from the same cache
        whole = self.server.chat(messages, 600)
        with ThreadPoolExecutor(1) as pool:
            parked = pool.submit(self.server.chat, messages, 600)
            wait_for(lambda: parked.done() or (self.status()["working"] or {}).get("reply_tokens"))
            started = time.perf_counter()
            try:
                waiting = self.post("/v1/pause")["queue"]
                seconds = time.perf_counter() - started
                self.no_vram("VRAM in a pause")
            finally:
                self.post("/v1/resume")
        same = parked.result().text == whole.text
        text = f"the worker left in {seconds:.2f} s; {'the same' if same else 'another'} text after"
        self.say("Pause in mid-reply", text, same and waiting == 1)

    def wake(self):
        per_word = self.post("/v1/estimate", messages=[story(5000, 0)])["prompt_tokens"] / 5000
        messages = [story(int(CONVERSATION_TOKENS / per_word), 300)]
        cold = self.server.chat(messages, 16)
        worker = self.status()["model"]["pid"]
        self.configure("1s")
        wait_for(lambda: self.status()["model"]["state"] == "unloaded")
        gone = not psutil.pid_exists(worker)
        self.say("Worker after TTL", f"process {worker} is gone" if gone else "still there", gone)
        self.no_vram("VRAM after TTL")
        self.configure("1h")
        messages += {"role": "assistant", "content": cold.text}, story(5, 301)
        woken = self.server.chat(messages, 16)
        self.say(
            "Wake",
            f"first token after {woken.first_token_s:.2f} s with {woken.prompt_tokens:,} tokens; "
            f"reading them took {cold.first_token_s:.1f} s",
            woken.first_token_s < cold.first_token_s,
        )

    def batches(self):
        """In this process, and last: it takes VRAM that only an exit gives back."""
        from demur.engine.worker import llama
        from demur.engine.worker.context import Context
        from demur.models.fit import Fit

        self.server.unload()
        gpus = llama.gpus() if self.gpu else []
        context = Context(self.model, Fit(999 * self.gpu, 4096), gpus, self.threads, lambda _: True)
        costs = []
        for size in BATCHES:
            context.clear()
            times = []
            for _ in range(25):
                started = time.perf_counter()
                context.decode(np.arange(size, dtype=np.int32))
                times.append(time.perf_counter() - started)
            costs.append(f"{size}: {1000 * median(times):.1f}")
        self.say("Batch (tokens: ms)", ", ".join(costs))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", type=Path, help="a GGUF file")
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--scratch", default="/var/tmp", help="on a disk, since /tmp may be RAM")
    options = parser.parse_args()
    if not options.cpu:
        try:
            print(subprocess.check_output(smi("name,driver_version"), text=True), end="")
        except (OSError, subprocess.CalledProcessError):
            sys.exit(diagnose() or "nvidia-smi finds no card. Without one, pass --cpu.")
    with TemporaryDirectory(prefix="demur-", dir=options.scratch) as folder:
        shape = FOR_THE_CPU if options.cpu else NINE_B
        path = options.model or write_model(Path(folder, "random.gguf"), "qwen35", shape=shape)
        model = str(Path(path).absolute())
        with Demur.running(model, config="port = false") as server:
            check = Check(server, model, gpu=not options.cpu, threads=options.threads)
            check.placement()
            if not check.failed:  # the rest would take hours on the wrong device
                for step in (check.quotes, check.energy, check.pause, check.wake, check.batches):
                    step()
    sys.exit(check.failed)


if __name__ == "__main__":
    main()
