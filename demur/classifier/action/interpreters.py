"""Programs that run other code: shells, Python, Node and the rest."""

import re
from collections.abc import Iterator, Sequence

from demur.chat import Edit
from demur.classifier.action import inline_code
from demur.classifier.action.command import Arguments, Command, Script, Step, split
from demur.classifier.action.edits import read_sed
from demur.classifier.action.effects import act, unparsed
from demur.classifier.action.places import Site

_DOWNLOADERS = ("curl", "wget", "http", "xh", "base64")
_ACTIVATES = re.compile(r"(^|/)(activate(\.\w+)?|conda\.sh|nvm\.sh|\.cargo/env)$")
_SETS_UP = re.compile(
    r"\$\([\w./-]+ (init|env|shellenv|hook|activate|shell\.\w+ hook|-s)\b[^;|&]*\)$"
)
_CODE_OPTIONS = {"php": ("-r",), "perl": ("-e", "-E"), "ruby": ("-e",), "Rscript": ("-e",)}
_NODE_CODE_OPTIONS = ("-e", "--eval", "-p", "--print")
_NODE_VALUED = ("--require", "--import", "--loader", "-r", "-I", "-M")


def shell(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    name = command.words[0]
    own, rest = _own_options(command.words, ("-o", "-O", "--rcfile", "--init-file"))
    if own.has("-c", "--command") and rest:
        yield _script(name, rest[0])
    elif own.has("-n"):
        yield act("test", f"{name} -n", rest, "checks a script's syntax")
    elif rest and rest[0] not in ("-", "/dev/stdin") and not own.has("-s"):
        yield _file(name, command, rest)
    elif (text := command.text_in()) is not None:
        yield Script(text)
    elif command.input_file:
        yield _file(name, command, [command.input_file])
    elif command.source:
        yield unparsed(name, f"`{name}` runs whatever is piped into it")
    else:
        yield act("run", name)


def source(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    if arguments.operands and _ACTIVATES.search(arguments.operands[0]):
        yield act("read", "source", arguments.operands, "switches to an environment")
    else:
        yield from shell(site, command, arguments)


def evaluate(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    name, text = command.words[0], " ".join(command.words[1:])
    if name == "trap":
        yield Script("".join(arguments.operands[:-1][:1]))
    elif name == "su":
        yield from [_script(name, text) for text in arguments.values("-c")] or [act("run", name)]
    elif _SETS_UP.match(text) and not text.startswith(("$(curl", "$(wget")):
        yield act("run", name, (), "sets up the shell for a tool")
    else:
        yield _script(name, text)


def python(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    name, words = command.words[0], command.words
    at = 1
    while at < len(words) and words[at].startswith("-") and words[at] != "-":
        if found := re.match(r"-[BEIOPSbdiqsuv]*([cm])(.*)", words[at], re.DOTALL):
            rest = [found[2], *words[at + 1 :]] if found[2] else words[at + 1 :]
            if found[1] == "m":
                yield command.running(rest) if rest else act("run", name)
            else:
                yield from inline_code.python(site, f"{name} -c", "".join(rest[:1]))
            return
        at += 2 if words[at] in ("-W", "-X") else 1
    if words[at:] and words[at] != "-":
        yield _file(name, command, words[at:])
    elif (text := command.text_in()) is not None:
        yield from inline_code.python(site, name, text)
    else:
        yield _from_input(name, command)


def other(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    name = command.words[0]
    code_options = _CODE_OPTIONS.get(name, _NODE_CODE_OPTIONS)
    own, rest = _own_options(command.words, (*code_options, *_NODE_VALUED))
    codes = own.values(*code_options)
    if codes and name in ("perl", "ruby") and own.has("-i"):
        changes = read_sed(codes[0]).changes
        edits = [Edit(path, *change) for path in rest[:20] for change in changes]
        yield site.write(f"{name} -i", rest, edits)
    if codes:
        yield from inline_code.other(site, f"{name} {code_options[0]}", "\n".join(codes))
    elif own.has("--test", "--check", "-c") or (name == "php" and own.has("-l")):
        yield act("test", name, rest)
    elif rest and rest[0] != "-":
        yield _file(name, command, rest)
    elif (text := command.text_in()) is not None:
        yield from inline_code.other(site, name, text)
    else:
        yield _from_input(name, command)


def evaluator(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    """Tools that can also run code given inline. Their other uses are left to the table."""
    words = command.words
    for at, word in enumerate(words[:-1]):
        if word == "--eval" or (at == 1 and word in ("-e", "-p", "eval")):
            yield from inline_code.other(site, f"{words[0]} {word}", words[at + 1])


def _own_options(words: Sequence[str], valued: Sequence[str]) -> tuple[Arguments, Sequence[str]]:
    """An interpreter's options end at the script's name."""
    own = split(words, valued, leading=True)
    return own, own.operands


def _script(name: str, text: str) -> Step:
    if re.match(r"\s*(\$\{?\w+\}?\s*$|\$\(|`)", text):
        return unparsed(name, f"`{name}` runs text that the line does not show")
    return Script(text)


def _file(name: str, command: Command, words: Sequence[str]) -> Step:
    if words[0].startswith("<("):
        return unparsed(name, f"`{name}` runs another command's output")
    return command.running([words[0] if "/" in words[0] else "./" + words[0], *words[1:]])


def _from_input(name: str, command: Command) -> Step:
    if command.source and any(word in _DOWNLOADERS for word in command.source.words[:1]):
        return unparsed(name, f"`{name}` runs whatever is piped into it")
    return act("run", name)
