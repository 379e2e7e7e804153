"""The time that demur adds to an agent's request, over calling the model's server directly.

A request has about 200 KB, 100 turns and 12 tools, and the server answers at once with a tool
call. "Growing" is the last ten steps of a run that demur has followed from its start. "Cold" is a
history that demur has never seen, as after a restart. Every guard is on.
"""

import argparse
import http.client
import itertools
import json
import random
import sys
import time
from contextlib import closing
from statistics import median

import psutil

from benchmarks.agents import DIALECTS, Chat, history, passage
from benchmarks.overhead import cpu_s
from benchmarks.servers import Demur, OverSocket
from benchmarks.upstream import instant_models
from demur.keys import stored_key

TARGET_MS = 10
TURNS = 100
MEASURED_STEPS = 10


def send(connection, dialect, task, turns, key=""):
    """The seconds until the reply's last byte, the request's size, and the reply's call."""
    body = json.dumps(dialect.body(task, turns) | {"model": "agent", "stream": True}).encode()
    headers = {"Authorization": f"Bearer {key}", "X-Demur-Wait": "no"}
    started = time.perf_counter()
    connection.request("POST", dialect.path, body, headers)
    reply = connection.getresponse().read().decode()
    seconds = time.perf_counter() - started
    if "[demur]" in reply or "src/part_" not in reply:
        sys.exit(f"The call did not go through:\n{reply}")
    events = [json.loads(line[6:]) for line in reply.splitlines() if line.startswith("data: {")]
    return seconds, len(body), dialect.call(events)


def measure(connection, direct, dialect, key, process, chance, *, cold):
    """For each measured request: ms added, ms of the daemon's CPU time, and KB."""
    rows, task, turns = [], "", []
    for step in range(TURNS - MEASURED_STEPS + 1 if cold else 0, TURNS + 1):
        if cold or not step:
            task = f"Find out why test {chance.random()} fails, and fix it."
            turns = history(chance, TURNS if cold else 0)
        before_s = cpu_s(process)
        through_s, size, (call_id, arguments) = send(connection, dialect, task, turns, key)
        if step > TURNS - MEASURED_STEPS:
            direct_s = send(direct, Chat(), task, turns)[0]
            rows.append(
                (1e3 * (through_s - direct_s), 1e3 * (cpu_s(process) - before_s), size / 1e3)
            )
        turns.append((call_id, json.loads(arguments), passage(chance, 1500)))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="of ten measured requests each")
    arguments, chance = parser.parse_args(), random.Random(0)
    print("| Dialect | Over | History | KB | Added, median ms | 9 in 10 | Daemon's CPU ms |")
    print("|---|---|---|---|---|---|---|")
    with instant_models() as (upstream_port, config), Demur.running(None, config=config) as server:
        paths, process = server.paths, psutil.Process(server.process.pid)
        port, key = server.http.get("/v1/status").json()["port"], stored_key(paths.token)
        direct, worst = http.client.HTTPConnection("127.0.0.1", upstream_port), 0
        for dialect, way, cold in itertools.product(DIALECTS, ("socket", "port"), (False, True)):
            by_port = http.client.HTTPConnection("127.0.0.1", port)
            with closing(by_port if way == "port" else OverSocket(paths.socket)) as connection:
                rounds = (
                    measure(connection, direct, dialect, key, process, chance, cold=cold)
                    for _ in range(arguments.rounds)
                )
                added, cpu, size = map(sorted, zip(*itertools.chain(*rounds), strict=True))
            print(
                f"| {dialect.name} | {way} | {'cold' if cold else 'growing'} | {median(size):.0f} "
                f"| {median(added):.1f} | {added[len(added) * 9 // 10]:.1f} | {median(cpu):.1f} |"
            )
            worst = max(worst, median(added))
    print(f"\nThe worst median is {worst:.1f} ms. The target is at most {TARGET_MS} ms.")


if __name__ == "__main__":
    main()
