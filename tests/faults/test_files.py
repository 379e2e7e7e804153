"""A disk that is full, and files that are damaged or half there."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest

from demur.client import DaemonError
from demur.ledger.file import set_aside
from tests.harness import STORY, cached, text_of, until

PAGE = 4096


@pytest.fixture
def fill(home):
    """Puts the home on a small disk of its own. Calling it fills that, and gives the filler."""
    folder = home.paths.state_dir
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m,mode=700", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    home.configure()

    def fill():
        with suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(PAGE))
        return folder / "filler"

    yield fill
    home.stop()
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_costs_no_reply_and_no_record(home, fill):
    home.start().chat("Hi")
    filler = fill()
    replies = [home.chat(f"Count from {number}.") for number in range(5)]
    home.unload()
    assert all(map(text_of, replies))
    assert len(home.rows("requests")) < 6
    assert not list(home.paths.prompts.glob("*"))

    filler.unlink()
    assert text_of(home.chat("Hi"))
    rows = home.rows("requests")
    assert [row["run"] for row in rows[1:6]] == [reply["demur"]["run"] for reply in replies]
    assert all(row["outcome"] and row["reply_tokens"] for row in rows)


def test_a_log_that_is_on_the_full_disk_costs_no_reply(home, fill):
    assert home.run("status").returncode == 0  # started so, the daemon writes to its log
    os.truncate(home.paths.log, PAGE)
    fill()
    # The first is worth saving, once the others have pushed it out of memory.
    for text in ("word " * 600, *(f"{number} is a number. " * 8 for number in range(11))):
        assert home.chat(text, max_tokens=1)["usage"]["completion_tokens"]


def test_a_daemon_that_cannot_start_on_a_full_disk_says_so_and_loses_nothing(home, fill):
    home.start().chat("Hi")
    home.stop()
    filler = fill()
    refused = home.run("status")
    assert refused.returncode == 1
    assert "room" in refused.stderr
    assert "Traceback" not in refused.stderr
    filler.unlink()
    assert len(json.loads(home.run("runs", "--json").stdout)) == 1
    assert not set_aside(home.paths.ledger)


def test_a_config_is_whole_after_a_rule_found_no_room(home, fill, meanwhile, tmp_path):
    home.configure("#" * (PAGE - 20 - len(home.paths.config.read_text())))
    before = home.start().paths.config.read_text()
    action = {"tool": "bash", "arguments": {"command": "git push"}, "cwd": str(tmp_path)}
    decision = meanwhile(home.api.post, "/v1/guard/before_action", action | {"run": "r"})
    question = home.question()
    fill()
    home.answer(question, "always")
    assert decision.result()["verdict"] == "allow"
    assert home.paths.config.read_text() == before


def test_a_ledger_that_someone_has_locked_costs_no_reply_and_no_record(upstreamed):
    upstreamed.configure('heartbeat = "100ms"')
    with closing(sqlite3.connect(upstreamed.start().paths.ledger)) as theirs:
        theirs.execute("begin immediate")
        assert text_of(upstreamed.chat("Hi")) == "Done."
    until(lambda: [row["outcome"] for row in upstreamed.rows("requests")] == ["stop"], 10)


def test_a_row_that_the_ledger_cannot_hold_does_not_block_those_after_it(upstreamed, monkeypatch):
    counts = {"prompt_tokens": 2**64 - 1, "completion_tokens": 1}  # an unsigned -1
    chunk = {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}], "usage": counts}
    with monkeypatch.context() as patch, suppress(DaemonError):
        patch.setattr("tests.upstream._chunks", lambda *_: [chunk])
        upstreamed.start().chat("Hi")
    assert text_of(upstreamed.chat("Hello", {"X-Demur-Allow": "1h"})) == "Done."
    assert upstreamed.rows("requests")[-1]["outcome"] == "stop"


def overwrite(path, at, data):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(data)


def spoil_page_of(name):
    def spoil(path):
        with closing(sqlite3.connect(path)) as db:
            query = "select rootpage from sqlite_master where name = ?"
            (page,) = db.execute(query, [name]).fetchone()
        overwrite(path, (page - 1) * PAGE, b"\xff" * PAGE)

    return spoil


def forget_migrations(path):
    """As a zeroed sector in that table does, with no page that SQLite would call corrupt."""
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("delete from _sqlite_migrations")


@pytest.mark.parametrize(
    ("damage", "kept"),
    [
        (lambda path: overwrite(path, 0, b"Not a database at all"), 0),
        (lambda path: os.truncate(path, path.stat().st_size - PAGE - 7), 3),
        (spoil_page_of("idx_requests_run"), 3),
        (spoil_page_of("lengths"), 3),
        (spoil_page_of("requests"), 0),
        (forget_migrations, 3),
    ],
    ids=["header", "cut short", "index", "found by a request", "table", "migrations"],
)
def test_a_damaged_ledger_is_set_aside_and_what_can_be_read_is_kept(upstreamed, damage, kept):
    home = upstreamed.start()
    for _ in range(3):
        home.chat("Hi")
    home.stop()
    damage(home.paths.ledger)
    damaged = home.paths.ledger.read_bytes()

    assert text_of(home.start().chat("Hi")) == "Done."
    home.stop()
    [aside] = set_aside(home.paths.ledger)
    assert aside.read_bytes() == damaged
    assert [row["outcome"] for row in home.rows("requests")] == ["stop"] * (kept + 1)


def test_a_damaged_cache_is_set_aside_and_costs_a_reread(home):
    expected = text_of(home.start().chat(STORY))
    for at in (30, -30):  # in its index, and in its state
        home.unload()
        [saved] = home.paths.prompts.glob("*.kv")
        overwrite(saved, at % saved.stat().st_size, b"damage")
        completion = home.chat(STORY)
        assert (text_of(completion), cached(completion)) == (expected, 0)
        assert b"damage" in saved.with_suffix(".damaged").read_bytes()


def test_half_a_model_is_named_as_such_and_the_daemon_goes_on(home, tmp_path):
    shutil.copy(home.model, half := tmp_path / "half.gguf")
    size = Path(home.model).stat().st_size
    home.start()
    for left in (size - 100, size // 2, 100_000, 8):
        os.truncate(half, left)
        with pytest.raises(DaemonError, match="damaged or incomplete") as refusal:
            home.chat("Hi", model=str(half))
        assert refusal.value.code == "bad_model_file"
    assert text_of(home.chat("Hi"))
