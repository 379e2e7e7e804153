import os
import socket

import pytest

from tests.agents.desk import Desk


def pytest_runtest_setup():
    if not os.environ.get("DEMUR_TEST_AGENTS"):
        pytest.skip("run the real agents with `python -m tests.agents`")
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("the agents may have loopback only: use `python -m tests.agents`")


@pytest.fixture
def desk(downloads, tmp_path):
    desk = Desk(tmp_path, downloads)
    yield desk
    desk.clear()
