"""Quotes against outcomes: the real forecaster, replayed in order and learning as it goes.

DATA holds `lengths/*.jsonl.gz` and `runs/swe_qwen3_4b.jsonl.gz`. A checksum of the prompt or task
puts each row in one of two halves. Look only at the open half while changing the forecaster
(`--open`); the sealed half then says whether the change holds on data that nobody read.
"""

import argparse
import gzip
import json
import math
import os
import random
import sqlite3
import subprocess
import sys
import time
import zlib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import mean, median, quantiles
from typing import NamedTuple

import psutil

from benchmarks.servers import Demur, tiny_model
from demur.chat import Message, Options, Request
from demur.chat_json import read_message
from demur.daemon.hearing import hear
from demur.forecast.cues import read_cues
from demur.forecast.forecaster import Forecaster, Workload
from demur.forecast.length import Length
from demur.forecast.measures import Device, Span
from demur.forecast.quote import Range

WARM_UP_REPLIES = 30
WARM_UP_REQUESTS = 4
CONTEXT = 65_536
NEVER_END = {"0": -100, "2": -100}  # a logit_bias against tiny's end tokens


class Reply(NamedTuple):
    half: str
    request: Request
    tokens: int
    thinking: bool = False
    cut: bool = False


class Score(NamedTuple):
    model: str
    half: str
    tokens: int
    quoted: Range
    median: float  # of all that model's replies, later ones included

    @property
    def held(self):
        return self.quoted.low <= self.tokens <= self.quoted.high


def rows(path):
    with gzip.open(path) as lines:
        return list(map(json.loads, lines))


def half_of(key):
    return "sealed" if zlib.crc32(key.encode()) % 2 else "open"


def new_forecaster():
    return Forecaster(Device("GPU", gpu=True, threads=8), 2_500_000_000)


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def print_head(*names):
    print()
    print_row(*names)
    print("|" + "---|" * len(names))


def replay_times(runs, slowed_from=math.inf):
    """For each turn: its half, its time, the quote for its token counts, and a flat-rate guess."""
    forecaster, totals = new_forecaster(), [1e-9] * 4
    turns = ((half_of(run["task_id"]), turn) for run in runs for turn in run["meta"]["turns"])
    for number, (half, turn) in enumerate(t for t in turns if t[1].get("predicted_ms")):
        scale = 0.002 if number >= slowed_from else 0.001
        read_s, write_s = scale * turn["prompt_ms"], scale * turn["predicted_ms"]
        cached, read, written = turn["cache_n"], turn["prompt_n"], turn["completion_tokens"]
        quote = forecaster.seconds(Workload(cached + read, cached, written), written)
        flat = read * totals[0] / totals[1] + written * totals[2] / totals[3]
        # A reply that is certain to fill its `max_tokens`, as it is by the time that it has.
        bound = forecaster.upper_s(Workload(cached + read, cached, written), written)
        yield half, read_s + write_s, quote, flat, bound
        totals = [a + b for a, b in zip(totals, (read_s, read, write_s, written), strict=True)]
        forecaster.learn(
            [Span("read", read_s, read, cached), Span("write", write_s, written - 1, cached + read)]
        )


def report_times(runs, halves):
    print_head("Batch", "Half", "Turns", "Median error", "90th", "Flat rate", "Over the bound")
    batches = defaultdict(list)
    for run in runs:
        batches[run["meta"]["kv_cache"]].append(run)
    for name, batch in sorted(batches.items()):
        turns = list(replay_times(batch))[WARM_UP_REQUESTS:]
        for half in halves:
            _, real, quoted, flat, bound = zip(*(t for t in turns if t[0] == half), strict=True)
            errors = [abs(q / r - 1) for q, r in zip(quoted, real, strict=True)]
            print_row(
                name,
                half,
                f"{len(real):,}",
                f"{median(errors):.1%}",
                f"{quantiles(errors, n=10)[-1]:.1%}",
                f"{median(abs(f / r - 1) for f, r in zip(flat, real, strict=True)):.0%}",
                f"{mean(r > b for r, b in zip(real, bound, strict=True)):.2%}",
            )
    after = defaultdict(list)
    for start in range(50, 550, 50):
        turns = replay_times(batches["f16-f16"], slowed_from=start)
        for number, (_, real, quoted, *_) in zip(range(-start, 6), turns, strict=False):
            after[number].append(abs(quoted / real - 1))
    worst = ", ".join(f"{max(after[number]):.0%}" for number in range(6))
    print(f"\nWorst error of the six turns after the speed is halved, over ten places: {worst}")


def single_replies(path, shuffle):
    by_model = defaultdict(list)
    for row in rows(path):
        limit, tokens = row.get("max_tokens"), row["reply_tokens"]
        request = Request(None, (Message("user", row["prompt"]),), Options(max_tokens=limit))
        thinking, cut = "reasoning" in path.name, tokens >= (limit or math.inf)
        reply = Reply(half_of(row["prompt"]), request, limit if cut else tokens, thinking, cut)
        by_model[row["model"]].append(reply)
    for replies in by_model.values() if shuffle else ():
        random.Random(0).shuffle(replies)
    return by_model


def agent_replies(runs):
    by_batch = defaultdict(list)
    for run in runs:
        messages = tuple(map(read_message, run["messages"]))
        places = [at for at, message in enumerate(messages) if message.role == "assistant"]
        for at, turn in zip(places, run["meta"]["turns"], strict=False):
            request, cut = Request(None, messages[:at]), turn["finish_reason"] == "length"
            reply = Reply(half_of(run["task_id"]), request, turn["completion_tokens"], cut=cut)
            by_batch[run["meta"]["kv_cache"]].append(reply)
    return by_batch


def replay_lengths(model, replies, heard_of):
    forecaster, middle = new_forecaster(), median(reply.tokens for reply in replies)
    for number, (half, request, tokens, thinking, cut) in enumerate(replies):
        said, scores = heard_of(request)
        cues = read_cues(request, said, scores.size, thinking=thinking)
        quote = forecaster.quote(Workload(100, 0, request.options.max_tokens or CONTEXT, cues))
        if number >= WARM_UP_REPLIES:
            yield Score(model, half, max(tokens, 1), quote.reply_tokens, middle)
        forecaster.learn([Length(cues, tokens, cut)])


def report_lengths(sets, halves):
    print_head(
        *(
            "Set",
            "Half",
            "Replies",
            "In range",
            "By model",
            "Typical is off by",
            "Median is off by",
        ),
        "Models where it wins",
    )
    known = {}

    def heard_of(request):
        said = next(m.content for m in reversed(request.messages) if m.role == "user")
        return known.get(said) or known.setdefault(said, hear(request.messages))

    def off_by(scores, guess):
        return math.exp(mean(abs(math.log(guess(score) / score.tokens)) for score in scores))

    def errors(scores):
        return off_by(scores, lambda s: s.quoted.typical), off_by(scores, lambda s: s.median)

    for name, by_model in sets:
        scored = [list(replay_lengths(*each, heard_of)) for each in by_model.items()]
        for half in halves:
            models = [kept for each in scored if (kept := [s for s in each if s.half == half])]
            scores = [score for each in models for score in each]
            held = [mean(score.held for score in each) for each in models]
            wins = sum(ours < theirs for ours, theirs in map(errors, models))
            print_row(
                name,
                half,
                f"{len(scores):,}",
                f"{mean(score.held for score in scores):.1%}",
                f"{100 * min(held):.0f}-{max(held):.0%}",
                *(f"{error:.2f}x" for error in errors(scores)),
                f"{wins} of {len(models)}",
            )


def report_cost():
    forecaster, source = new_forecaster(), Path(json.__file__).read_text()
    step = Message("assistant", "Reading the next file."), Message("tool", source)
    task = Message("user", "Write three paragraphs on why the sky is blue.")
    print()
    for name, messages in {
        "a short prompt": (task,),
        "a 1 MB prompt": (Message("user", "Rewrite this:\n" + source * (10**6 // len(source))),),
        "1,000 turns": (task, *step * 1000),
    }.items():
        request, times = Request(None, messages), []
        said = next(m.content for m in messages if m.role == "user")
        for _ in range(500):
            started = time.perf_counter()
            cues = read_cues(request, said, "routine", thinking=False)
            forecaster.quote(Workload(1000, 0, CONTEXT, cues))
            times.append(time.perf_counter() - started)
        print(f"A quote for {name} takes {1000 * median(times):.2f} ms")


class Live:
    """Replies of known length from the tiny model, on one thread."""

    def __init__(self, server):
        self._server, self._chance = server, random.Random(0)

    def ask(self, tokens):
        notes = " ".join(
            map(str, self._chance.choices(range(1000), k=self._chance.randint(5, 200)))
        )
        message = {"role": "user", "content": f"{notes}\nWrite a story of 5,000 words."}
        body = {
            "model": "timed",
            "messages": [message],
            "max_tokens": tokens,
            "logit_bias": NEVER_END,
        }
        self._server.http.post("/v1/chat/completions", json=body).raise_for_status()

    def errors(self, count):
        """Each quote's error, and whether the reply outlasted its upper figure."""
        for _ in range(count):
            self.ask(self._chance.randint(16, 128))
        query = (
            "select quote_typical_s / engine_s - 1, engine_s > quote_high_s from requests "
            "order by id desc limit ?"
        )
        with closing(sqlite3.connect(self._server.paths.ledger)) as ledger:
            return ledger.execute(query, [count]).fetchall()[::-1]

    def status(self):
        return self._server.http.get("/v1/status").json()

    @contextmanager
    def halved(self):
        """The worker shares one core with a process that never rests."""
        worker = psutil.Process(self.status()["model"]["pid"])
        cores = worker.cpu_affinity()
        rival = subprocess.Popen([sys.executable, "-c", "while True: pass"], start_new_session=True)
        try:
            for pid in (worker.pid, rival.pid):
                os.sched_setaffinity(pid, cores[-1:])
            yield
        finally:
            rival.kill()
            rival.wait()
            worker.cpu_affinity(cores)

    def follow_reply(self, tokens):
        """The error of the time left, each second after the speed is halved in mid-reply."""
        with ThreadPoolExecutor(1) as pool:
            reply, ends = pool.submit(self.ask, tokens), []
            time.sleep(3)
            with self.halved():
                while not reply.done():
                    if job := self.status()["working"]:
                        ends.append((time.monotonic(), job["seconds_left"]))
                    time.sleep(0.25)
                reply.result()
                ended = time.monotonic()
        return [left_s / (ended - at) - 1 for at, left_s in ends[:28:4]]


def report_live():
    model = tiny_model()
    table = f"[models.timed]\npath = {json.dumps(model)}\nthreads = 1"
    table += '\n[guards]\noff = ["repetitive_output"]'  # it would cut a reply short

    def listed(errors):
        return ", ".join(f"{error:+.0%}" for error in errors)

    with Demur.running(model, config=table) as server:
        live = Live(server)
        errors, over = zip(*live.errors(30)[WARM_UP_REQUESTS:], strict=True)
        print(f"\nLive, from the fifth request: {median(map(abs, errors)):.1%} at the median")
        print(f"Each: {listed(errors)}\nOver the upper figure: {sum(over)} of {len(over)}")
        with live.halved():
            print(f"Each request at half speed: {listed(error for error, _ in live.errors(8))}")
        live.errors(5)
        print(f"Time left, each second at half speed: {listed(live.follow_reply(800))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", metavar="DATA")
    parser.add_argument("--open", action="store_true", help="leave the sealed half unreported")
    parser.add_argument("--shuffle", action="store_true", help="reorder each model's replies")
    parser.add_argument("--live", action="store_true", help="time the tiny model on this machine")
    arguments = parser.parse_args()
    if not (arguments.data or arguments.live):
        parser.error("give DATA, --live or both")
    if data := arguments.data:
        halves = ["open"] if arguments.open else ["open", "sealed"]
        runs = rows(data / "runs/swe_qwen3_4b.jsonl.gz")
        report_times(runs, halves)
        sets = [
            (path.name.split(".")[0], single_replies(path, arguments.shuffle))
            for path in sorted(data.glob("lengths/*.jsonl.gz"))
        ]
        report_lengths([*sets, ("swe_qwen3_4b", agent_replies(runs))], halves)
        report_cost()
    if arguments.live:
        report_live()


if __name__ == "__main__":
    main()
