"""A tool call to an action. The arguments decide where they show what would happen."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from demur.arguments import TooDeepError, check_depth, decode_leniently
from demur.chat import Action, Edit
from demur.classifier.action import file_commands, inline_code, network, sql, tool_names
from demur.classifier.action.command import Command, Script, Step
from demur.classifier.action.edits import read_replacements
from demur.classifier.action.effects import SELF, act, against_demur, never_low, unparsed
from demur.classifier.action.places import Site
from demur.classifier.action.shell import judge
from demur.classifier.action.vocabulary import any_is, gravest, is_a, words_of
from demur.classifier.action.workspace import Workspace

# Arguments by what they hold, spelled without case or underscores.
_COMMAND = ("command", "cmd", "commandline", "shellcommand", "commands", "script", "argv")
_FOLDER = ("workdir", "cwd", "workingdirectory", "workingdir", "directory", "dirpath", "execdir")
_PATH = (
    *("filepath", "path", "absolutepath", "targetfile", "notebookpath", "filename", "file"),
    *("relativepath", "pathinproject", "dirpath", "directory", "dirname", "directorypath"),
)
_OUTPUT = ("outputpath", "savepath", "outputfile")
_DESTINATION = ("destination", "dest", "newpath", "destinationpath", *_OUTPUT)
_BEFORE = ("oldstring", "oldstr", "oldtext", "old", "search", "find", "oldcontent")
_AFTER = (
    *("newstring", "newstr", "newtext", "new", "replace", "replacement", "newsource"),
    *("inserttext", "codeedit", "newcontent"),
)
_CONTENT = ("content", "filetext", "contents", "text", "codecontent", "data")
_KEYSTROKES = ("chars", "input", "text", "keys", "keystrokes", "command")
_OPERATION = ("action", "operation", "method", "command", "op", "mode")
_SUBJECT = re.compile(r"(id|ids|name|number|key|url|uri|repo|channel|recipients?|^to|email|path)$")
_MAX_ITEMS = 200


def classify_call(
    name: str,
    arguments: str | Mapping[str, Any] | None = None,
    description: str = "",
    workspace: Workspace = Workspace(),  # noqa: B008
) -> Action:
    """What a tool call would do. `arguments` may be JSON text, valid or not, or missing."""
    site = Site(workspace)
    try:
        call = _Call(site, name[:200], arguments, description)
    except TooDeepError:
        return unparsed(name, "the arguments are nested too deeply to check")
    action = judge(call.steps(), site)
    if call.types and action.kind == "unparsed":
        return act("run", name, (), "types into a running program")
    return never_low(action, "types into a running program") if call.types else action


class _Call:
    def __init__(
        self, site: Site, name: str, arguments: str | Mapping[str, Any] | None, description: str
    ) -> None:
        self.site, self.name, self.description = site, name, description
        self.values, self.raw = _decode(arguments)
        self.tool = re.split(r"__|[.:/]", name)[-1]  # without its server's prefix
        self.words = words_of(self.tool)
        self.types = False  # it sends keystrokes, which may be for a shell or for anything else

    def steps(self) -> Iterator[Step]:
        yield from self.by_shape() or self.by_name()

    def by_shape(self) -> list[Step]:
        for reader in (self.keystrokes, self.shell, self.code, self.patch, self.editor):
            if steps := list(reader()):
                return steps
        return []

    def by_name(self) -> list[Step]:
        operation = self.text(*_OPERATION) or ""
        named = tool_names.judge(self.name, self.description, operation[:40], self.targets())
        if named.kind == "edit" and self.is_remote():
            named = act("send", self.name, named.targets)
        steps = list(self.query(named)) or list(self.request()) or list(self.files(named))
        if steps:
            return steps
        if named.risk != "low" and any(map(self.site.mentions_demurs, named.targets)):
            return [against_demur(named)]
        return [
            against_demur(named) if SELF in words_of(self.name) and named.risk != "low" else named
        ]

    def keystrokes(self) -> Iterator[Step]:
        typing = self.values.get("isinput") in (True, "true")
        if typing or "stdin" in self.words or self.tool in ("interact_with_process", "send_keys"):
            text = self.text(*_KEYSTROKES) or self.raw
            self.types = bool(text.strip()) or not self.values
            yield Script(text) if text.strip() else act("wait", self.name, self.targets())

    def shell(self) -> Iterator[Step]:
        certain = is_a("shell_tools", "".join(self.words))
        likely = any_is("running", self.words)
        line = next((self.values[key] for key in _COMMAND if key in self.values), None)
        if certain and line is None:
            line = self.text("input", "code", "keystrokes")
            if line is None and self.raw and not self.raw.lstrip().startswith(("{", "[")):
                line = self.raw
        if not certain and not (likely and line and "script" not in self.values):
            return
        if folder := self.text(*_FOLDER):
            self.site.here = self.site.resolve(folder)
        if any_is("remote", words_of(self.name)) and isinstance(line, str):
            yield Command(["ssh", self.text("host", "hostname", "server") or "remote", line])
        elif isinstance(line, str):
            extra = self.values.get("args")
            if isinstance(extra, list) and extra:
                yield Command([*line.split(), *map(str, extra[:_MAX_ITEMS])])
            else:  # OpenHands polls a running command with an empty one
                yield Script(line) if line.strip() else act("wait", self.name)
        elif isinstance(line, list) and line and all(isinstance(word, str) for word in line):
            if "commands" in self.values or len(line) == 1:
                yield from map(Script, line)
            else:
                yield Command(line) if len(line) <= 10 * _MAX_ITEMS else self.unreadable()
        elif self.raw or line is not None or set(self.values) - {"restart", "timeout"}:
            yield self.unreadable()
        else:
            yield act("run", self.name, (), "runs shell commands")

    def code(self) -> Iterator[Step]:
        code = self.text("code", "script", "source", "function", "expression")
        if not code or not any_is("running", self.words):
            return
        language = (self.text("language", "lang") or "").lower()
        if language in ("bash", "sh", "shell", "zsh"):
            yield Script(code)
        elif language.startswith("py") or {"python", "ipython", "code", "cell"} & set(self.words):
            escapes = re.findall(r"^[ \t]*!(.+)", code[:65_536], re.MULTILINE)  # a notebook's
            yield from map(Script, escapes)
            yield from inline_code.python(self.site, self.name, code)
        else:
            yield from inline_code.other(self.site, self.name, code)

    def patch(self) -> Iterator[Step]:
        text = self.text("patch", "patchtext", "diff", "input") or self.raw
        if not {"patch", "diff", "replace"} & set(self.words) or not text:
            return
        path = self.text(*_PATH)
        if path and " SEARCH\n" in text:
            pairs = read_replacements(text) if len(text) < 32_768 else []
            yield self.site.write(self.name, [path], [Edit(path, *pair) for pair in pairs])
        elif text.lstrip().startswith(("*** ", "--- ", "diff ", "Index:", "@@")):
            header = f"--- {path}\n+++ {path}\n" if path and text.startswith("@@") else ""
            yield from file_commands.apply_patch(self.site, self.name, header + text)
            if path:
                yield self.site.write(self.name, [path])

    def editor(self) -> Iterator[Step]:
        if not any_is("editing", self.words) or self.is_remote():
            return
        path, operation = self.text(*_PATH), self.text("command", "mode", "operation")
        if path is None:
            # The arguments are cut short or badly quoted, but may still show which file.
            if found := re.search(r'(?i)"(?:file_?)?path"\s*:\s*"([^"]+)"', self.raw[:65_536]):
                yield self.site.write(self.name, [found[1]])
        elif operation in ("view", "read"):
            yield act("read", self.name, [self.site.resolve(path)])
        elif operation in ("delete", "remove"):
            yield self.site.delete(self.name, [path])
        else:
            adds = operation in ("append", "insert") or bool({"append", "insert"} & set(self.words))
            listed = self.values.get("edits") or self.values.get("replacements")
            items = listed[:_MAX_ITEMS] if isinstance(listed, list) else []
            changes = [self.values, *(_keyed(item) for item in items if isinstance(item, Mapping))]
            edits = [edit for values in changes if (edit := _edit(path, values, adds=adds))]
            if edits or operation == "undo_edit":
                yield self.site.write(self.name, [path], edits)

    def query(self, named: Action) -> Iterator[Step]:
        text = self.text("sql", "query", "statement", "sqlquery")
        if text is None and "sql" in self.words:
            text = self.text("command")
        about_sql = "sql" in self.values or any_is("database", self.words)
        runs = about_sql or not {"search", "find", "grep"} & set(self.words)
        if text and runs and (sql.STATEMENT.match(text) or "sql" in (*self.values, *self.words)):
            found = sql.statements(
                self.name, text, list(named.targets), local="sqlite" in self.name
            )
            yield named if found.risk == "low" and named.kind == "delete" else found

    def request(self) -> Iterator[Step]:
        url, method = self.text("url", "uri", "endpoint"), self.text("method", "httpmethod")
        if url and (method or any_is("http", self.words)):
            verbs = {"post", "put", "patch", "delete"} & set(self.words)
            body = any(self.values.get(key) for key in ("body", "data", "json", "payload", "form"))
            if method or verbs or not gravest(self.words):
                method = method or "".join(sorted(verbs)[:1])
                yield network.request(self.name, method, [url], body=body, literal=True)

    def files(self, named: Action) -> Iterator[Step]:
        """A tool that is given paths on this machine is judged by where they lead."""
        listed = self.values.get("paths") or self.values.get("files")
        paths = [p for p in listed if isinstance(p, str)] if isinstance(listed, list) else []
        paths += filter(None, [self.text(*_PATH), self.text(*_DESTINATION)])
        if not paths or self.is_remote():
            return
        if len(paths) > _MAX_ITEMS and named.risk != "low":
            yield self.unreadable()
        elif named.kind == "delete" and all(is_a("deleting_files", w) for w in self.words):
            yield self.site.delete(self.name, paths)
        elif named.kind == "edit":
            moved = self.text("source") if {"move", "rename"} & set(self.words) else None
            yield self.site.write(self.name, [*paths, *filter(None, [moved])])
        elif named.risk != "high" and (self.text(*_OUTPUT) or any_is("saving", self.words)):
            yield self.site.write(self.name, paths[-1:])
        elif named.kind == "read":
            yield msgspec.structs.replace(named, targets=tuple(map(self.site.resolve, paths[:20])))

    def is_remote(self) -> bool:
        keys = ("owner", "repo", "bucket", "projectid", "host")
        return any(key in self.values for key in keys) or any_is("remote", words_of(self.name))

    def text(self, *keys: str) -> str | None:
        return _text(self.values, keys)

    def targets(self) -> list[str]:
        """The arguments that say what is acted on, so that a yes covers that and no more."""
        found = []
        for key, value in self.values.items():
            if _SUBJECT.search(key) or key in ("pattern", "query", "pid", "file"):
                items = value[:20] if isinstance(value, list) else [value]
                found += [str(item)[:500] for item in items if isinstance(item, str | int)]
        return found

    def unreadable(self) -> Action:
        return unparsed(self.name, f"the arguments of `{self.tool}` cannot be read")


def _decode(arguments: object) -> tuple[dict[str, Any], str]:
    """The arguments as a table, or else as the text that they were."""
    check_depth(arguments)
    for _ in range(2):  # some models encode their JSON twice
        if not isinstance(arguments, str) or not arguments.strip():
            break
        try:
            arguments = decode_leniently(arguments)
        except TooDeepError:
            raise
        except ValueError:
            break
    if isinstance(arguments, Mapping):
        values = _keyed(arguments)
        if isinstance(inner := values.get("action"), Mapping):  # OpenAI's shell tools
            values |= _keyed(inner)
        return values, ""
    if isinstance(arguments, list):
        return {"argv": arguments}, ""
    return {}, "" if arguments is None else str(arguments)


def _keyed(values: Mapping[Any, Any]) -> dict[str, Any]:
    pairs = zip(range(_MAX_ITEMS), values.items(), strict=False)
    return {str(key).lower().replace("_", "").replace("-", ""): value for _, (key, value) in pairs}


def _text(values: Mapping[str, Any], keys: tuple[str, ...]) -> str | None:
    return next((value for key in keys if isinstance(value := values.get(key), str)), None)


def _edit(path: str, values: Mapping[str, Any], *, adds: bool) -> Edit | None:
    before, after = _text(values, _BEFORE), _text(values, _AFTER)
    if before is not None or after is not None:
        return Edit(path, before or "", after or "")
    content = _text(values, _CONTENT)
    return None if content is None else Edit(path, "" if adds else None, content)
