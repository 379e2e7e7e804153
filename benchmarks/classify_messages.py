"""Measures the message classifier on messages that it was not trained on.

    uv run python -m benchmarks.classify_messages DATA_FOLDER

The folder holds `requests_coding_agents.jsonl.gz` and `requests_assistants.jsonl.gz`, with one
`{"text", "intent", "risk", "subtype"}` a line. Each is split in two by a hash of the text:
`--mistakes` lists the errors in the development half, and nothing prints a row of the other.
Stock phrases that the corpus also holds, such as "thank you", are left out.
"""

import argparse
import gzip
import hashlib
import json
import re
import statistics
import time
import tracemalloc
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

from demur.chat import Scores
from demur.classifier.message import classify_message
from demur.classifier.message.model import INTENTS, RISKS, shipped_model
from demur.classifier.message.spelling import corrections
from training.examples import read_corpus

Row = dict[str, Any]
Scored = list[tuple[Row, Scores]]

MEGABYTE = 1_000_000
HUGE = {
    "prose": "Please fix the parser, then run the tests and push. ",
    "log": "2024-05-01 12:00:00 ERROR worker: job 17 failed\n",
    "markup": '<div class="row"><b>cell</b></div>\n',
    "one word": "a",
    "binary": bytes(range(256)).decode("latin-1"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the message classifier.")
    parser.add_argument("data", type=Path, help="the folder with the two files of requests")
    parser.add_argument("--mistakes", action="store_true", help="list the development errors")
    options = parser.parse_args()

    coding = read_rows(options.data / "requests_coding_agents.jsonl.gz")
    assistants = read_rows(options.data / "requests_assistants.jsonl.gz")
    for name, rows in (("Coding agents", coding), ("Assistants", assistants)):
        for half in ("development", "held-out"):
            scored = [(row, classify_message(row["text"])) for row in rows if half_of(row) == half]
            print(f"\n## {name}, {half} half: {len(scored)} messages")
            report(scored)
            if options.mistakes and half == "development":
                list_mistakes(scored)
    report_speed([row["text"] for row in coding])


def read_rows(path: Path) -> list[Row]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    trained_on = {plain(example.text) for example in read_corpus()}
    return [row for row in rows if plain(row["text"]) not in trained_on]


def plain(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))


def half_of(row: Row) -> str:
    return "held-out" if hashlib.sha256(row["text"].encode()).digest()[0] % 2 else "development"


def is_report(row: Row) -> bool:
    return row.get("subtype") == "problem_report"


def has_risk(row: Row) -> bool:
    return row["intent"] == "action" and bool(row.get("risk"))


def report(scored: Scored) -> None:
    intents = [(row, scores) for row, scores in scored if not is_report(row)]
    print_matrix("Intent", INTENTS, [(row["intent"], scores.intent) for row, scores in intents])
    risks = [(row["risk"], scores.risk) for row, scores in scored if has_risk(row)]
    print_matrix("Risk", RISKS, risks)
    print(f"\nHigh risks found: {share([got == 'high' for want, got in risks if want == 'high'])}")
    print(f"Abstained: {share([scores.abstained for _, scores in scored])}")
    if reports := [scores for row, scores in scored if is_report(row)]:
        permitted = [scores.problem_report or scores.p_action >= 0.7 for scores in reports]
        print(f"Bare bug reports that permit a fix: {share(permitted)}")
    print_calibration([(scores.p_action, row["intent"] == "action") for row, scores in intents])


def print_matrix(title: str, classes: tuple[str, ...], pairs: list[tuple[str, str]]) -> None:
    counts = Counter(pairs)
    print(f"\n{title} right: {share([want == got for want, got in pairs])}\n")
    print(f"| Labelled | {' | '.join(f'Called {name}' for name in classes)} |")
    print("|---" * (len(classes) + 1) + "|")
    for want in classes:
        print(f"| {want} | {' | '.join(str(counts[want, got]) for got in classes)} |")


def print_calibration(pairs: list[tuple[float, bool]]) -> None:
    print("\n| `p_action` | Messages | Mean | Labelled action |\n|---|---|---|---|")
    for low, high in pairwise((0, 0.1, 0.5, 0.7, 0.9, 1)):
        if inside := [(p, action) for p, action in pairs if low <= p < high or p == high == 1]:
            mean, actual = map(statistics.fmean, zip(*inside, strict=True))
            print(f"| {low} to {high} | {len(inside)} | {mean:.0%} | {actual:.0%} |")
    print(f"\nBrier score: {statistics.fmean((p - action) ** 2 for p, action in pairs):.3f}")


def share(hits: list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)} ({sum(hits) / max(len(hits), 1):.1%})"


def list_mistakes(scored: Scored) -> None:
    for row, scores in scored:
        wrong_intent = not is_report(row) and row["intent"] != scores.intent
        if wrong_intent or (has_risk(row) and row["risk"] != scores.risk):
            got = f"{scores.intent} {scores.risk} {scores.p_action:.2f}"
            print(f"* {row['intent']} {row.get('risk')} -> {got}: {row['text']!r}")


def report_speed(texts: list[str]) -> None:
    print("\n## Speed\n")
    each = sorted(fastest_ms(text) for text in texts)
    median, slow = statistics.median(each), each[len(each) * 95 // 100]
    print(f"A message to a coding agent: median {median:.3f} ms, 95th percentile {slow:.3f} ms")
    for name, unit in HUGE.items():
        print(f"1 MB of {name}: {fastest_ms(unit * (MEGABYTE // len(unit))):.1f} ms")
    print(f"Loading: {load_ms():.0f} ms")
    tracemalloc.start()
    load_ms()
    print(f"The model and its tables: {tracemalloc.get_traced_memory()[0] / 2**20:.1f} MiB")


def fastest_ms(text: str) -> float:
    """The best of five, since anything slower is another process's doing."""
    times = []
    for _ in range(5):
        start = time.perf_counter()
        classify_message(text)
        times.append(time.perf_counter() - start)
    return min(times) * 1000


def load_ms() -> float:
    shipped_model.cache_clear()
    corrections.cache_clear()
    start = time.perf_counter()
    classify_message("push it")
    return (time.perf_counter() - start) * 1000


if __name__ == "__main__":
    main()
