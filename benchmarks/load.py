"""Many clients at once, many requests in a row, and what it takes to refuse one past a limit."""

import argparse
import asyncio
import json
import random
import sqlite3
import sys
import time
from contextlib import closing, suppress
from statistics import median

import psutil

from benchmarks.agents import Chat, history
from benchmarks.servers import Demur, OverSocket, tiny_model
from benchmarks.upstream import instant_models
from demur.client import Connection
from demur.daemon import capacity


def ask(text, model, **more):
    return {"model": model, "messages": [{"role": "user", "content": text}], **more}


def post(connection, body):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    started = time.perf_counter()
    with suppress(ConnectionError):  # a refusal may come before all of the body has gone
        connection.request("POST", Chat.path, data)
    (response := connection.getresponse()).read()
    return response.status, 1000 * (time.perf_counter() - started)


def recorded(server):
    with closing(sqlite3.connect(server.paths.ledger)) as ledger:
        query = "select count(*) from requests where outcome in ('stop', 'length', 'tool_calls')"
        return ledger.execute(query).fetchone()[0]


def memory_mib(server):
    daemon = psutil.Process(server.process.pid)
    return [process.memory_info().rss / 2**20 for process in (daemon, *daemon.children())]


async def at_once(server, clients):
    api, before, started = Connection(server.paths), recorded(server), time.perf_counter()
    bodies = (ask(f"Count from {number}.", "bench", max_tokens=4) for number in range(clients))
    replies = await asyncio.gather(*(api.post_async(Chat.path, body) for body in bodies))
    answered = sum(reply["usage"]["completion_tokens"] > 0 for reply in replies)
    print(
        f"{clients} clients at once on `tiny`: {answered} answered and "
        f"{recorded(server) - before} recorded, in {time.perf_counter() - started:.1f} s.\n"
    )


def in_a_row(server, requests):
    """Each is a new run of an agent's, which is what leaves the most behind."""
    chance, before, times, step = random.Random(0), recorded(server), [], requests // 5
    print("| Requests in a row | Recorded | Median, ms | The daemon, MiB |\n|--:|--:|--:|--:|")
    with closing(OverSocket(server.paths.socket)) as connection:
        for number in range(1, requests + 1):
            body = Chat().body(f"Fix fault {number}.", history(chance, 3)) | {"model": "agent"}
            status, ms = post(connection, body)
            times.append(ms if status == 200 else sys.exit(f"Request {number} got a {status}."))
            if number % step == 0:
                cells = recorded(server) - before, median(times[-step:]), memory_mib(server)[0]
                print("| {:,} | {:,} | {:.1f} | {:.0f} |".format(number, *cells))


def refusals(server):
    turn, text = {"role": "user", "content": "Go on."}, "Go on, please. "
    tools = [{"type": "function", "function": {"name": f"t{n}"}} for n in range(capacity.TOOLS + 1)]
    bodies = {
        "Body": b" " * (capacity.BODY_BYTES + 1),
        "Nesting": b"[" * (capacity.NESTING + 1),
        "Messages": {"model": "bench", "messages": [turn] * (capacity.MESSAGES + 1)},
        "Tools": ask(text, "bench", tools=tools),
        "Context, by a 30 MB prompt": ask(text * 2_000_000, "bench"),
    }
    print("\n| Past the limit on | Status | ms |\n|---|--:|--:|")
    for name, body in bodies.items():
        with closing(OverSocket(server.paths.socket)) as connection:
            print("| {} | {} | {:.0f} |".format(name, *post(connection, body)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--requests", type=int, default=10_000)
    arguments = parser.parse_args()
    with instant_models() as (_, config), Demur.running(tiny_model(), config=config) as server:
        asyncio.run(at_once(server, arguments.clients))
        in_a_row(server, arguments.requests)
        refusals(server)


if __name__ == "__main__":
    main()
