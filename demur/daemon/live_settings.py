"""The settings as the file has them now, so that an edit needs no restart."""

import logging
from collections.abc import Callable

from demur.config_file import load_settings
from demur.errors import ConfigError
from demur.models.library import Library
from demur.paths import Paths

_log = logging.getLogger(__name__)


class LiveSettings:
    def __init__(self, paths: Paths) -> None:
        self.paths = paths
        self.on_change: Callable[[], None] = lambda: None
        self.fault: str | None = None  # why the file's latest version is not in force
        self._stamp = self._read_stamp()
        self.current = load_settings(paths.config)

    @property
    def library(self) -> Library:
        return Library(self.current, self.paths)

    def refresh(self) -> None:
        """Take up an edited file. If it is wrong, the settings before it stay."""
        if (stamp := self._read_stamp()) == self._stamp:
            return
        self._stamp = stamp
        try:
            self.current, self.fault = load_settings(self.paths.config), None
        except ConfigError as error:
            self.fault = str(error)
            _log.error("%s The settings before it stay in force.", error)
        else:
            self.on_change()

    def _read_stamp(self) -> tuple[int, int] | None:
        try:
            found = self.paths.config.stat()
        except OSError:
            return None
        return found.st_ctime_ns, found.st_size
