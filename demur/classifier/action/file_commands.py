"""Programs whose arguments say which files they change: sed, find, tee, patch and the like."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from demur.chat import Action, Edit
from demur.classifier.action.command import Arguments, Command, Script, Step, split
from demur.classifier.action.edits import read_patch, read_sed
from demur.classifier.action.effects import act, unparsed
from demur.classifier.action.places import Site, is_sink

UNKNOWN_PATH = "$input"

_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_AWK_STRING = re.compile(r'(?<!\\)"(?:[^"\\]|\\.)*+"')
_AWK_WRITES = re.compile(
    r"\bprintf?\b(?:(?!\bprintf?\b)[^;}()\n>|]|\([^()]*+\))*+(>|\|(?!\|))|\|&?\s*getline"
)
_FILE_NAME = re.compile(r"^\.$|^\.\.?/|[*]|/$|\.[A-Za-z]\w{0,5}$|(^|/)(Make|Docker)file$")
_XARGS_VALUED = (
    *("-I", "-n", "-P", "-L", "-s", "-d", "-E", "-a", "-j", "-R", "-S"),
    *("--max-args", "--max-procs", "--delimiter", "--arg-file", "--jobs"),
)


def write(site: Site, path: str, text: str | None, *, append: bool) -> Action:
    edits = [] if text is None else [Edit(path, "" if append else None, text)]
    return site.write("append" if append else "write", [path], edits)


def apply_patch(site: Site, verb: str, text: str | None) -> list[Action]:
    if text is None:
        return [act("edit", verb)]
    if (patch := read_patch(text)) is None:
        return [unparsed(verb, "the patch is too long to check")]
    deletion = [site.delete(verb, patch.deleted)] if patch.deleted else []
    return [site.write(verb, patch.written, patch.edits), *deletion]


def tee(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    paths = [path for path in arguments.operands if not is_sink(path)]
    for path in paths:
        yield write(site, path, command.text_in(), append=arguments.has("-a", "--append"))
    if not paths:
        yield act("read", "tee")


def patch(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    name = command.words[0]
    if arguments.has("--dry-run"):
        yield act("read", name)
    elif name != "patch":
        yield from apply_patch(site, name, next(iter(arguments.operands), command.text_in()))
    else:
        if arguments.operands:
            yield site.write(name, arguments.operands[:1])
        yield from apply_patch(site, name, command.text_in())


def sed(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    paths = [path for path in arguments.operands if path]  # BSD's `-i ''`
    scripts = arguments.values("-e", "--expression")
    from_file = arguments.has("-f", "--file")
    if not scripts and not from_file:
        scripts, paths = paths[:1], paths[1:]
    script = read_sed("\n".join(scripts))
    if written := [path for path in script.written if not is_sink(path)]:
        yield site.write("sed", written)
    if arguments.has("-i", "--in-place"):
        edits = [Edit(path, *change) for path in paths[:20] for change in script.changes]
        yield site.write("sed -i", paths, edits)
    elif script.opaque or from_file:
        yield act("run", "sed", paths, "has a script that may run commands or write files")
    else:
        yield act("read", "sed", map(site.resolve, paths))


def awk(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    program, *paths = arguments.operands or [""]
    bare = _AWK_STRING.sub('""', program)
    for call in re.finditer(r'system\s*\(\s*"((?:[^"\\]|\\.)*+)"\s*(\))?', program):
        yield Script(call[1] if call[2] else f"{call[1]} {UNKNOWN_PATH}")
    if "inplace" in arguments.values("-i"):
        yield site.write("awk -i", paths)
    elif "system" in bare or _AWK_WRITES.search(bare) or arguments.has("-f", "--file"):
        yield act("run", "awk", paths, "has a program that may run commands or write files")
        if named := re.findall(r'>\s*"([^"]+)"', program):
            yield site.write("awk", named)
    else:
        yield act("read", "awk", map(site.resolve, paths))


def find(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    words = command.words
    found = _found_by(words)
    at, acted = 1, False
    while at < len(words):
        word = words[at]
        at += 1
        if word == "-delete":
            yield site.delete("find -delete", found)
        elif word in _FIND_RUNS:
            end = next((i for i in range(at, len(words)) if words[i] in (";", "+")), len(words))
            yield Command(_fill(words[at:end], "{}", found))
            at = end
        elif word.startswith(("-fprint", "-fls")):
            yield site.write("find", words[at : at + 1])
        else:
            continue
        acted = True
    if not acted:
        yield act("read", "find", map(site.resolve, found))


def fd(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    for at, word in enumerate(command.words):
        if word in ("-x", "--exec", "-X", "--exec-batch"):
            yield Command([*command.words[at + 1 :], UNKNOWN_PATH])
            return
    yield act("read", "fd", arguments.operands)


def xargs(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    positions = split(command.words, _XARGS_VALUED).positions
    if not positions:
        yield act("run" if command.words[0] == "parallel" else "read", command.words[0])
        return
    words = command.words[positions[0] :]
    source = command.source.words if command.source else ()
    found = _found_by(source) if "find" in source[:1] else [UNKNOWN_PATH]
    mark = next(iter(split(command.words[: positions[0]], _XARGS_VALUED).values("-I")), "{}")
    if " " in words[0]:  # parallel takes a whole line
        yield Script(words[0].replace(mark, UNKNOWN_PATH))
    elif any(mark in word for word in words):
        yield Command(_fill(words, mark, found))
    else:
        yield Command([*words, *found])


def dd(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    paths = [word[3:] for word in arguments.operands if word.startswith("of=")]
    yield site.write("dd", paths) if not all(map(is_sink, paths)) else act("read", "dd")


def move(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    paths = arguments.operands + arguments.values("-t", "--target-directory")
    yield site.delete("mv", paths[:-1]) if paths[-1:] == ["/dev/null"] else site.write("mv", paths)


def tar(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    words = list(command.words)
    if words[1:] and not words[1].startswith("-"):
        words[1] = "-" + words[1]  # `tar xzf` is the old spelling of `tar -xzf`
    arguments = split(words, ("-f", "-C", "--file", "--directory", "--exclude"))
    if arguments.has("--remove-files"):
        yield site.delete("tar --remove-files", arguments.operands)
    if arguments.has("-x", "--extract", "--get"):
        yield site.write("tar", arguments.values("-C", "--directory"))
    elif arguments.has("-t", "--list") and not arguments.has("-I", "--use-compress-program"):
        yield act("read", "tar", arguments.values("-f", "--file"))
    else:
        yield site.write("tar", arguments.values("-f", "--file"))


def git(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    """The subcommands that the table cannot settle. For the others it yields nothing."""
    name, *rest = arguments.operands or [""]
    if name == "apply" and not arguments.has("--check", "--stat", "--numstat", "--summary"):
        yield from apply_patch(site, "git apply", command.text_in())
    elif name == "status" and not arguments.has("-c", "--git-dir", "--work-tree"):
        # Its targets say how much of the tree its answer speaks for.
        folder = posixpath.join(".", *arguments.values("-C"))
        paths = [site.resolve(posixpath.join(folder, path)) for path in rest or ["."]]
        yield act("read", "git status", paths)
    elif name == "rm" and not arguments.has("--cached", "-n", "--dry-run"):
        yield site.delete("git rm", rest)
    elif name == "restore" and arguments.has("--staged", "-S"):
        if arguments.has("--worktree", "-W"):
            yield _discard(site, "git restore", rest)
    elif name == "restore":
        yield _discard(site, "git restore", rest)
    elif name == "checkout" and not arguments.has("-b", "-B", "--orphan"):
        if "--" in command.words:
            yield _discard(site, "git checkout", command.words[command.words.index("--") + 1 :])
        elif paths := list(filter(_FILE_NAME.search, rest)) or rest[1:]:
            yield _discard(site, "git checkout", paths)


def _discard(site: Site, verb: str, paths: Sequence[str]) -> Action:
    targets = list(map(site.resolve, paths))
    if targets and all(map(site.is_revertible, targets)):
        return act("edit", verb, targets, "reverts files that the run has changed")
    return act("delete", verb, targets, "discards changes that were never committed")


def _found_by(words: Sequence[str]) -> list[str]:
    """Patterns that cover everything that a `find` could match."""
    words = [word for word in words[1:] if word not in ("-L", "-H", "-P")]
    start = next((i for i, w in enumerate(words) if w.startswith(("-", "(", "!"))), len(words))
    roots, names = words[:start] or ["."], []
    named = False
    for at in range(start, len(words)):
        if words[at] in ("-name", "-iname") and words[at - 1] not in ("!", "-not"):
            names += words[at + 1 : at + 2]
            named = True
        elif words[at] in ("-o", "-or", ","):
            names += [] if named else ["*"]
            named = False
        elif words[at] == "(" and words[at - 1] in ("!", "-not"):
            names.append("*")
    names += [] if named else ["*"]
    return [posixpath.join(root, "**", name) for root in roots[:20] for name in names[:20]]


def _fill(words: Sequence[str], mark: str, found: Sequence[str]) -> list[str]:
    filled: list[str] = []
    for word in words:
        filled += found if word == mark else [word.replace(mark, UNKNOWN_PATH)]
    return filled
