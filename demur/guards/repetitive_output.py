"""`repetitive_output`: a reply, or its reasoning, has become a loop of text."""

from demur.guards.verdict import Verdict

_EVERY_CHARS = 256
_WINDOW_CHARS = 32_768
_PROBE_CHARS = 64


class TextWatcher:
    """Watches one stream of text or reasoning."""

    def __init__(self) -> None:
        self._text = ""
        self._pending = ""
        self._verdict: Verdict | None = None

    def feed(self, text: str) -> Verdict | None:
        self._pending += text
        at = 0
        while self._verdict is None and len(self._pending) - at >= _EVERY_CHARS:
            self._text = self._text[-_WINDOW_CHARS:] + self._pending[at : at + _EVERY_CHARS]
            at += _EVERY_CHARS
            self._verdict = self._check()
        self._pending = "" if self._verdict else self._pending[at:]
        return self._verdict

    def _check(self) -> Verdict | None:
        text = self._text
        before = text.rfind(text[-_PROBE_CHARS:], 0, len(text) - 1)
        period = len(text) - _PROBE_CHARS - before
        span = max(4 * period, 2000)
        if before < 0 or span > len(text) or text[-span:-period] != text[period - span :]:
            return None
        return Verdict("stop", "repetitive_output", "The reply became a loop of the same text.")
