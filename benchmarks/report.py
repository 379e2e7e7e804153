"""How long `demur report` takes over a large ledger, process start included. The target is 1 s."""

import argparse
import os
import random
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from demur.ledger.store import Ledger
from demur.paths import Paths

CLIENTS = ("demur", "codex", "claude-code", "aider", "opencode")
MODELS = ("qwen3.5-9b", "qwen3.5-4b", "tiny")
OUTCOMES = ("tool_calls",) * 7 + ("stop", "length", "cancelled")
STOPS = (None,) * 17 + ("no_progress", "declined", "repetitive_output")
REQUESTS_A_RUN = 10


def fill(path, count, days):
    """Rows as wide as real ones, spread evenly over the last `days`."""
    Ledger(path).close()
    chance, now = random.Random(0), time.time()
    runs, requests = [], []
    for number in range(count):
        at, typical_s = now - days * 86400 * (1 - number / count), chance.lognormvariate(2, 1)
        if number % REQUESTS_A_RUN == 0:
            run = {"id": f"{number:08x}", "started_at": at, "client": chance.choice(CLIENTS)}
            runs.append(run | {"task": "t" * 120, "stop_reason": chance.choice(STOPS)})
        engine_s = typical_s * chance.lognormvariate(0, 0.5)
        requests.append(
            {
                "run": run["id"],
                "started_at": at,
                "ended_at": at + engine_s,
                "client": run["client"],
                "model": chance.choice(MODELS),
                "profile": "p" * 60,
                "fingerprint": chance.randbytes(16).hex(),
                "preview": "p" * 120,
                "quote_low_s": typical_s / 2,
                "quote_typical_s": typical_s,
                "quote_high_s": typical_s * 2,
                "quote_time_source": "measured",
                "outcome": chance.choice(OUTCOMES),
                "prompt_tokens": chance.randrange(30_000),
                "cached_tokens": 0,
                "reply_tokens": chance.randrange(2000),
                "engine_s": engine_s,
                "watt_hours": engine_s * 300 / 3600,
                "power_source": chance.choice(("measured", "measured", "assumed")),
            }
        )
    with closing(sqlite3.connect(path)) as ledger, ledger:
        for table, rows in (("runs", runs), ("requests", requests)):
            columns, values = ", ".join(rows[0]), ", ".join(f":{name}" for name in rows[0])
            ledger.executemany(f"insert into {table} ({columns}) values ({values})", rows)


def timed(home, *options):
    """Wall and CPU seconds."""

    def cpu_s():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    command = [Path(sys.executable).with_name("demur"), "report", "--period", "all", *options]
    started, before_s = time.perf_counter(), cpu_s()
    subprocess.run(command, env=os.environ | {"DEMUR_HOME": home}, check=True, capture_output=True)
    return time.perf_counter() - started, cpu_s() - before_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--days", type=int, default=365)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        paths = Paths.under(Path(home))
        paths.config.write_text("tariff = 0.30\n")
        fill(paths.ledger, arguments.requests, arguments.days)
        for options in ((), ("--json",), ("--csv",)):
            walls, cpus = zip(*(timed(home, *options) for _ in range(5)), strict=True)
            name = " ".join(("demur report", *options))
            print(f"{name}: {median(walls):.2f} s, {median(cpus):.2f} s of CPU")


if __name__ == "__main__":
    main()
