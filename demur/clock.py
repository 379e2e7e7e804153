"""A clock for waits that go on while the machine sleeps. Nobody can set it."""

import time


def elapsed_s() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)
