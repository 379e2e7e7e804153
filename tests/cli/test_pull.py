"""`demur pull`, with the real client against a stand-in for the hub."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from demur.models.reference import by_quant

EMPTY = b"GGUF\3\0\0\0" + bytes(16)  # the header of a file with no keys and no tensors
FILES = {
    "m-Q4_K_M.gguf": EMPTY + b"four",
    "Q8_0/m-Q8_0-00001-of-00002.gguf": EMPTY + b"eight, first",
    "Q8_0/m-Q8_0-00002-of-00002.gguf": EMPTY + b"eight, second",
    "mmproj-F16.gguf": b"GGUF images",
}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        name = self.path.partition("/resolve/main/")[2]
        if "/acme/m/" not in self.path:
            status, body = 404, b""
        elif name:
            status, body = 200, FILES[name]
        else:
            tree = [{"type": "file", "path": n, "size": len(d), "oid": n} for n, d in FILES.items()]
            tree.append({"type": "file", "path": "m-BF16.gguf", "size": 2 * 10**9, "oid": "big"})
            status, body = 200, json.dumps(tree).encode()
        self.send_response(status)
        if status == 404:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


@pytest.fixture
def home(home):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        home.env |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_TOKEN": "dummy"}
        yield home
        hub.shutdown()


def test_only_the_quant_asked_for_is_fetched_with_all_its_shards(home):
    assert home.run("pull", "acme/m:q8_0").returncode == 0
    assert {file.read_bytes() for file in home.paths.models.rglob("*.gguf")} == {
        EMPTY + b"eight, first",
        EMPTY + b"eight, second",
    }
    listed = json.loads(home.run("models", "--json").stdout)
    assert [row["name"] for row in listed if row["ready"]] == ["mine", "acme/m:Q8_0"]


def test_what_a_killed_download_left_is_no_model_and_is_cleared_away(home):
    leftover = home.paths.models / "acme/m/.cache/huggingface/download/a.b.incomplete"
    leftover.parent.mkdir(parents=True)
    leftover.write_bytes(b"GGUF fo")
    assert "acme/m" not in home.run("models").stdout
    assert home.run("pull", "acme/m").returncode == 0
    assert not leftover.exists()


def test_a_download_that_was_cut_short_is_set_aside_and_fetched_again(home):
    home.run("pull", "acme/m")
    [file] = home.paths.models.rglob("*.gguf")
    file.write_bytes(EMPTY[:10])
    assert "is damaged" in home.run("pull", "acme/m").stderr
    assert file.read_bytes() == FILES["m-Q4_K_M.gguf"]
    assert file.with_suffix(".gguf.damaged").read_bytes() == EMPTY[:10]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("pull", "acme/m:Q2_K"), "It has BF16, Q4_K_M, Q8_0."),
        (("pull", "acme/other"), "no repository acme/other"),
        (("ask", "--model", "acme/m:BF16", "Hi"), "(2.0 GB) was not downloaded"),
    ],
)
def test_what_is_not_fetched_is_explained(home, arguments, said):
    result = home.run(*arguments)
    assert result.returncode == 1
    assert said in result.stderr


def test_a_quant_is_matched_whole_and_half_a_model_is_none():
    files = ["m-UD-Q4_K_M.gguf", "m.q4_k.gguf", "m-BF16.gguf", "m-Q8_0-00001-of-00002.gguf"]
    assert sorted(by_quant(files)) == ["BF16", "Q4_K", "UD-Q4_K_M"]


def test_an_outside_server_is_not_called_ready_unseen(upstreamed):
    assert "nothing to download" in upstreamed.run("pull").stdout
