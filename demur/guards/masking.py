"""Text without what changes by itself: ids, timestamps, durations and colours."""

import re

from demur.display import uncoloured

# Only the ends of a long text are masked. The middle counts as it is, which errs towards "new".
_EDGE_CHARS = 1000

_DIGIT = re.compile(r"\d")
_TIMESTAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d+)?"
_UNIT = r"(?:[mnµu]?s|secs?|seconds?|milliseconds?)\b"
_VOLATILE = re.compile(
    rf"""(?x)\b(?:
        (?=\d) (?: {_TIMESTAMP} | {_CLOCK} | (?:\d+m[ ]?)?\d+(?:\.\d+)?[ ]?{_UNIT}
                 | 0x[0-9a-f]{{6,16}} | 1[6-9]\d{{8}}(?:\d{{3}}|\.\d+)?\b )
      | [0-9a-fA-F]{{8}}(?:-[0-9a-fA-F]{{4}}){{3}}-[0-9a-fA-F]{{12}}
      | (?=[a-f]{{0,63}}\d)(?=\d{{0,63}}[a-f])[0-9a-f]{{12,64}}\b
      | [a-z]{{2,8}}[_-](?=[A-Za-z]{{0,40}}\d)[0-9A-Za-z]{{10,48}}\b
      | tmp[a-z0-9_]{{8}}\b
    )"""
)
# What follows one of these labels names the attempt, not its outcome.
_LABELLED = re.compile(
    r"""(?ix)\b(
        (?:request|req|trace|span|correlation|chunk|ray|call|event)[ _-]?id | pid | nonce
      | timestamp | ts | elapsed\w* | duration\w* | latency\w* | took\w* | retry[ _-]after
      | attempt | retry
    ) (["']?[ ]?[:=\#]?[ ]?["']?) [a-z_-]{0,40}\d[\w.:-]*"""
)
_ANY_ID = re.compile(r"""(?i)((?:\b|_)id["']?[ ]?[:=#]?[ ]?["']?|#)[a-z_-]{0,40}\d[\w.:-]*""")


def steady(text: str) -> str:
    """The text as it would be if the same thing happened again."""
    if len(text) <= 2 * _EDGE_CHARS:
        return _mask(text)
    # Cut at lines, so that a longer duration near one end does not shift the middle.
    head = text.rfind("\n", 0, _EDGE_CHARS) + 1 or _EDGE_CHARS
    tail = text.find("\n", -_EDGE_CHARS) + 1 or len(text) - _EDGE_CHARS
    return _mask(text[:head]) + text[head:tail] + _mask(text[tail:])


def receipt(text: str) -> str:
    """The steady answer to an action, less the number that it gave to whatever it made."""
    return _ANY_ID.sub(r"\1#", text) if len(text) <= _EDGE_CHARS else text


def _mask(text: str) -> str:
    return "\n".join(
        _LABELLED.sub(r"\1\2#", _VOLATILE.sub("#", line))
        if _DIGIT.search(line) or "tmp" in line  # most lines are spared the slow patterns
        else line
        for line in uncoloured(text).split("\n")
    )
