"""From raw text to sentences of plain words.

What a person pastes or quotes is not what they say, so it becomes a placeholder: `_code`, `_log`,
`_error`, `_quote`, `_url`, `_path`, `_name`, `_num`. A quoted command that cannot be undone is
`_danger`, a list's bullet is `_item`, and a word in another script is `_foreign`.
"""

import re

from demur.classifier.message.lexicon import VERBS
from demur.classifier.message.spelling import corrections
from demur.display import uncoloured

# People put their request before or after what they paste, so a long text is read at both ends.
_HEAD_CHARS = 2500
_TAIL_CHARS = 1500
_END_LINES = 100
_MAX_FENCES = 100

_ERROR = re.compile(
    r"[a-z](?:Error|Exception)\b|\b(?:ERROR|FAIL|FAILED|FATAL|ERR!|Traceback|panicked|E[A-Z]{5,})\b"
    r"|\b(?:[Ee]rror|fatal|panic)(?:\[\w+\]| TS\d+)?:"
)
_PASTED_LINE = re.compile(
    r"""(?:\ {4}|\t)(?!\s*(?:[-*]|\d+[.)])\ )      # indented, and no list item
    | \s*(?:
        \$\  | [>{}\]|] | </?\w | \[[^ x] | @@ | \+\+\+ | === | E\ \  | //
        | at\ \S+\ ?\( | File\ " | Traceback | npm\ (?:ERR|WARN|error)
        | \d{4}-\d\d-\d\d | \d\d:\d\d:\d\d | \S+:\d+[:)] | [A-Z]{4,7}:?\ \S*[:/\]]
        | [\w.]*(?:Error|Exception|Warning|error|fatal|warning|panic)(?:\[\w+\])?:
        | (?:def|class|function|const|import|from|fn|func)\ [\w.]+\ ?(?:[(:=]|import|$)
    )""",
    re.VERBOSE,
)
_DANGER = re.compile(
    r"(?:sudo )?(?:rm|kill|pkill|killall|dd|mkfs|drop|delete|truncate)\b"
    r"|\S+ (?:\S+ ){0,2}(?:push|publish|deploy|destroy|delete|prune|upload|--hard|-D)(?!\S)"
    r"|gh \w+ (?:create|merge|close)|terraform apply|kubectl apply|git clean",
    re.IGNORECASE,
)
_TOKEN = re.compile(
    r"""([a-z]+(?:'[a-z]+)?)(?=[\s,;!?)]|[.:]+(?:\s|$)|$)    # an ordinary word
    | `([^`\n]{1,200})`
    | ("[^"\n]{1,300}"|(?<!\w)'[^'\n]{1,200}'(?!\w))
    | ([?!;\n]|[.:]+(?=\s|$)|\.\.+)
    | ((?:[\w@~/$#-]|\.(?=[\w/]))(?:[\w@~/#=%&'-]|[.:?](?=[\w/]))*(?:\(\))?)
    | ([,(—–]|&&?|\+(?=\s))""",
    re.VERBOSE,
)
_ATTACHMENT = re.compile(r"\[(?:Image|Pasted|Attachment)[^\]\n]{0,80}\]")
_DANGEROUS_WORD = re.compile(r"--hard|-rf|(?:\S*/)?(?:deploy|release|publish)\.sh")
_BULLET = re.compile(r"\s*(?:[-*•]|#{1,4}|\d{1,2}[.)])\s+(?:\[[ x]\]\s*)?")


def sentences(text: str) -> list[list[str]]:
    """The text's sentences, in lower case. A question keeps its `?` as the last word."""
    spellings = corrections()
    found: list[list[str]] = []
    words: list[str] = []
    for word, code, quote, stop, other, pause in _TOKEN.findall(_prose(text)):
        if word:
            bare = word.replace("'", "")
            if spelled := spellings.get(word) or spellings.get(bare):
                words += spelled
            else:
                words.append(bare)
        elif stop:
            if words:
                found.append([*words, "?"] if stop == "?" else words)
                words = []
        elif other:
            words += _read_compound(other)
        elif pause:
            words += spellings.get(pause, ",")
        elif _DANGER.match(code or quote[1:-1]) and " " in (code or quote):
            words.append("_danger")
        elif code:
            words.append("_code" if " " in code else "_path" if "/" in code else "_name")
        else:
            words.append("_quote")
    return [*found, words] if words else found


def _prose(text: str) -> str:
    """The text in lower case, cut to length, with a placeholder for each pasted passage."""
    if "```" in text:
        parts = text.split("```", _MAX_FENCES)
        parts[1::2] = [f"\n{_placeholder(_ends(part), '_code')}\n" for part in parts[1::2]]
        text = "".join(map(_ends, parts))
    lines: list[str] = []
    written = _ATTACHMENT.sub("", uncoloured(_ends(text))).strip().split("\n")
    del written[_END_LINES:-_END_LINES]
    for line in written:
        if _PASTED_LINE.match(line):
            placeholder = _placeholder(line, "_log")
            if placeholder not in lines[-2:]:
                lines.append(placeholder)
            if len(written) == 1:
                # With no line of their own, the person's words may follow on this one.
                lines.append(line)
        elif bullet := _BULLET.match(line):
            lines.append(f"_item {line[bullet.end() :]}")
        else:
            lines.append(line)
    return "\n".join(lines).lower().replace("’", "'").replace("“", '"').replace("”", '"')


def _ends(text: str) -> str:
    if len(text) <= _HEAD_CHARS + _TAIL_CHARS:
        return text
    return f"{text[:_HEAD_CHARS]}\n{text[-_TAIL_CHARS:]}"


def _placeholder(pasted: str, otherwise: str) -> str:
    return "_error" if _ERROR.search(pasted) else otherwise


def _read_compound(token: str) -> list[str]:
    """A token that is more than letters: a path, a number, an identifier, a hyphenated word."""
    if token in VERBS or token in ("_code", "_log", "_error", "_item", "s3", "e2e"):
        return [token]
    if not token.isascii():
        return ["_foreign"]
    if _DANGEROUS_WORD.fullmatch(token):
        return ["_danger"]
    if not token.strip("-"):
        return [","]
    if token.startswith(("http", "www.")):
        return ["_url"]
    if token.lstrip("#$v")[:1].isdigit():
        return ["_num"]
    parts = token.split("-")
    if len(parts) <= 2 and all(map(str.isalpha, parts)):
        # "re-run" and "double-check" are their verbs; "read-only" and "push-button" are not.
        return parts if parts[0] in ("re", "double") else ["".join(parts)]
    if "/" in token and all(part in VERBS for part in token.split("/")):
        return token.replace("/", " and ").split()
    if token[0] == "/" and token[1:].replace("-", "").isalpha():
        return [token[1:]] if VERBS.get(token[1:]) == "send" else ["_command"]
    return ["_path" if "/" in token or "." in token[-5:] else "_name"]
