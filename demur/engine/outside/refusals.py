"""A server's error, as one of demur's."""

import re

import msgspec

from demur.display import preview
from demur.errors import BadRequestError, ContextOverflowError, DemurError, EngineError

_OVERFLOW = re.compile(r"(?i)context[ _](length|size|window)|prompt is too long")
_CHECK_KEY = "Check the model's api_key in the config."
_CHECK_URL = "Check the model's url in the config, which ends in /v1 for most servers"
_CURES = {401: _CHECK_KEY, 403: _CHECK_KEY, 404: f"{_CHECK_URL}, and its upstream_name."}


class RefusedError(Exception):
    """What a server said in place of a reply. It is not fit to show: it may repeat the key."""

    def __init__(self, status: int, body: bytes) -> None:
        self._status, self._body = status, body

    def explained(self, api_key: str | None) -> DemurError:
        status, text = self._status, self._body.decode(errors="replace")
        said = _message(text)
        said = preview(said.replace(api_key, "***") if api_key else said, 400)
        if _OVERFLOW.search(text):
            return ContextOverflowError(
                "prompt is too long for this model's maximum context length. Shorten it. "
                f"The server said: {said}"
            )
        cure = f"{_CHECK_URL}." if status < 400 else _CURES.get(status, "")
        kind = BadRequestError if status in (400, 404, 413, 422) else EngineError
        return kind(f"The model's server answered {status} ({said or 'no reason'}). {cure}".strip())


def _message(text: str) -> str:
    try:
        value = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text
    match value:
        case {"error": {"message": str(said)}} | {"error": str(said)} | {"message": str(said)}:
            return said
    return text
