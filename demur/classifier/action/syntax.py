"""A shell line to the single commands in it, in the order that they would start.

Every branch is taken and every loop runs once: what matters is what the line could do.
"""

import re
import threading
from collections.abc import Iterable, Sequence
from itertools import islice

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from demur.classifier.action.command import Command, Redirect, is_literal
from demur.classifier.action.edits import unescape
from demur.classifier.action.heredocs import (
    DOCUMENT,
    STRING,
    Document,
    UnreadableError,
    lift,
    substitutions,
)

MKTEMP = "/tmp/tmp.XXXXXXXXXX"  # stands for whatever `mktemp` prints

_MAX_LENGTH = 32_768  # here-documents aside
_MAX_DEPTH = 60
_MAX_COMMANDS = 400
_MAX_WORDS = 2000
_MAX_MARKS = 1000
_MAX_VALUE = 1024
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\([$`"\\])')
_HIDDEN = re.compile(r"`|\$\(")  # the grammar overlooks a substitution inside `${a:-...}`
_QUOTED = re.compile(r"""\\['"\\]|'[^']*+'|"((?:[^"\\]++|\\.)*+)["]""", re.DOTALL)
_BRACES = re.compile(r"(?<!\$)\{([^{}\s,]*+,[^{}\s]*+)\}")
_SUBSHELLS = frozenset({"subshell", "command_substitution", "process_substitution"})
_REDIRECTS = frozenset({"file_redirect", "heredoc_redirect", "herestring_redirect"})
_LANGUAGE = Language(tree_sitter_bash.language())
_local = threading.local()  # a parser holds state while it works


def parse(line: str) -> list[Command]:
    """Raises `UnreadableError`."""
    reader = _Reader()
    reader.script(line, 0)
    return reader.commands


class _Reader:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.documents: list[Document] = []
        self.values: dict[str, str | None] = {}
        self.scope: tuple[int, ...] = ()
        self.subshells = 0

    def script(self, line: str, depth: int) -> None:
        if "\0" in line or DOCUMENT in line or STRING in line:
            raise UnreadableError("holds binary data")
        outer, self.documents = self.documents, []
        if "<<" in line or "\\" in line:
            line, self.documents = lift(line, _MAX_LENGTH)
        if len(line) > _MAX_LENGTH or _is_tangled(line):
            raise UnreadableError("is too long to check")
        if not hasattr(_local, "parser"):
            _local.parser = Parser(_LANGUAGE)
        root = _local.parser.parse(line.encode(errors="replace") + b"\n").root_node
        if root.has_error:
            raise UnreadableError("is not valid shell")
        self.statement(root, depth)
        self.documents = outer

    def statement(self, node: Node, depth: int) -> Command | None:
        """Read a node. Returns its last command, which a redirection or a pipe attaches to."""
        if depth > _MAX_DEPTH or len(self.commands) > _MAX_COMMANDS:
            raise UnreadableError("has too many parts to check")
        kind = node.type
        if kind == "command":
            return self.command(node, depth)
        if kind == "redirected_statement":
            return self.redirected(node, depth)
        if kind == "pipeline":
            return self.pipeline(node, depth)
        if kind == "list":
            return self.sequence(node, depth)
        if kind == "variable_assignment":
            return self.add(Command((), variables=(self.assign(node, depth),)))
        if kind == "function_definition":
            self.function(node, depth)
            return None
        if kind == "for_statement" and (variable := node.child_by_field_name("variable")):
            self.values[_text(variable)] = None
        if kind in ("word", "regex") and _HIDDEN.search(_ESCAPE.sub("", _text(node))):
            raise UnreadableError("cannot be parsed with certainty")
        if kind == "file_redirect":  # as in `$(< file)`
            return self.add(self.redirect(node, Command(()), depth))
        outer, last = self.scope, None
        if kind in _SUBSHELLS:
            self.subshells += 1
            self.scope += (self.subshells,)
        for child in node.named_children:
            last = self.statement(child, depth + 1) or last
        self.scope = outer
        return last

    def sequence(self, node: Node, depth: int) -> Command | None:
        # `a && b && c` nests to the left, and a long chain is not a deep one.
        rest: list[Node] = []
        while node.type == "list":
            node, *right = node.named_children
            rest += reversed(right)
        last = self.statement(node, depth + 1)
        for child in reversed(rest):
            last = self.statement(child, depth + 1) or last
        return last

    def pipeline(self, node: Node, depth: int) -> Command | None:
        last = None
        for child in node.named_children:
            start = len(self.commands)
            tail = self.statement(child, depth + 1)
            if last is not None:
                for command in self.commands[start:]:
                    command.source = command.source or last
            last = tail or last
        return last

    def redirected(self, node: Node, depth: int) -> Command:
        body = node.child_by_field_name("body")
        command = (body and self.statement(body, depth + 1)) or self.add(Command(()))
        for child in node.named_children:
            if child.type in _REDIRECTS:
                self.redirect(child, command, depth)
        return command

    def command(self, node: Node, depth: int) -> Command:
        command = Command(())
        arguments, redirects = [], []
        for child in node.named_children:
            kind = child.type
            if kind == "variable_assignment":
                command.variables += (self.assign(child, depth, lasting=False),)
            elif kind in _REDIRECTS:
                redirects.append(child)
            elif kind == "subshell":  # `time (make)`
                self.statement(child, depth + 1)
            elif kind != "comment":
                arguments.append(child)
        command.words = words = self.words(arguments, depth)
        for child in redirects:
            self.redirect(child, command, depth)
        if words and words[0] in ("read", "mapfile", "readarray"):
            self.values.update(dict.fromkeys(words[1:]))
        return self.add(command)

    def words(self, nodes: Sequence[Node], depth: int) -> list[str]:
        if len(nodes) > _MAX_WORDS:
            raise UnreadableError("has too many parts to check")
        words: list[str] = []
        end = -1
        for node in nodes:
            word = self.word(node, depth)
            if node.start_byte == end:  # the grammar splits `"a"\b` in two
                word = words.pop() + word
            if node.type == "concatenation":
                words += _expand_braces(word)
            else:
                words.append(word)
            end = node.end_byte
        return words

    def function(self, node: Node, depth: int) -> None:
        name, *rest = node.named_children
        start = len(self.commands)
        for child in rest:
            self.statement(child, depth + 1)
        if any(_text(name) in command.words[:1] for command in self.commands[start:]):
            raise UnreadableError("defines a function that calls itself")

    def redirect(self, node: Node, command: Command, depth: int) -> Command:
        if node.type != "file_redirect":
            raise UnreadableError("has a here-document that cannot be followed")
        if len(command.outputs) > _MAX_DEPTH:
            raise UnreadableError("has too many parts to check")
        descriptor, operator, operands = "", "", []
        for child in node.children:
            if child.type == "file_descriptor":
                descriptor = _text(child)
            elif child.is_named:
                operands.append(child)
            else:
                operator = child.type
        if not (words := self.words(operands, depth)):
            return command
        # The grammar gives a redirection every word that follows it.
        target, command.words = words[0], [*command.words, *words[1:]]
        if target.startswith(DOCUMENT) and target[1:].isdigit():
            command.stdin = self.document(int(target[1:]), depth)
        elif target.startswith(STRING):
            command.stdin = target[1:] + "\n"
        elif ">" not in operator:
            command.input_file = target
        elif not (operator == ">&" and (target.isdigit() or target == "-")):
            command.outputs += (Redirect(target, ">>" in operator, descriptor in ("", "1")),)
        return command

    def document(self, index: int, depth: int) -> str:
        text, expands = self.documents[index]
        if not expands:
            return text
        for inner in substitutions(text):
            self.script(inner, depth + _MAX_DEPTH // 4)
        if "\\" in text:  # a NUL stands in for an escaped backslash, since the line holds none
            text = text.replace("\\\\", "\0").replace("\\$", "$").replace("\\`", "`")
        return text.replace("\0", "\\")

    def assign(self, node: Node, depth: int, *, lasting: bool = True) -> str:
        target, *rest = node.named_children
        self.statement(target, depth + 1)
        name = _text(target)
        value = "".join(self.word(child, depth) for child in rest)
        if lasting:
            # A second value may depend on a branch, so then neither is trusted.
            known = name not in self.values and len(value) < _MAX_VALUE
            self.values[name] = value if known else None
        return name

    def word(self, node: Node, depth: int) -> str:
        kind = node.type
        if kind == "word" or kind == "number":
            text = _text(node)
            if "\n" in text or ("`" in text and "`" in _ESCAPE.sub("", text)):
                raise UnreadableError("cannot be parsed with certainty")
            return _ESCAPE.sub(r"\1", text) if "\\" in text else text
        if kind == "command_name" or kind == "concatenation":
            return "".join([self.word(child, depth) for child in node.children])
        if kind == "raw_string":
            return _text(node)[1:-1]
        if kind == "string":
            return self.string(node, depth)
        if kind == "ansi_c_string":
            return _ansi_c(_text(node)[2:-1])
        text = _text(node)
        if kind == "simple_expansion" or kind == "expansion":
            value = self.values.get(text.strip("${} "))
            # Unquoted, a value with a space in it is several words, and that is not followed.
            if value and " " not in value:
                return value
        last = self.statement(node, depth + 1)
        if kind == "command_substitution" and last is not None:
            return _substituted(last, text)
        return text

    def string(self, node: Node, depth: int) -> str:
        source, origin = node.text or b"", node.start_byte
        pieces, at = [], 1
        for child in node.named_children:
            if child.type != "string_content":
                pieces.append(_unquote(source[at : child.start_byte - origin]))
                # The grammar gives an expansion the spaces before it.
                text = _text(child)
                pieces.append(text[: len(text) - len(text.lstrip())])
                pieces.append(self.word(child, depth).lstrip())
                at = child.end_byte - origin
        return "".join(pieces) + _unquote(source[at:-1])

    def add(self, command: Command) -> Command:
        command.scope = self.scope
        self.commands.append(command)
        return command


def _is_tangled(line: str) -> bool:
    """The parser takes quadratic time to recover from errors: seconds, for a page of brackets."""
    if len(line) <= _MAX_MARKS:
        return False
    code = _QUOTED.sub(lambda text: text[0] if _HIDDEN.search(text[1] or "") else "", line)
    return sum(map(code.count, "()[]{}<>|&;$`!")) > _MAX_MARKS


def _substituted(last: Command, text: str) -> str:
    match last.words:
        case ["mktemp", *_]:
            return MKTEMP
        case ["pwd"]:
            return "$PWD"
        case ["which", name] | ["command", "-v", name] if is_literal(name):
            return "/usr/bin/" + name
        case ["cat"] if last.stdin is not None:
            return last.stdin.rstrip("\n")
    return text


def _expand_braces(word: str) -> Sequence[str]:
    if len(word) > _MAX_LENGTH and _BRACES.search(word):  # variables have made it that long
        raise UnreadableError("is too long to check")
    words = [word]
    while len(words) < 64 and "," in word and any(map(_BRACES.search, words)):
        choices = (choice for each in words for choice in _choices(each))
        if len(words := list(islice(choices, _MAX_WORDS + 1))) > _MAX_WORDS:
            raise UnreadableError("has too many parts to check")
    return words


def _choices(word: str) -> Iterable[str]:
    if not (found := _BRACES.search(word)):
        return [word]
    return (word[: found.start()] + choice + word[found.end() :] for choice in found[1].split(","))


def _ansi_c(text: str) -> str:
    if re.search(r"\\[0-7xuUc]", text) and not re.search(r"[\s\[]", text):
        return "$" + text  # spelled in character codes, so as good as unknown
    return unescape(text)


def _unquote(source: bytes) -> str:
    text = source.decode(errors="replace")
    return _ESCAPE_IN_QUOTES.sub(r"\1", text) if "\\" in text else text


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
