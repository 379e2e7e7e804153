"""What a tool's output says about how the call went."""

import re
from typing import Literal

from demur.chat import Action
from demur.classifier.action import parts_of

Failure = Literal["permanent", "transient", "unknown"]

_EDGE_CHARS = 600
_SHORT_CHARS = 400

_EXIT_CODE = re.compile(
    r"""(?:<returncode>|"(?:returncode|exit_?[cC]ode)":\ ?|[Ee]xit[ _](?:[Cc]ode|status):?\ ?
        |exited\ with\ (?:code|status)\ )(-?\d{1,3})\b""",
    re.VERBOSE,
)
_WRAPPING = re.compile(
    r"</?(?:output|tool_use_error)>|<returncode>[^<]*</returncode>"
    r"|^(?:Exit code:? \d+|(?:Chunk ID|Wall time|Original token count):.*|Output:"
    r"|Process exited with code \d+)$",
    re.MULTILINE,
)
_OPENS_WITH_ERROR = re.compile(
    r"""(?ix)\W{0,4}(?:
        (?:error|fatal|failed|failure|exception|panic|denied|forbidden|unauthorized)\b(?!\.\w)
      | [\w.]{1,60}(?:error|exception):
      | (?:tool|command|request|call|execution)\ (?:\S+\ )?(?:failed|error|timed\ out)
      | (?:cannot|can't|could\ not|couldn't|unable\ to|invalid|unknown\ tool|no\ such)\b
      | (?:HTTP\S*\ )?[45]\d\d:?\ (?:bad|unauth|forb|not\ |too\ many|internal|service|gateway)
      | npm\ err | curl:\ \(\d+\)
    )"""
)
_FLAGGED = re.compile(
    r"""(?ix) ["'](?:ok|success)["']:\ ?false | ["']is_?error["']:\ ?true
      | ["']status["']:\ ?["'](?:error|failed)
      | ["']errors?["']:\ ?(?!\ |null|none|false|0|""|''|\[\]|\{\})"""
)
_ENDS_IN_ERROR = re.compile(r"[\w.]{0,80}(?:Error|Exception)(?::|$)|(?:fatal|error|ERROR): ")
_TRANSIENT = re.compile(
    r"(?i)timed? ?out|deadline exceeded|rate.?limit|too many requests|temporar|try again"
    r"|unavailable|overloaded|\bbusy\b|is locked|connection (?:refused|reset|closed|aborted)"
    r"|\bE(?:CONN\w+|AGAIN|AI_AGAIN|TIMEDOUT)\b|bad gateway|(?<!line )\b(?:429|50[234])\b"
)
_PERMANENT = re.compile(
    r"(?i)not found|no such|does(?: not|n't) exist|denied|forbidden|unauthori[sz]ed|invalid"
    r"|not (?:permitted|allowed|supported)|unknown (?:tool|command|option|column)|unrecognized"
    r"|syntax ?error|no module named|is required|already exists|(?<!line )\b40[0134]\b"
)
# With no exit code to go by, a short answer in these words is a failure.
_COMPLAINT = re.compile(
    r"(?i)command not found|no such file or directory|permission denied|syntax error"
    r"|connection (?:refused|reset)|timed out|rate limit(?:ed| exceeded)|too many requests"
    r"|service unavailable|does(?: not|n't) exist|\bnot found\b|^[\w./-]+: (?:missing|invalid) "
)
_CUT_OFF = re.compile(
    r"(?i)timed? ?out|deadline exceeded|connection (?:reset|closed|aborted|lost)|broken pipe"
    r"|ECONNRESET|ETIMEDOUT|hung up|socket hang up|\b50[24]\b"
)
_UNDER_WAY = re.compile(
    r"(?i)\b(?:running|pending|queued|in[ _-]progress|processing|waiting|building|starting"
    r"|provisioning|deploying|creating|not (?:yet )?(?:ready|finished|done)|no new output|eta"
    r"|remaining)\b"
)
_OVER = re.compile(r"(?i)\b(?:done|completed?|finished|succeeded|exited|delivered)\b(?!\W+false)")
_COUNTED = re.compile(r"(\d{1,6}) (?:failed|failing|failures?|errors?|problems?)\b")
_UNITTEST = re.compile(r"\b(?:failures|errors)=(\d{1,6})")
_PASSED = re.compile(r"(\d{1,6}) (?:passed|passing)\b")
# For these, exit code 1 means "no".
_ANSWERING = frozenset(
    ["grep", "egrep", "fgrep", "rg", "ag", "git grep", "diff", "git diff", "cmp", "test", "["]
) | {"which", "command", "pgrep", "lsof"}


def body(output: str) -> str:
    """The two ends of an output, without the harness's wrapping."""
    return _WRAPPING.sub("", _ends(output)).strip()


def infer(output: str, action: Action) -> Failure | None:
    """How the call failed, or None if nothing shows that it did."""
    text = body(output)
    code = _EXIT_CODE.search(output[:200]) or _EXIT_CODE.search(output[-120:])
    if code:
        answers = any(part.verb in _ANSWERING for part in parts_of(action))
        if code[1] in ("0", "-1") or (code[1] == "1" and answers and not _reads_as_error(text)):
            return None
    elif not _reads_as_error(text):
        return None
    reason = cause(text) or text[-_SHORT_CHARS:]
    if action.kind == "test" and failure_count(text):
        return "unknown"
    if _TRANSIENT.search(reason):
        return "transient"
    return "permanent" if _PERMANENT.search(reason) else "unknown"


def cause(text: str) -> str:
    """The exception that a traceback ends in, if it does."""
    last = text.rpartition("\n")[2]
    return last if _ENDS_IN_ERROR.match(last) else ""


def was_cut_off(output: str) -> bool:
    """Whether a failed call may have taken effect all the same."""
    return bool(_CUT_OFF.search(_ends(output)))


def is_under_way(output: str, *, polled: bool = False) -> bool:
    """Whether this reports on something unfinished. What is polled is, until it says otherwise."""
    if polled and (len(output) > _SHORT_CHARS or not _OVER.search(output)):
        return True
    return len(output) <= 2 * _EDGE_CHARS and bool(_UNDER_WAY.search(output))


def failure_count(output: str) -> int | None:
    """How many tests or checks failed, by the runner's own summary."""
    for line in reversed(output[-_EDGE_CHARS:].splitlines()):
        if counts := _COUNTED.findall(line) or _UNITTEST.findall(line):
            return sum(map(int, counts))
        if _PASSED.search(line):
            return 0
    return None


def pass_count(output: str) -> int:
    return max(map(int, _PASSED.findall(output[-_EDGE_CHARS:])), default=0)


def _reads_as_error(text: str) -> bool:
    if _OPENS_WITH_ERROR.match(text) or cause(text):
        return True
    if text.startswith("{"):
        return bool(_FLAGGED.search(text[:_SHORT_CHARS]))
    return len(text) <= _SHORT_CHARS and text.count("\n") < 3 and bool(_COMPLAINT.search(text))


def _ends(text: str) -> str:
    if len(text) <= 2 * _EDGE_CHARS:
        return text
    return f"{text[:_EDGE_CHARS]}\n{text[-_EDGE_CHARS:]}"
