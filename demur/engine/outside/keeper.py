"""A program that stands between the daemon and a server, as the leader of its process group.

When its input closes, it ends the whole group. So everything that the server started goes with
the daemon, even one that was killed. It imports nothing of demur.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading
import time

_GRACE_S = 5.0
_PR_SET_CHILD_SUBREAPER = 36


def keep(command: list[str]) -> int:
    """The server's exit code, as a shell would give it."""
    # Orphans come to this process, so it can wait for a server that a wrapper script started.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    except OSError as error:
        print(error, file=sys.stderr)
        return 126
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    ending = threading.Event()

    def end_with_the_daemon() -> None:
        os.read(0, 1)
        ending.set()
        os.killpg(0, signal.SIGTERM)
        time.sleep(_GRACE_S)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=end_with_the_daemon, daemon=True).start()
    while (ended := os.wait())[0] != server.pid:
        pass
    # After a crash the daemon has to hear of it at once, and clears up what is left.
    with contextlib.suppress(ChildProcessError):
        while ending.is_set():
            os.wait()
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    os._exit(keep(sys.argv[1:]))
