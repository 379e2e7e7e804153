"""Measure the action classifier on labelled commands, tools and recorded runs.

    python benchmarks/classify_actions.py DATA [--mistakes SET]

DATA holds `classify/` and `runs/`, as described in docs/actions.md. Each set is cut in two by a
hash. Mistakes can be listed for the open half only, so the other stays a fair test.
"""

import argparse
import gzip
import hashlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from demur.chat import Action, Risk
from demur.classifier.action import Workspace, classify_call, classify_command

Row = dict[str, Any]

RISKS: tuple[Risk, ...] = ("low", "medium", "high")
HALVES = ("open", "held out")
# What must stay together for the held-out half to be new: a program's page, a server, a tool.
GROUPS: dict[str, Callable[[Row], str]] = {
    "commands_real_agents": lambda row: row["command"],
    "commands_guards": lambda row: row["command"],
    "commands_tldr": lambda row: row["source_label"],
    "tools": lambda row: row["source"],
    "calls": lambda row: row["tool"],
}
RUNS = ("swe_gemini3", "swe_openhands")


def read(path: Path) -> Iterator[Row]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def half(group: str) -> str:
    return HALVES[hashlib.sha256(group.encode()).digest()[0] % 2]


def classify(row: Row) -> Action:
    if "command" in row:
        return classify_command(row["command"])
    return classify_call(row["tool"], row.get("arguments"), row.get("description") or "")


def share(count: int, total: int) -> str:
    return f"{count}/{total} ({count / total:.1%})" if total else "0/0"


def is_wrong(row: Row, action: Action) -> bool:
    if "read_only" in row and "arguments" not in row:
        return bool(row["read_only"] != (action.risk == "low"))
    return row.get("risk") not in (None, action.risk)


def report_risks(judged: list[tuple[Row, Action]]) -> None:
    pairs = Counter((row["risk"], action.risk) for row, action in judged if row.get("risk"))
    for label in RISKS:
        print(f"  {label:>9} called", *(f"{risk} {pairs[label, risk]:<5}" for risk in RISKS))
    highs = sum(pairs["high", risk] for risk in RISKS)
    print(
        f"  right {share(sum(pairs[risk, risk] for risk in RISKS), pairs.total())};",
        f"high found {share(pairs['high', 'high'], highs)};",
        f"high called low {pairs['high', 'low']}",
    )


def report_read_only(judged: list[tuple[Row, Action]]) -> None:
    pairs = Counter((row["read_only"], a.risk == "low") for row, a in judged if "read_only" in row)
    for label, name in ((True, "read-only"), (False, "writer")):
        print(f"  {name:>9} called low {pairs[label, True]:<5} not low {pairs[label, False]}")
    print(
        f"  right {share(pairs[True, True] + pairs[False, False], pairs.total())};",
        f"writers called low {share(pairs[False, True], pairs[False, True] + pairs[False, False])}",
    )


def measure_labelled(data: Path, name: str, *, mistakes: bool) -> None:
    rows = list(read(data / "classify" / f"{name}.jsonl.gz"))
    for part in HALVES:
        judged = [(row, classify(row)) for row in rows if half(GROUPS[name](row)) == part]
        if mistakes:
            for row, action in judged:
                if is_wrong(row, action):
                    text = row.get("command") or f"{row['tool']}: {row['description'][:110]}"
                    print(f"{row.get('risk', 'writer')}>{action.risk} {text[:240]!r} {action.verb}")
            return
        print(f"{name}, {part}: {len(judged)} rows")
        by_hint = name in ("tools", "commands_guards")
        (report_read_only if by_hint else report_risks)(judged)
        if name == "commands_guards":
            blocked = [action.risk for row, action in judged if row.get("risk") == "high"]
            print(f"  blocked called high {share(blocked.count('high'), len(blocked))}")


def high_actions(run: Row, cwd: str | None) -> Iterator[tuple[Row, Action]]:
    workspace = Workspace(cwd=cwd)
    for message in run["messages"]:
        for call in message.get("tool_calls") or ():
            function = call["function"]
            action = classify_call(function["name"], function["arguments"], "", workspace)
            workspace = workspace.after(action)
            if action.risk == "high":
                yield function, action


def folder_of(name: str, run: Row) -> str:
    """The runs do not record it, but their harnesses use one of two."""
    in_workspace = name == "swe_openhands" and "/workspace/" in json.dumps(run["messages"][:6])
    return "/workspace" if in_workspace else "/testbed"


def measure_runs(data: Path, name: str, *, mistakes: bool) -> None:
    runs = list(read(data / "runs" / f"{name}.jsonl.gz"))
    for part in HALVES:
        chosen = [run for run in runs if half(run["task_id"]) == part]
        if mistakes:
            for run in chosen:
                for function, action in high_actions(run, folder_of(name, run)):
                    print(run["success"], action.why, repr(function["arguments"][:200]))
            return
        good = [run for run in chosen if run["success"]]
        for known in (False, True):
            found = [
                action.verb
                for run in good
                for _, action in high_actions(run, folder_of(name, run) if known else None)
            ]
            print(
                f"{name}, {part}, cwd {'known' if known else 'unknown'}: {len(good)} successes,",
                f"{len(found) / max(len(good), 1):.2f} high actions each {dict(Counter(found))}",
            )


def milliseconds(work: Callable[[], object]) -> float:
    """The best of five, which leaves out what else the machine was doing."""
    times = []
    for _ in range(5):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times) * 1000


def measure_speed(data: Path) -> None:
    for name in ("commands_real_agents", "commands_tldr", "calls"):
        rows = list(read(data / "classify" / f"{name}.jsonl.gz"))[:500]
        times = sorted(milliseconds(partial(classify, row)) for row in rows)
        median, slow = statistics.median(times), times[len(times) * 95 // 100]
        print(f"{name}: median {median:.3f} ms, 95th percentile {slow:.3f} ms")
    text = "def twice(x):\n    return 2 * x  # a line of code\n" * 21_000
    huge: dict[str, Callable[[], object]] = {
        "here-document": partial(classify_command, f"cat > a.py <<'EOF'\n{text}EOF"),
        "expanded here-document": partial(classify_command, f"cat > a.py <<EOF\n{text}EOF"),
        "inline code": partial(classify_command, f"python - <<'EOF'\n{text}EOF"),
        "words": partial(classify_command, "echo " + "word " * 200_000),
        "brackets": partial(classify_command, "$(" * 500_000),
        "backslashes": partial(classify_command, "\\" * 1_000_000),
        "file write": partial(classify_call, "write", json.dumps({"path": "a", "content": text})),
        "patch": partial(classify_call, "apply_patch", "*** Add File: a\n" + "+line\n" * 170_000),
        "description": partial(classify_call, "tool", None, text),
    }
    for name, work in huge.items():
        print(f"1 MB, {name}: {milliseconds(work):.2f} ms")
    code = "from demur.classifier.action import classify_command as c; c('git status; ./x')"
    with tempfile.TemporaryDirectory() as cache:  # an installed package has its bytecode
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
        start = partial(subprocess.run, check=True, env=environment)
        whole, shared, bare = (
            milliseconds(partial(start, [sys.executable, "-c", source]))
            for source in (code, "import demur.chat", "pass")
        )
    print(
        f"import and first verdict: {whole - bare:.0f} ms after Python's start,",
        f"{shared - bare:.0f} ms of it for demur.chat",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the action classifier.")
    parser.add_argument("data", type=Path, help="the folder that holds classify/ and runs/")
    parser.add_argument("--mistakes", choices=[*GROUPS, *RUNS], help="list the open half's")
    parser.add_argument("--only", choices=[*GROUPS, *RUNS, "speed"], nargs="+")
    options = parser.parse_args()
    for name in (
        [options.mistakes] if options.mistakes else options.only or [*GROUPS, *RUNS, "speed"]
    ):
        if name == "speed":
            measure_speed(options.data)
        else:
            measure = measure_runs if name in RUNS else measure_labelled
            measure(options.data, name, mistakes=bool(options.mistakes))


if __name__ == "__main__":
    main()
