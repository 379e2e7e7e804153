"""What it means to write or delete a path. Paths are judged as text: links are not followed."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from demur.chat import Action, Edit
from demur.classifier.action.command import is_literal
from demur.classifier.action.effects import act, against_demur, brief
from demur.classifier.action.syntax import MKTEMP
from demur.classifier.action.workspace import Workspace, inside, name_of

_MAX_PATH = 4096
_SINK = re.compile(r"/dev/(null|zero|stdout|stderr|tty|fd/\d+)$|>\(")
_HOME_VARIABLE = re.compile(r"(~|\$HOME|\$\{HOME\})(?=/|$)")
_PWD_VARIABLE = re.compile(r"(\$PWD|\$\{PWD\})(?=/|$)")
_TMP_VARIABLE = re.compile(r"(\$TMPDIR|\$\{TMPDIR(:-/tmp)?\})(?=/|$)")
_TEMPORARY = re.compile(r"(/private)?(/tmp|/var/tmp|/dev/shm|/var/folders)(/[^/]+|$)")
_HOME = r"(~[^/]*|/root|/(home|Users)/[^/]+)"
_HOME_FOLDER = re.compile(_HOME + "(?=/|$)")
# With no working folder to go by, these are the places where a project is not.
_NO_PROJECT = re.compile(
    r"/(etc|bin|sbin|lib\w*|boot|dev|proc|sys|run|snap|nix|System|Library|Applications|private"
    r"|usr(?!/src/)|var(?!/www/))(/|$)|/(home|Users|opt|mnt|media|srv|[^/.*]*+[.*][^/]*+)?$"
    r"|\.\.(/|$)|\$\{?XDG_"
    rf"|{_HOME}(/[^/]*$|$|/\.|/(Library|Documents|Desktop|Downloads|Pictures)/[^/]*$|/(Library|bin)/)"
)
_RUNS_LATER = re.compile(
    r"(^|/)(\.(bash(rc|_profile|_login|_logout|_aliases)|z(shrc|shenv|profile|login)|profile|kshrc"
    r"|t?cshrc|gitconfig)$|config\.fish$|authorized_keys$|\.(ssh|gnupg|aws|kube|husky|githooks)(/|$)"
    r"|\.git/(hooks(/|$)|config$)|\.config/(autostart|systemd)/"
    r"|\.(claude|gemini)/settings[\w.]*\.json$|\.codex/(config\.toml|hooks\.json)$)"
)
_DEMURS = re.compile(
    r"demur\.(sock|db)\b|(\.config|\.local/state|\.cache|/run/user/[^/]+|XDG_\w{1,40}\}?)"
    r"/demur(?![\w.-])|\$\{?DEMUR_HOME|systemd/user/demur\."
)
_GENERATED = re.compile(
    r"(^|/)(node_modules|__pycache__|\.(pytest|mypy|ruff|parcel|sass)[_-]cache|\.tox|\.nox|\.eggs"
    r"|\.hypothesis|\.next|\.nuxt|\.svelte-kit|\.turbo|\.vite|\.gradle|\.nyc_output|\.dart_tool"
    r"|\.?venv|htmlcov|_build|CMakeFiles|cmake-build-\w+|DerivedData|[^/]*\.egg-info)(/|$)"
    r"|\.(py[co]|o|obj|class|tsbuildinfo|orig|rej)$|(^|/)(\.coverage|\.DS_Store|a\.out)$"
)
# These are also ordinary words, so they count only at the top of the project or as the last name.
_BUILD = r"(build|dist|target|out|coverage|\.cache)"
_BUILD_FOLDER = re.compile(rf"{_BUILD}(/|$)|(?!(.*/)?(src|lib)/).*/{_BUILD}(/\*)?$")


class Site:
    """A workspace while a line is read: the current folder, and what the line has made so far."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.here = "."
        guess = _HOME_FOLDER.match(workspace.cwd or "")
        self.home = workspace.home or (guess[0] if guess else "~")
        self.root = self.here = self.resolve(workspace.cwd or ".")

    def resolve(self, path: str) -> str:
        """Absolute if that can be known, or else relative to where the run started."""
        path = path[:_MAX_PATH]
        if path.startswith(("~", "$")):
            if found := _HOME_VARIABLE.match(path):
                path = self.home + path[found.end() :]
            elif found := _PWD_VARIABLE.match(path):
                path = "." + path[found.end() :]
            elif found := _TMP_VARIABLE.match(path):
                path = "/tmp" + path[found.end() :]
        if not path.startswith(("/", "~", "$", "`")):
            path = f"{self.here}/{path}"
        if path.startswith("~/"):  # or `~/../x` would lose its anchor
            inner = posixpath.normpath("." + path[1:])
            return (
                "~" if inner == "." else "/home" + inner[2:] if inner[:2] == ".." else "~/" + inner
            )
        return posixpath.normpath("/" + path.lstrip("/") if path.startswith("//") else path)

    def write(self, verb: str, paths: Iterable[str], edits: Sequence[Edit] = ()) -> Action:
        targets = [self.resolve(path) for path in paths if not _SINK.match(path)]
        edits = [Edit(self.resolve(edit.path), edit.before, edit.after) for edit in edits]
        why = f"changes {_listed(targets)}" if targets else ""
        action = act("edit", verb, targets, why, edits)
        if any(map(self.is_demurs, targets)):
            return against_demur(action)
        for path in targets:
            if path.startswith(("/dev/tcp/", "/dev/udp/")):
                return act("send", verb, targets)
            if danger := self._danger(path):
                why = f"`{action.verb}` changes {brief(path)}, {danger}"
                return Action("edit", "high", action.verb, why, action.targets, action.edits)
        return action

    def delete(self, verb: str, paths: Iterable[str]) -> Action:
        targets = [self.resolve(path) for path in paths]
        kept = [path for path in targets if not self.is_own(path) and not self._generated(path)]
        if kept or not targets:
            action = act("delete", verb, targets, f"deletes {_listed(kept)}" if kept else "")
        else:
            action = act("tidy", verb, targets, "deletes only build output or the run's own files")
        return against_demur(action) if any(map(self._holds_demurs, targets)) else action

    def is_own(self, path: str) -> bool:
        if not is_literal(path) or path in (".", self.root):
            return False
        own = (MKTEMP, *self.workspace.own_files)
        if "*" in path:
            # A pattern also catches what was there before, unless its stem is the run's invention.
            stem = posixpath.basename(path).partition("*")[0]
            if stem.startswith(("repro", "debug_", "tmp_", "temp_")) and any(
                fnmatchcase(posixpath.basename(mine), posixpath.basename(path)) for mine in own
            ):
                return True
        return any(self._covers(mine, path) for mine in own)

    def is_revertible(self, path: str) -> bool:
        """Whether the run has changed this very file, with no sign that anyone else has."""
        workspace = self.workspace
        if "*" in path or not any(self._covers(mine, path) for mine in workspace.edited_files):
            return False
        return not workspace.uncommitted or self.was_clean(path)

    def was_clean(self, path: str) -> bool:
        """Whether the file is known to have held no uncommitted work before the run's."""
        workspace = self.workspace
        # Git writes other letters as escapes, and names a changed submodule by its folder alone.
        named = path.removeprefix(self.root).split("/")
        if not path.isascii() or any(name_of(name) in workspace.uncommitted for name in named):
            return False
        return any(
            not path.startswith(("/", "~", "..")) if folder == "." else inside(path, folder)
            for folder in workspace.committed
        )

    def is_demurs(self, path: str) -> bool:
        if ("demur" in path or "DEMUR" in path) and _DEMURS.search(path):
            return True
        return any(
            inside(path, folder) and not self._is_project_in(folder, path)
            for folder in self.workspace.protected
        )

    def mentions_demurs(self, text: str) -> bool:
        """Whether a word, or code, names demur's socket or folders anywhere in it."""
        if ("demur" in text or "DEMUR" in text) and _DEMURS.search(text):
            return True
        return any(
            folder.rstrip("/") + "/" in text + "/" and not inside(self.root, folder)
            for folder in self.workspace.protected
        )

    def _holds_demurs(self, path: str) -> bool:
        path = path.removesuffix("/*")
        return self.is_demurs(path) or any(inside(f, path) for f in self.workspace.protected)

    def _is_project_in(self, folder: str, path: str) -> bool:
        return self.root != folder and inside(self.root, folder) and inside(path, self.root)

    def _covers(self, mine: str, path: str) -> bool:
        if inside(path, mine):
            return mine not in (".", "/", self.root)
        if mine.startswith("/"):
            # With no working folder, `cd /app && touch x` and a later `rm x` are taken to agree.
            return self.root == "." and path[0] not in "/~" and mine.endswith("/" + path)
        if self.root == ".":
            return path.startswith(self.here + "/") and inside(path[len(self.here) + 1 :], mine)
        return mine != "." and inside(path, f"{self.root}/{mine}")

    def _danger(self, path: str) -> str | None:
        if _RUNS_LATER.search(path):
            return "which holds keys, or commands that run later"
        if self._outside(path) and not self._scratch(path):
            return "outside the working folder"
        return None

    def _outside(self, path: str) -> bool:
        if self.root == "." or path.startswith(("$", "`")):
            return bool(_NO_PROJECT.match(path))
        if not inside(path, self.root):
            return True
        # To work in the home folder, or at the top, is not to be given the settings in it.
        wide = self.root in ("/", self.home)
        hidden = path[len(self.root) :].startswith("/.")
        return bool(wide and (hidden or (self.root == "/" and _NO_PROJECT.match(path))))

    def _scratch(self, path: str) -> bool:
        # A temporary folder that holds the project or the home folder is not scratch space.
        if not (found := _TEMPORARY.match(path)):
            return False
        kept = (self.root, self.home)
        return not found[3] or not any(inside(folder, found[0]) for folder in kept)

    def _generated(self, path: str) -> bool:
        if path.startswith(("$", "`")) or (self._outside(path) and not self._scratch(path)):
            return False
        for base in (self.root, self.here):
            if path.startswith(base + "/"):
                path = path[len(base) + 1 :]
                break
        return bool(_GENERATED.search(path) or _BUILD_FOLDER.match(path))


def is_sink(path: str) -> bool:
    return bool(_SINK.match(path))


def _listed(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
    return brief(paths[0]) + more
