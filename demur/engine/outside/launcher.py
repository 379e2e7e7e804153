"""The process of a server that demur starts, and ends when it is idle."""

import asyncio
import contextlib
import os
import shutil
import signal
import socket
import sys
from collections.abc import Sequence
from pathlib import Path

from demur.errors import EngineError

_PATIENCE_S = 10.0  # longer than the keeper gives the server
_KEEPER = Path(__file__).with_name("keeper.py")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


async def launch(command: Sequence[str], port: int) -> asyncio.subprocess.Process:
    """The result is the server's keeper."""
    words = [word.replace("{port}", str(port)) for word in command]
    words = [f"{Path.home()}{word[1:]}" if word.startswith("~/") else word for word in words]
    if not shutil.which(words[0]):
        raise EngineError(
            f"`{command[0]}` is not a program that the daemon can find and run. In the model's "
            "command, give its full path, and each argument as a word of its own."
        )
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-S", str(_KEEPER), *words),
        stdin=asyncio.subprocess.PIPE,
        start_new_session=True,
    )


async def end(keeper: asyncio.subprocess.Process) -> None:
    if keeper.stdin:
        keeper.stdin.close()
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(keeper.wait(), _PATIENCE_S)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(keeper.pid, signal.SIGKILL)  # what is left if the keeper itself was killed
    await keeper.wait()
