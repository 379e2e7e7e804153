"""The settings as the file has them now, so that an edit needs no restart."""

import contextlib
import json
import logging
import tomllib
from collections.abc import Callable, Sequence

from msgspec import structs

from demur.classifier.action import Workspace
from demur.config import Rule, Settings
from demur.config_file import load_settings
from demur.errors import ConfigError
from demur.models.library import Library
from demur.paths import Paths
from demur.workspace import load_workspace

_log = logging.getLogger(__name__)


class LiveSettings:
    def __init__(self, paths: Paths) -> None:
        self.paths = paths
        self.on_change: Callable[[], None] = lambda: None
        self.fault: str | None = None  # why the file's latest version is not in force
        self._stamp = self._read_stamp()
        self.current, self.workspace = self._load()

    @property
    def library(self) -> Library:
        return Library(self.current, self.paths)

    def refresh(self) -> None:
        """Take up an edited file. If it is wrong, the settings before it stay."""
        if (stamp := self._read_stamp()) == self._stamp:
            return
        self._stamp = stamp
        try:
            (self.current, self.workspace), self.fault = self._load(), None
        except ConfigError as error:
            self.fault = str(error)
            _log.error("%s The settings before it stay in force.", error)
        else:
            self.on_change()

    def add_rules(self, rules: Sequence[Rule]) -> None:
        """Write standing rules at the end of the config, where the user can see and remove them."""
        tables = (
            "\n[[rules]]\n"
            + "".join(
                f"{name} = {json.dumps(value, ensure_ascii=False)}\n"
                for name, value in structs.asdict(rule).items()
                if value is not None
            )
            for rule in rules
        )
        path, text = self.paths.config, "\n" + "".join(tables)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a+b", buffering=0) as file:
                tomllib.loads(path.read_text(encoding="utf-8-sig") + text)  # or leave it as it is
                ending = "\r\n" if b"\r\n" in path.read_bytes() else "\n"
                size, added = file.tell(), text.replace("\n", ending).encode()
                if file.write(added) < len(added):
                    file.truncate(size)  # half a rule could allow more than was meant
                    raise OSError("its disk is full")
        except (OSError, ValueError) as error:
            _log.error("A rule could not be added to %s, and holds for this run: %s", path, error)
        self.refresh()

    def _load(self) -> tuple[Settings, Workspace]:
        return load_settings(self.paths.config), load_workspace(self.paths)

    def _read_stamp(self) -> list[tuple[int, int]]:
        stamps = []
        for path in (self.paths.config, self.paths.programs):
            with contextlib.suppress(OSError):
                found = path.stat()
                stamps.append((found.st_ctime_ns, found.st_size))
        return stamps
