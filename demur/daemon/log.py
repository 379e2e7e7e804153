"""For what is true of every request of a client, and so worth saying only once."""

import functools
import logging

from demur.display import preview


@functools.lru_cache(maxsize=256)
def log_once(message: str) -> None:
    logging.getLogger("demur").warning("%s", preview(message, 600))
