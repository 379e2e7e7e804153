"""A single command, and how its arguments divide into options and operands."""

from collections.abc import Container, Sequence

from msgspec import Struct

from demur.chat import Action


class Redirect(Struct, frozen=True):
    path: str
    append: bool = False
    stdout: bool = True


class Command(Struct):
    """Words are unquoted. An expansion whose value is not known stays as written, `$` and all."""

    words: Sequence[str]
    stdin: str | None = None  # a here-document or here-string
    source: "Command | None" = None  # what is piped in
    input_file: str | None = None
    outputs: tuple[Redirect, ...] = ()
    variables: tuple[str, ...] = ()  # names that it sets
    scope: tuple[int, ...] = ()  # the subshells that it is in, outermost first

    def running(self, words: Sequence[str]) -> "Command":
        """The command that this one starts, which inherits its input."""
        return Command(words, self.stdin, self.source, self.input_file)

    def text_in(self) -> str | None:
        """Standard input, if the line itself spells it out."""
        command: Command | None = self
        while command is not None:
            if command.stdin is not None:
                return command.stdin
            command = command.source
            if command is not None and not command._copies_input():
                return command._printed()
        return None

    def text_out(self) -> str | None:
        return self.text_in() if self._copies_input() else self._printed()

    def _copies_input(self) -> bool:
        return list(self.words) in (["cat"], ["cat", "-"])

    def _printed(self) -> str | None:
        match self.words:
            case ["echo", "-n", *rest]:
                return " ".join(rest)
            case ["echo", "-e", *rest]:
                return _unescape(" ".join(rest)) + "\n"
            case ["echo", *rest]:
                return " ".join(rest) + "\n"
            case ["printf", text]:
                return _unescape(text)
            case ["printf", "%s\\n" | "%s" as form, *rest]:
                return "".join(word + _unescape(form[2:]) for word in rest)
        return None


class Script(Struct, frozen=True):
    """Shell source inside a command, as in `bash -c`."""

    text: str


# What reading a command yields: a verdict, or something further to read.
Step = Action | Command | Script


class Arguments(Struct):
    operands: list[str]
    positions: list[int]  # of each operand among the words
    options: dict[str, list[str]]  # each option, with the values that it was given

    def has(self, *names: str) -> bool:
        return not self.options.keys().isdisjoint(names)

    def values(self, *names: str) -> list[str]:
        return [value for name in names for value in self.options.get(name, ())]


def split(words: Sequence[str], valued: Container[str] = (), *, leading: bool = False) -> Arguments:
    """Read the words after the program's name as getopt would.

    `valued` options take a value. With `leading`, options end at the first operand.
    """
    found = Arguments([], [], {})
    at, ended = 1, False
    while at < len(words):
        word = words[at]
        at += 1
        if ended or len(word) < 2 or word[0] != "-":
            found.operands.append(word)
            found.positions.append(at - 1)
            ended |= leading
            continue
        ended = word == "--"
        name, equals, value = word.partition("=")
        if word[1] != "-" and name not in valued and not word[1:].isdigit():
            # Both readings are kept, since `-delete` is one option and `-rf` is two.
            found.options.setdefault(name, [value] if equals else [])
            for index, letter in enumerate(word[1:16], 2):
                name, equals, value = "-" + letter, "", word[index:]
                if name in valued:
                    equals = "=" if value else ""
                    break
                found.options.setdefault(name, [])
        values = found.options.setdefault(name, [])
        if equals:
            values.append(value)
        elif name in valued and at < len(words):
            values.append(words[at])
            at += 1
    return found


def is_literal(word: str) -> bool:
    return "$" not in word and "`" not in word


def _unescape(text: str) -> str:
    return text.replace("\\n", "\n").replace("\\t", "\t")
