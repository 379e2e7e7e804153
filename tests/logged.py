"""A daemon whose log a test can read."""

import tempfile
from contextlib import contextmanager

from demur.client.connection import try_connect
from tests.harness import Home, until


class LoggedHome(Home):
    def start(self):
        with self.paths.log.open("a") as log:
            self.process = self.spawn("serve", stdout=log, stderr=log)
        until(lambda: self.process.poll() is not None or self._connects())
        assert self.process.poll() is None, self.log
        return self

    @property
    def log(self):
        return self.paths.log.read_text(errors="replace")

    def _connects(self):
        connection = try_connect(self.paths)
        return bool(connection) and connection.close() is None


@contextmanager
def logged_home(upstream=None):
    with tempfile.TemporaryDirectory(prefix="demur-") as folder:
        home = LoggedHome(folder, None, upstream)
        try:
            yield home
        finally:
            home.stop()
        assert "Traceback" not in home.log, home.log
