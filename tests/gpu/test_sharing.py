"""The real daemon and the real tiny model, on cards that `tests.fake_gpu` makes up."""

import json
import os
import shutil
import tempfile

import psutil
import pynvml
import pytest

from demur.errors import DemurError
from tests.fake_gpu import GIB, MODEL_BYTES, Machine, card
from tests.gpu import fake_logind
from tests.harness import NEVER_END, STORY, Home, Screen, gone, text_of, until, user

QUIET = 'guards.off = ["repetitive_output"]'
ENDLESS = {"logit_bias": NEVER_END, "max_tokens": 1500}


@pytest.fixture(scope="module")
def _running(tiny):
    with tempfile.TemporaryDirectory(prefix="demur-") as folder:
        home = Home(folder, tiny)
        home.machine = Machine(folder)
        home.machine.set(card(1), card(2))
        home.env |= home.machine.environment()
        home.env.pop("CUDA_VISIBLE_DEVICES", None)
        home.system_bus = home.machine.folder / "system-bus"  # nothing listens, in most tests
        home.env["DBUS_SYSTEM_BUS_ADDRESS"] = f"unix:path={home.system_bus}"
        try:
            yield home.start()
        finally:
            home.stop()


@pytest.fixture
def desk(_running):
    """A running daemon, with its model set to the first of two cards."""
    _running.machine.set(card(1), card(2))
    _running.configure(QUIET, 'gpus = ["GPU-1f6e"]\ncontext = 2048')
    yield _running
    _running.machine.set(card(1), card(2))
    _running.api.post("/v1/resume", {})


def stream(home, prompt=STORY, **fields):
    body = {"messages": [user(prompt)], "temperature": 0, "max_tokens": 4, "stream": True} | fields
    with home.http as http, http.stream("POST", "/v1/chat/completions", json=body) as response:
        for line in response.iter_lines():
            if line.startswith("data: {"):
                yield json.loads(line[6:])


def told(chunks, field):
    return [value for chunk in chunks if (value := chunk.get("demur", {}).get(field))]


def text_in(chunks):
    return "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)


def writing(home, tokens=3):
    until(lambda: (home.status()["working"] or {}).get("reply_tokens", 0) >= tokens)
    return home.status()["model"]["pid"]


def test_only_the_chosen_card_is_metered_and_only_while_the_model_is_on_it(desk):
    desk.machine.set(card(1, counter_w=90, instant_w=90), card(2, counter_w=None))
    desk.configure(QUIET, 'gpus = ["GPU-2f6e"]\ncontext = 2048')
    desk.unload()
    until(lambda: not desk.machine.nvml_open)
    calls = desk.machine.calls
    assert desk.run("estimate", "Hello").returncode == 0
    assert (desk.machine.calls, desk.status()["gpus"]) == (calls, [])

    cost = desk.chat("Hello")["demur"]["cost"]
    assert cost["power_source"] == "measured"
    assert 3600 * cost["watt_hours"] / cost["seconds"] == pytest.approx(310)
    shown = {
        "name": "RTX 3090",
        "uuid": card(2)["uuid"],
        "vram_used_bytes": MODEL_BYTES,
        "vram_total_bytes": 24 * GIB,
        "power_w": 310,
    }
    until(lambda: desk.status()["gpus"] == [shown])
    assert desk.status()["gpu_problem"] is None

    desk.unload()
    assert desk.status()["gpus"] == []
    until(lambda: not desk.machine.nvml_open)


def test_a_running_job_shows_time_left_and_energy_so_far(desk):
    chunks = stream(desk, **ENDLESS)
    running = (each for chunk in chunks for each in told([chunk], "running"))
    first, second = next(running), next(running)
    working = desk.status()["working"]
    chunks.close()
    assert 0 < first["watt_hours"] < second["watt_hours"] <= working["watt_hours"]
    assert (working["power_w"], working["power_source"]) == (310, "measured")
    assert working["seconds_left"] > 0
    assert 0 < working["spent_s"] < working["allowance_s"]


def test_ask_shows_them_under_the_answer(desk):
    screen = Screen(desk, "ask", STORY)
    worker = psutil.Process(writing(desk))
    worker.suspend()  # or a fast machine would finish first
    screen.expect("so far (measured)")
    worker.resume()
    screen.expect("so far (measured)\x1b8")
    assert " left, " in screen.text
    screen.type("\x03")
    until(lambda: not desk.status()["working"])


def test_a_driver_that_hangs_or_loses_the_card_holds_nothing_up(desk):
    desk.chat("Hello")
    desk.machine.set(card(1), card(2), hang=True)
    until(lambda: "hung" in desk.machine.calls)
    assert desk.chat("Hello")["demur"]["cost"]["power_source"] == "assumed"
    desk.machine.set(card(1, errors={"*": pynvml.NVML_ERROR_GPU_IS_LOST}), card(2))
    assert "fallen off the bus" in until(lambda: desk.status()["gpu_problem"])
    until(lambda: desk.status()["gpus"][0]["vram_used_bytes"] is None)
    desk.unload()


def test_a_game_that_starts_in_mid_reply_gets_the_card_when_the_reply_ends(desk, meanwhile):
    reply = meanwhile(desk.chat, STORY, logit_bias=NEVER_END, max_tokens=40)
    worker = writing(desk)
    desk.machine.set(card(1, processes={os.getpid(): 4 * GIB}), card(2))
    assert reply.result()["usage"]["completion_tokens"] == 40
    until(lambda: gone(worker))
    until(lambda: not desk.machine.nvml_open)


def test_a_pause_frees_the_card_in_mid_reply_and_the_text_comes_out_the_same(desk, meanwhile):
    fields = {"logit_bias": NEVER_END, "max_tokens": 60, "temperature": 1, "seed": 7}
    desk.chat(STORY, max_tokens=1)  # so that both replies start from the same cache
    whole = text_of(desk.chat(STORY, **fields))
    parked = meanwhile(list, stream(desk, **fields))
    worker = writing(desk)
    status = desk.api.post("/v1/pause", {})
    assert gone(worker)
    assert status["paused"] == {"reason": "user", "remaining_s": None}
    assert (status["model"]["state"], status["gpus"]) == ("unloaded", [])

    newcomer = meanwhile(desk.chat, "Hello")
    until(lambda: desk.status()["queue"] == 2 and not desk.workers())
    desk.unload()  # it does not wait behind the parked work
    assert "paused" not in desk.run("resume").stdout
    assert text_in(parked.result()) == whole
    assert told(parked.result(), "notice") == ["Paused until `demur resume`."]
    assert newcomer.result()["demur"]["stop_reason"] is None


def test_a_pause_with_a_duration_ends_by_itself(desk):
    assert (
        3000 < json.loads(desk.run("pause", "1h", "--json").stdout)["paused"]["remaining_s"] <= 3600
    )
    desk.api.post("/v1/pause", {"seconds": 0.1})
    until(lambda: desk.status()["paused"] is None)
    with pytest.raises(DemurError, match="seconds"):
        desk.api.post("/v1/pause", {"seconds": -1})


@pytest.mark.parametrize(
    ("free_mib", "said", "device"),
    [(1100, "layers fit in your RTX 3090", "RTX 3090 and CPU"), (200, "no room", "CPU")],
)
def test_a_full_card_is_said_aloud_quoted_again_and_not_learned_from(desk, free_mib, said, device):
    def timings():
        return [row for row in desk.rows("timings") if "cut to" not in row["profile"]]

    desk.unload()
    before = timings()
    taken = int(23.75 * GIB) - free_mib * 2**20
    desk.machine.set(card(1, processes={os.getpid(): taken}), card(2))
    chunks = list(stream(desk))
    assert [quote["device"] for quote in told(chunks[:-1], "quote")] == ["RTX 3090", device]
    assert said in told(chunks, "notice")[0]
    assert text_in(chunks).startswith("[demur] ")
    assert said in desk.status()["gpu_problem"]
    assert desk.chat("Hello")["demur"]["quote"]["device"] == device
    assert timings() == before
    desk.unload()
    assert desk.status()["gpu_problem"] is None


def test_cuda_failing_to_start_is_said_aloud(desk):
    desk.unload()
    desk.machine.set(card(1), card(2), cuda=False)
    calls = desk.machine.calls.count("open")
    chunks = list(stream(desk))
    assert told(chunks, "quote")[0]["device"] == "CPU"
    assert "CUDA found no card" in told(chunks, "notice")[0]
    assert desk.machine.calls.count("open") == calls
    desk.unload()


@pytest.mark.skipif(not shutil.which("dbus-daemon"), reason="needs dbus-daemon")
def test_suspend_waits_for_the_model_to_leave_and_the_reply_goes_on_after_it(desk, meanwhile):
    desk.unload()
    with fake_logind.running(desk.system_bus) as logind:
        logind.delay_s = 1
        reply = meanwhile(desk.chat, STORY, logit_bias=NEVER_END, max_tokens=60)
        worker = writing(desk)
        until(lambda: logind.delayed)
        assert logind.asked == [["sleep", "demur", "Unloading the model", "delay"]]
        psutil.Process(worker).suspend()  # as slow to leave as can be
        logind.prepare_for_sleep(True)
        until(lambda: not logind.delayed, timeout=30)
        assert gone(worker)
        assert desk.status()["paused"]["reason"] == "suspend"

        desk.api.post("/v1/pause", {})
        logind.prepare_for_sleep(False)
        until(lambda: desk.status()["paused"]["reason"] == "user")
        desk.api.post("/v1/resume", {})
        assert reply.result()["usage"]["completion_tokens"] == 60
        until(lambda: logind.delayed)
        logind.prepare_for_sleep(True)
        until(lambda: desk.status()["paused"])
    until(lambda: not desk.status()["paused"])  # with the bus gone, no waking would be heard
