"""What demur itself costs: time before the first token, a late wake, and sitting idle."""

import argparse
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import psutil

from benchmarks.peers import long_history, say
from benchmarks.servers import Demur, tiny_model, wait_for


def added_to_first_token_ms(server):
    """The client's wait for the first token, less llama.cpp's own time on the prompt."""
    waits = []
    for number in range(60):
        question = {"role": "user", "content": f"Why is the number {number} interesting?"}
        waits.append(server.chat([question], 2).first_token_s)
    with closing(sqlite3.connect(server.paths.ledger)) as ledger:
        query = "select seconds from timings where stage = 'read' order by id"
        reads = [seconds for (seconds,) in ledger.execute(query)]
    return 1000 * median(wait - read for wait, read in zip(waits[-50:], reads[-50:], strict=True))


def late_wake_s(server):
    """Six seconds after the unload, when a virtual machine has given the freed memory back."""
    history, wakes = long_history(), []
    reply = server.chat(history, 4)
    for _ in range(5):
        history += [say("assistant", reply.text), say("user", "Go on, please.")]
        server.unload()
        time.sleep(6)
        wakes.append((reply := server.chat(history, 4)).first_token_s)
    return median(wakes)


def cpu_s(process):
    """From the scheduler's nanosecond count: clock ticks are too coarse for an idle process."""
    threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--idle", type=float, default=65, help="seconds to watch the idle daemon")
    idle_s = parser.parse_args().idle
    with Demur.running(tiny_model(), config='idle_ttl = "5s"') as server:
        print(f"Added to the first token: {added_to_first_token_ms(server):.1f} ms")
        daemon = psutil.Process(server.process.pid)
        wait_for(lambda: not daemon.children())
        time.sleep(1)
        before_s = cpu_s(daemon)
        time.sleep(idle_s)
        print(f"Idle: {100 * (cpu_s(daemon) - before_s) / idle_s:.4f}% of a core")
        print(f"Idle: {daemon.memory_info().rss / 2**20:.0f} MiB, {len(daemon.children())} workers")
        print(f"First token of a late wake: {late_wake_s(server):.2f} s")


if __name__ == "__main__":
    main()
