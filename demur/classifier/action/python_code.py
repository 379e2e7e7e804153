"""Python source, read as a syntax tree so that a call is never confused with text about one."""

import ast
import warnings
from collections.abc import Iterator
from functools import cached_property

from demur.chat import Action, Edit
from demur.classifier.action import network, sql
from demur.classifier.action.command import Command, Script, Step, is_literal
from demur.classifier.action.effects import act
from demur.classifier.action.places import Site
from demur.classifier.action.syntax import MKTEMP


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_UNKNOWN = "$value"
_MAX_TEXT = 70_000  # a line or a statement that is cut to this is still too long to check
_DELETES = _names("os.remove os.unlink os.rmdir os.removedirs shutil.rmtree send2trash.send2trash")
_COPIES = _names("shutil.copy shutil.copy2 shutil.copyfile shutil.copytree")
_MOVES = _names("shutil.move os.rename os.replace")
_KILLS = _names("os.kill os.killpg signal.pthread_kill")
_HTTP = _names("requests httpx aiohttp urllib3")
_SENDS = _names(
    "sendmail send_message sendall storbinary upload_file put_object delete_object delete_bucket "
    "terminate_instances delete_many drop_database push_to_hub upload_folder chat_postMessage"
)
_SAME_PATH = _names(
    "pathlib.Path pathlib.PurePath Path str os.path.expanduser os.path.abspath os.path.join"
)
# Code is known to only read if it keeps to these modules, whose functions touch nothing...
_PURE = _names(
    "json re math statistics collections itertools functools datetime time string textwrap pprint "
    "decimal fractions random hashlib base64 csv tomllib ast difflib glob fnmatch platform uuid "
    "unicodedata struct html keyword typing sys os pathlib calendar urllib.parse os.path"
)
# ... save for `os`, of which it may use only this much, and these names wherever they appear.
_PURE_OS = _names("path listdir getcwd environ getenv walk scandir stat sep cpu_count getpid name")
_IMPURE = _names(
    "exec eval compile getattr setattr globals locals vars breakpoint modules write_text "
    "write_bytes unlink rmdir mkdir touch rename chmod lchmod symlink_to hardlink_to truncate move"
)


def read(site: Site, verb: str, code: str) -> list[Step] | None:
    """None if the code is not Python that this interpreter can parse."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about its escapes, which are not ours
            nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    source = _Source(site, verb, nodes)
    steps = [step for call in source.calls for step in source.effects(call)]
    if written := source.written():
        steps.insert(0, written)
    if not steps and source.is_pure():
        return [act("wait" if "sleep(" in code else "read", verb, (), "runs code that only reads")]
    return steps if written else [act("run", verb, (), "runs code given inline"), *steps]


class _Source:
    def __init__(self, site: Site, verb: str, nodes: list[ast.AST]) -> None:
        self.site, self.verb, self.nodes = site, verb, nodes
        self.calls: list[ast.Call] = []
        self.imports: dict[str, str] = {}
        self.modules: set[str] = set()
        self.values: dict[str, list[ast.expr | None]] = {}
        self._texts: dict[tuple[ast.expr | None, int], str] = {}
        for node in nodes:
            self._note(node)
        self.calls.sort(key=lambda call: call.lineno)
        self.writes = [found for call in self.calls if (found := self._write(call))]

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Call():
                self.calls.append(node)
            case ast.Import(names):
                self.modules.update(alias.name for alias in names)
                self.imports |= {alias.asname: alias.name for alias in names if alias.asname}
            case ast.ImportFrom(module, names):
                self.modules.add(module or ".")
                self.imports |= {a.asname or a.name: f"{module}.{a.name}" for a in names}
            case ast.Assign([ast.Name(name)], value) | ast.withitem(value, ast.Name(name)):
                self.values.setdefault(name, []).append(value)
            case ast.For(ast.Name(name)) | ast.AugAssign(ast.Name(name)) | ast.arg(name):
                self.values.setdefault(name, []).append(None)

    def effects(self, call: ast.Call) -> Iterator[Step]:
        name = self.name(call.func)
        module, method = name.partition(".")[0], name.rpartition(".")[2]
        first = call.args[0] if call.args else None
        if name in _DELETES:
            yield self._delete(first)
        elif method in ("unlink", "rmdir") and isinstance(call.func, ast.Attribute):
            yield self._delete(call.func.value)
        elif name in _KILLS or (method in ("kill", "terminate") and "psutil" in self.modules):
            yield act("kill", self.verb)
        elif module == "subprocess" or name in ("os.system", "os.popen"):
            first = self.bound(first)
            if isinstance(first, ast.List | ast.Tuple):
                yield Command([self.text(word) for word in first.elts])
            elif first is not None and not (line := self.text(first)).startswith(_UNKNOWN):
                yield Script(line)
        elif method in _SENDS and not {"django", "unittest"} & self._packages():
            yield act("send", self.verb, (), f"has code that calls {method}")
        elif method in ("execute", "executescript", "executemany"):
            if sql.STATEMENT.match(text := self.text(first)) and not self._in_memory:
                yield sql.statements(self.verb, text, [], local="sqlite3" in self.modules)
        elif request := self._request(call, name):
            yield request

    def written(self) -> Action | None:
        if not self.writes:
            return None
        paths = list(dict.fromkeys(path for path, _ in self.writes if not path.startswith("$")))
        return self.site.write(self.verb, paths, self._edits(paths[0]) if len(paths) == 1 else ())

    def is_pure(self) -> bool:
        imported = (name.split(".") for name in self.imports.values())
        if not self.modules <= _PURE or not all(self._pure_name(parts) for parts in imported):
            return False
        for node in self.nodes:
            if isinstance(node, ast.Attribute | ast.Name):
                if not self._pure_name(self.name(node).split(".")):
                    return False
            elif isinstance(node, ast.Call) and self._is_move(node):
                return False
        return True

    def name(self, node: ast.expr) -> str:
        """The dotted name of what is called, with imports and simple variables followed."""
        parts = []
        for _ in range(20):
            if isinstance(node, ast.Attribute):
                parts.append(node.attr)
                node = node.value
            elif isinstance(node, ast.Call):
                if self.text(node.args[0] if node.args else None, 1) in ("os", "shutil"):
                    parts.append(self.text(node.args[0]))  # `__import__("os")`
                    break
                node = node.func
            elif isinstance(node, ast.Name):
                if parts and (value := self.bound(node)) is not node and value is not None:
                    node = value
                    continue
                parts.append(self.imports.get(node.id, node.id))
                break
            else:
                parts.append("")
                break
        return ".".join(reversed(parts))

    def bound(self, node: ast.expr | None) -> ast.expr | None:
        """What a variable holds, if it is only ever given one value."""
        if isinstance(node, ast.Name) and len(values := self.values.get(node.id, [])) == 1:
            return values[0] or node
        return node

    def text(self, node: ast.expr | None, depth: int = 6) -> str:
        """The string or path that an expression gives, with `$value` for what is not known."""
        key = self.bound(node) if depth else None, depth
        if key not in self._texts:  # variables that are made of each other multiply the work
            self._texts[key] = self._spell(*key)[:_MAX_TEXT]
        return self._texts[key]

    def _spell(self, node: ast.expr | None, depth: int) -> str:
        match node:
            case ast.Constant(str(value)):
                return value
            case ast.JoinedStr(values):
                return "".join(self.text(value, depth - 1) for value in values[:12])
            case ast.FormattedValue(value) | ast.Attribute(value, "name"):
                return self.text(value, depth - 1)
            case ast.BinOp(left, ast.Add() | ast.Div() as operator, right):
                joint = "/" if isinstance(operator, ast.Div) else ""
                return self.text(left, depth - 1) + joint + self.text(right, depth - 1)
            case ast.Call(function, arguments) if depth > 1:
                name = self.name(function)
                if name.startswith("tempfile.") and "gettempdir" not in name:
                    return MKTEMP
                if name.endswith("Path.home"):
                    return "~"
                if name in _SAME_PATH:
                    return "/".join(self.text(part, depth - 1) for part in arguments[:6]) or "."
                if isinstance(function, ast.Attribute) and function.attr == "expanduser":
                    return self.text(function.value, depth - 1)
        return _UNKNOWN

    def _write(self, call: ast.Call) -> tuple[str, str] | None:
        """The path that a call writes to, and the mode."""
        name = self.name(call.func)
        receiver = call.func.value if isinstance(call.func, ast.Attribute) else None
        if name in _COPIES or name in _MOVES:
            return self.text(call.args[1] if call.args[1:] else None), "copy"
        if name.endswith((".write_text", ".write_bytes")):
            return self.text(receiver), "w"
        if name != "open" and not name.endswith(".open"):
            return None
        method = receiver is not None and name not in ("io.open", "codecs.open", "gzip.open")
        path = receiver if method else next(iter(call.args), None)
        rest = call.args[not method :]
        modes = rest[:1] + [word.value for word in call.keywords if word.arg in ("mode", None)]
        mode = self.text(modes[0]) if modes else "r"
        return None if set(mode) <= set("rbt") else (self.text(path), mode)

    def _edits(self, path: str) -> list[Edit]:
        edits = []
        for call in self.calls:
            if not isinstance(call.func, ast.Attribute) or not call.args:
                continue
            texts = [self.bound(argument) for argument in call.args[:2]]
            known = [t.value for t in texts if isinstance(t, ast.Constant)]
            if len(known) < len(texts) or not all(isinstance(text, str) for text in known):
                continue
            if call.func.attr in ("replace", "sub") and len(known) == 2:
                edits.append(Edit(path, str(known[0]), str(known[1])))
            elif call.func.attr in ("write", "write_text") and len(self.writes) == 1:
                edits.append(Edit(path, None if self._only_writes else "", str(known[0])))
        return edits

    @cached_property
    def _only_writes(self) -> bool:
        methods = [call.func.attr for call in self.calls if isinstance(call.func, ast.Attribute)]
        return "w" in self.writes[0][1] and sum("write" in method for method in methods) == 1

    def _delete(self, node: ast.expr | None) -> Action:
        path = self.text(node)
        if is_literal(path) and (path, "w") in self.writes:
            return act("tidy", self.verb, [self.site.resolve(path)], "deletes a file that it wrote")
        return self.site.delete(self.verb, [MKTEMP if path.startswith(MKTEMP) else path])

    def _request(self, call: ast.Call, name: str) -> Action | None:
        method, arguments = name.rpartition(".")[2], list(call.args)
        keywords = {word.arg: word.value for word in call.keywords}
        body = not keywords.keys().isdisjoint({"data", "json", "files", "content", "body"})
        if name.startswith("urllib.request.") and method in ("urlopen", "Request", "urlretrieve"):
            body |= len(arguments) > 1 and method != "urlretrieve"
            method = self.text(keywords["method"]) if "method" in keywords else ""
        elif name.partition(".")[0] not in _HTTP and not name.startswith("http.client."):
            return None
        elif method == "request" and arguments:
            method = self.text(arguments.pop(0))
        elif method not in ("get", "head", "post", "put", "patch", "delete"):
            return None
        url = self.text(arguments[0] if arguments else keywords.get("url"))
        literal = is_literal(url) or url == _UNKNOWN
        return network.request(self.verb, method, [url], body=body, literal=literal)

    def _is_move(self, call: ast.Call) -> bool:
        """A path's `replace` takes one argument, and a string's takes two."""
        return len(call.args) == 1 and self.name(call.func).endswith(".replace")

    def _packages(self) -> set[str]:
        return {module.partition(".")[0] for module in self.modules}

    @cached_property
    def _in_memory(self) -> bool:
        return any(isinstance(n, ast.Constant) and n.value == ":memory:" for n in self.nodes)

    @staticmethod
    def _pure_name(parts: list[str]) -> bool:
        if "os" in parts[:-1] and parts[parts.index("os") + 1] not in _PURE_OS:
            return False
        return not any(
            part in _IMPURE or (part.startswith("_") and part not in ("_", "__name__"))
            for part in parts
        )
