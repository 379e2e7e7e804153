"""Take here-documents out of a line before it is parsed.

tree-sitter-bash rejects `<<EOF 2>&1 | tail` and `2>&1 <<< x`, and silently takes the `rm` of
`cat <<EOF; rm x` for an argument. So each here-document becomes an ordinary input redirection
from a marker, which it reads well. This also keeps a large file's text away from the parser.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

DOCUMENT = "\ue000"  # private-use characters, which no real line holds
STRING = "\ue001"

_MAX_TOKENS = 3000
_IN_CODE = re.compile(
    r"""\\.|\$'(?:[^'\\]|\\.)*+'|'[^']*+'|\$?\(\([^()\n]*+\)\)|(?<![^\s;&|(])\#[^\n]*+|<<<"""
    r"""|<<(?P<tabs>-?)[ \t]*+(?P<end>(?:'[^'\n]*+'|"[^"\n]*+"|[^\s;&|<>()'"`])++)|["()\n]""",
    re.DOTALL,
)
_IN_QUOTES = re.compile(r'\\.|\$\(|"', re.DOTALL)
_IN_DOCUMENT = re.compile(r"\\[$`\\]|`((?:[^`\\]++|\\.)*+)`|\$\(", re.DOTALL)
_PARENTHESES = re.compile(r"""\\.|'[^']*+'|"[^"]*+"|[()]""", re.DOTALL)


class UnreadableError(Exception):
    """The line cannot be judged. The message completes "the line ..."."""


class Document(NamedTuple):
    text: str
    expands: bool


def lift(line: str, limit: int) -> tuple[str, list[Document]]:
    """The line without its here-documents, at most `limit` characters long, and those."""
    kept: list[str] = []
    documents: list[Document] = []
    pending: list[re.Match[str]] = []
    nesting: list[str] = []
    at = 0
    for _ in range(_MAX_TOKENS):
        quoted = nesting[-1:] == ['"']
        token = (_IN_QUOTES if quoted else _IN_CODE).search(line, at, at + limit)
        if token is None:
            if len(line) - at > limit:
                break
            documents += [Document("", expands=False)] * len(pending)
            return "".join(kept) + line[at:], documents
        text = token[0]
        kept.append(line[at : token.start()])
        limit -= token.end() - at
        at = token.end()
        if text == "\\\n":
            text = ""
        elif text == "<<<":
            text = "<" + STRING
            while line[at : at + 1] == " ":
                at += 1
        elif text.startswith("<<"):
            text = f"<{DOCUMENT}{len(documents) + len(pending)} "
            pending.append(token)
        elif text == "\n":
            for opener in pending:
                document, at = _body(line, at, opener)
                documents.append(document)
            pending.clear()
            if not quoted and line.startswith("\\", at):
                text = "\n ''"  # or the grammar joins `\rm` to the line above
        elif text in ("(", "$(") or (text == '"' and not quoted):
            nesting.append(text)
        elif text in (")", '"') and nesting:
            nesting.pop()
        kept.append(text)
    raise UnreadableError("is too long to check")


def substitutions(text: str) -> Iterator[str]:
    """The commands that the shell runs while it expands a here-document."""
    if "`" not in text and "$(" not in text:
        return
    at = 0
    for _ in range(_MAX_TOKENS):
        if not (token := _IN_DOCUMENT.search(text, at)):
            return
        at = token.end()
        if token[1]:
            yield token[1]
        elif token[0] == "$(":
            end = _closing(text, at)
            if text[at : at + 1] != "(":  # arithmetic, which may hold substitutions of its own
                yield text[at:end]
                at = end
    raise UnreadableError("is too long to check")


def _closing(text: str, start: int) -> int:
    depth = 1
    for token in _PARENTHESES.finditer(text, start, start + 4096):
        depth += (token[0] == "(") - (token[0] == ")")
        if not depth:
            return token.start()
    raise UnreadableError("has a `$(` that is never closed")


def _body(line: str, start: int, opener: re.Match[str]) -> tuple[Document, int]:
    end = re.sub(r"""['"\\]""", "", opener["end"])
    expands = end == opener["end"]
    at = start
    for _ in range(_MAX_TOKENS):
        if (found := line.find(end, at)) < 0 or not end:
            # Bash reads to the end of the input. A number is more likely a shift, as in `1<<2`.
            if not end[:1].isalpha() and not end.startswith("_"):
                raise UnreadableError("has a here-document that is never closed")
            return Document(line[start:], expands), len(line)
        at = found + len(end)
        if line[at : at + 1] not in ("", "\n", ")") and line[at : at + 2] != "\r\n":
            continue
        while opener["tabs"] and line[found - 1] == "\t":
            found -= 1
        if line[found - 1] == "\n":
            lead = line[max(opener.start() - 200, 0) : opener.start()]
            if line[at : at + 1] == ")" and "$(" not in lead:
                continue
            text = line[start:found]
            if opener["tabs"] and "\t" in text:
                text = re.sub(r"\n\t+", "\n", text.lstrip("\t"))
            return Document(text, expands), at + line.startswith("\n", at)
    raise UnreadableError("is too long to check")
