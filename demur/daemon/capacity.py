"""The most that the daemon takes on. Each is far above real use; past it, it refuses at once."""

import re

import numpy as np

from demur.chat import Request
from demur.errors import TooLargeError

BODY_BYTES = 32 * 2**20
NESTING = 100
MESSAGES = 50_000
TOOLS = 2000
OPEN_REQUESTS = 2000  # in the queue, on the engine or waiting for a person
OPEN_QUESTIONS = 500

_ESCAPES = re.compile(rb'\\[\\"]')
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[{]}"'))


def check_nesting(json: bytes) -> None:
    """Before it is parsed: all that later walks the value does so by recursion."""
    unescaped = _ESCAPES.sub(b"", json)
    outside_strings = b"".join(unescaped.translate(_STEPS, _NOT_STRUCTURE).split(b'"')[::2])
    if np.frombuffer(outside_strings, np.int8).cumsum(dtype=np.int32).max(initial=0) > NESTING:
        raise TooLargeError(f"The body is nested more than {NESTING} levels deep. Flatten it.")


def check_size(request: Request) -> None:
    if len(request.messages) > MESSAGES:
        raise TooLargeError(f"The request has over {MESSAGES:,} messages. Compact its history.")
    if len(request.options.tools) > TOOLS:
        raise TooLargeError(f"The request has over {TOOLS:,} tools. Offer the model fewer.")
