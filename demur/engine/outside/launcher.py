"""The process of a server that demur starts, and ends when it is idle."""

import asyncio
import contextlib
import os
import signal
import socket
import sys
from collections.abc import Sequence
from pathlib import Path

_PATIENCE_S = 10.0
# Between the daemon and the server stands a keeper, which ends the server's whole process group
# when its input closes. So the server goes with the daemon, even one that was killed.
_KEEPER = """
import os, signal, subprocess, sys, threading
try:
    server = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
except OSError as error:
    sys.exit(str(error))
signal.signal(signal.SIGTERM, signal.SIG_IGN)
def end():
    os.read(0, 1)
    os.killpg(0, signal.SIGTERM)
    threading.Event().wait(5)
    os.killpg(0, signal.SIGKILL)
threading.Thread(target=end, daemon=True).start()
sys.exit(server.wait())
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


async def launch(command: Sequence[str], port: int) -> asyncio.subprocess.Process:
    words = (word.replace("{port}", str(port)) for word in command)
    expanded = (str(Path.home() / word[2:]) if word.startswith("~/") else word for word in words)
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-S", "-c", _KEEPER, *expanded),
        stdin=asyncio.subprocess.PIPE,
        start_new_session=True,
    )


async def end(keeper: asyncio.subprocess.Process) -> None:
    if keeper.stdin:
        keeper.stdin.close()
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(keeper.wait(), _PATIENCE_S)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(keeper.pid, signal.SIGKILL)  # whatever the server left behind
    await keeper.wait()
