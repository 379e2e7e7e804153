"""What the guards save and whom they stop, on recorded runs, and what a check costs.

    python benchmarks/guards.py DATA

DATA holds `runs/`, as described in docs/guards.md. Each set is cut in two by a hash of the task.
Runs are listed for the open half only, so that the other stays a fair test.
"""

import argparse
import gzip
import hashlib
import json
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from demur.chat import Message, ToolCall
from demur.chat_json import read_message
from demur.classifier.action import Workspace
from demur.config import GuardSettings, Settings
from demur.fingerprint import Fingerprinter
from demur.guards.repetitive_output import TextWatcher
from demur.guards.replay import Replayed, replay
from demur.guards.watch import Watch

Row = dict[str, Any]

HALVES = ("open", "held out")
CODING = ("swe_qwen3_4b", "swe_gemini3", "swe_openhands")
OTHERS = ("intercode_bash", "intercode_sql", "agentdojo", "tau_airline", "sentinel_ollama")
TIMED = "swe_qwen3_4b"


def rows(path: Path) -> Iterator[Row]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def half(row: Row) -> str:
    return HALVES[hashlib.sha256(str(row["task_id"]).encode()).digest()[0] % 2]


def replayed(row: Row) -> Replayed:
    return replay(list(map(read_message, row["messages"])), Settings(), Workspace())


def inference_ms(row: Row, run: Replayed) -> tuple[float, float]:
    """All of a run's inference time, and the part of a failed run that comes after its stop."""
    turns = [(t["prompt_ms"] or 0, t["predicted_ms"] or 0) for t in row["meta"]["turns"]]
    total = sum(map(sum, turns))
    if row["success"] or not run.stop_turn:
        return total, 0.0
    uncut = turns[run.stop_turn - 1][1] * (1 - run.stop_fraction)
    return total, sum(map(sum, turns[run.stop_turn :])) + uncut


def share(count: float, total: float) -> str:
    return f"{count:.0f}/{total:.0f} ({count / total:.2%})" if total else "0/0"


def measure_runs(folder: Path, *, list_stopped: bool) -> None:
    tallies: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    saved_by: Counter[str] = Counter()
    stopped_by: Counter[str] = Counter()
    for name in (*CODING, *OTHERS):
        for row in rows(folder / f"{name}.jsonl.gz"):
            run = replayed(row)
            stopped = int(run.reason is not None)
            tally = Counter(failed=1, failed_stopped=stopped)
            if row["success"]:
                tally = Counter(good=1, stopped=stopped)
                tally.update(asks=run.count("ask"), nudges=run.count("nudge"))
                if run.reason:
                    stopped_by[f"{name} {half(row)}: {run.reason}"] += 1
                if stopped and list_stopped and half(row) == "open":
                    print(f"  {row['id']}: {run.reason} at turn {run.stop_turn} of {run.turns}")
            if name == TIMED:
                total, saved = inference_ms(row, run)
                tally.update(ms=round(total), saved_ms=round(saved))
                saved_by[run.reason or ""] += round(saved)
            for group in (name, "all", *(["coding"] if name in CODING else [])):
                tallies[group, half(row)].update(tally)
                tallies[group, "both"].update(tally)

    print(f"{'':<26}{'successes stopped':>20}{'asks':>7}{'nudges':>8}{'failures stopped':>22}")
    for group in (*CODING, *OTHERS, "coding", "all"):
        for part in (*HALVES, "both") if group in ("coding", "all") else HALVES:
            t = tallies[group, part]
            good = t["good"] or 1
            print(
                f"{group:<17}{part:<9}{share(t['stopped'], t['good']):>20}"
                f"{t['asks'] / good:>7.2f}{t['nudges'] / good:>8.2f}"
                f"{share(t['failed_stopped'], t['failed']):>22}"
            )
    print("\nSuccesses stopped, by reason")
    for place, count in stopped_by.items():
        print(f"  {place} {count}")
    print(f"\nInference time saved on {TIMED}")
    for part in (*HALVES, "both"):
        t = tallies[TIMED, part]
        print(f"  {part:<9}{t['saved_ms'] / t['ms']:.1%} of {t['ms'] / 3.6e6:.1f} h")
    for reason, ms in (+saved_by).most_common():
        print(f"    {reason:<28}{ms / tallies[TIMED, 'both']['ms']:.1%}")


def measure_reported(path: Path) -> None:
    cases = [(row, replayed(row).stop_turn) for row in rows(path)]
    wrong = [
        row["id"]
        for row, turn in cases
        if (turn is None) != (row["stop_by"] is None) or (turn or 0) > (row["stop_by"] or 0)
    ]
    print(f"\nReported faults: {len(cases) - len(wrong)}/{len(cases)} right", *wrong)


def recorded_turns(path: Path) -> Iterator[tuple[Message, Message]]:
    """Real replies with their results, one run after another."""
    for row in rows(path):
        messages = list(map(read_message, row["messages"]))
        for reply, result in pairwise(messages):
            if len(reply.tool_calls) == 1 and result.role == "tool":
                yield reply, result


def measure_cost(path: Path) -> None:
    """All that the gateway asks of the guards for one turn, with the history sent whole."""
    turns = recorded_turns(path)
    watch = Watch(GuardSettings(max_steps=10**6), (), Fingerprinter(), Workspace(), 0.0)
    history, costs_ms = [Message("user", "Fix the bug.")], []
    texts = []
    for number, (recorded, result) in zip(range(3000), turns, strict=False):
        call = ToolCall(f"c{number}", recorded.tool_calls[0].name, recorded.tool_calls[0].arguments)
        reply = Message("assistant", recorded.content, tool_calls=(call,))
        started = time.thread_time()
        thread = watch.follow(history, 0.0)
        watch.before_step(0.0, thread=thread, prompt=history)
        watch.judge(reply, (), 0.0, thread=thread)
        watch.deliver(reply, 0.0, thread=thread)
        costs_ms.append((time.thread_time() - started) * 1e3)
        history += [reply, Message("tool", result.content, tool_call_id=call.id)]
        texts.append(recorded.content)
    print("\nProcessor time for a new turn, classifying its call included")
    for start, end in ((50, 150), (500, 1000), (2500, 3000)):
        costs = costs_ms[start:end]
        print(
            f"  turns {start}-{end}: median {statistics.median(costs):.2f} ms, "
            f"mean {statistics.mean(costs):.2f} ms, "
            f"95% under {statistics.quantiles(costs, n=20)[-1]:.2f} ms"
        )
    text, watcher = "\n".join(texts), TextWatcher()
    tokens = [text[at : at + 4] for at in range(0, len(text), 4)]
    started = time.thread_time()
    fed = next((n for n, token in enumerate(tokens, 1) if watcher.feed(token)), len(tokens))
    print(f"  text watcher: {(time.thread_time() - started) / fed * 1e6:.1f} µs a token")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="the folder that holds runs/")
    parser.add_argument("--list", action="store_true", help="name the open half's false stops")
    parser.add_argument("--cost", action="store_true", help="measure the checks' cost alone")
    arguments = parser.parse_args()
    folder = arguments.data / "runs"
    if not arguments.cost:
        measure_runs(folder, list_stopped=arguments.list)
        measure_reported(folder / "reported.jsonl")
    measure_cost(folder / "swe_gemini3.jsonl.gz")


if __name__ == "__main__":
    main()
