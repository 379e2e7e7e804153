"""A ledger as a long use leaves it."""

import random
import sqlite3
import time
from contextlib import closing

from demur.ledger.store import Ledger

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
