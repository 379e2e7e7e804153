import ctypes
import os
import subprocess
import sys
import time
from pathlib import Path
from queue import SimpleQueue

import pynvml
import pytest

from demur.cli.obtain import propose, warn_of_unused_card
from demur.engine.build import has_gpu_backend
from demur.engine.worker import llama
from demur.forecast.measures import Device
from demur.hardware.cpu import total_ram_bytes
from demur.hardware.meter import Meter
from demur.hardware.monitor import Monitor, busiest_load, visible
from demur.hardware.nvidia import Card, diagnose, glance
from demur.hardware.rivals import Program, Rivals, identify
from tests.fake_gpu import GIB, Machine, card

NO_SENSORS = {"counter_w": None, "instant_w": None, "average_w": None}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    machine = Machine(tmp_path)
    machine.plug_in(monkeypatch.setattr)
    machine.set(card())
    return machine


def test_a_card_is_read_in_si_units_and_nvml_is_closed_again(machine):
    machine.set(card(load=40, processes={7: GIB, 8: None}))
    (read,) = glance()
    assert read == Card(
        name="RTX 3090",
        uuid=card()["uuid"],
        address="0000:0a:00.0",
        vram_total_bytes=24 * GIB,
        vram_used_bytes=GIB,
        vram_free_bytes=22.75 * GIB,
        power_w=310,
        energy_j=pytest.approx(330 * time.monotonic(), abs=330 * 60),
        load=0.4,
        processes={7: GIB, 8: None},
    )
    assert machine.calls == ["open", "close"]


def test_an_old_driver_is_read_through_its_older_queries(machine):
    missing = {"MemoryInfo_v2": pynvml.NVML_ERROR_FUNCTION_NOT_FOUND}
    machine.set(card(errors=missing, instant_w=None, counter_w=None))
    (read,) = glance()
    assert (read.vram_total_bytes, read.power_w, read.energy_j) == (24 * GIB, 300, None)


@pytest.mark.parametrize(
    ("fields", "init_error", "said"),
    [
        ({"driver": None}, 0, "driver is not loaded"),
        ({"driver": "nouveau"}, 0, "nouveau"),
        ({}, pynvml.NVML_ERROR_DRIVER_NOT_LOADED, "driver is not loaded"),
        ({}, pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, "libnvidia-ml.so.1"),
        ({}, pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH, "differ in version"),
        ({}, pynvml.NVML_ERROR_NO_PERMISSION, "permissions"),
        ({}, pynvml.NVML_ERROR_UNKNOWN, "error 999"),
        ({"errors": {"*": pynvml.NVML_ERROR_GPU_IS_LOST}}, 0, "fallen off the bus"),
        (NO_SENSORS, 0, "RTX 3090 reports neither power nor energy"),
    ],
)
def test_each_fault_is_named(machine, fields, init_error, said):
    machine.set(card(**fields), init_error=init_error)
    assert said in diagnose()
    assert not machine.nvml_open


def test_a_sound_card_and_one_lent_to_a_virtual_machine_are_no_fault(machine):
    assert diagnose() is None
    machine.set(card(driver="vfio-pci"), init_error=pynvml.NVML_ERROR_DRIVER_NOT_LOADED)
    assert diagnose() is None
    assert glance() == []


def test_a_server_on_a_machine_with_no_card_is_not_told_to_get_a_driver(machine, monkeypatch):
    monkeypatch.setattr("demur.hardware.pci.nvidia_slots", list)
    machine.set(init_error=pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)
    monitor = Monitor(visible, (samples := SimpleQueue()).put)
    sample = samples.get(timeout=10)
    monitor.close()
    assert (sample.cards, sample.problem) == ([], None)


def test_a_sleeping_card_is_not_woken_to_be_looked_at(machine, capsys):
    machine.set(card(asleep=True, load=99))
    assert (diagnose(), busiest_load(), propose().name) == (None, None, "qwen3.5-4b")
    warn_of_unused_card()
    assert "assumed to have 6 GiB" in capsys.readouterr().err
    assert machine.calls == []


def test_an_rtx_3090_is_offered_the_9b(machine):
    assert propose().title == "Qwen3.5 9B Q4_K_M"
    assert not machine.nvml_open


@pytest.mark.skipif(has_gpu_backend(), reason="this is a GPU build")
def test_a_card_beside_a_cpu_build_gets_the_documented_line(machine, capsys):
    warn_of_unused_card()
    notice, line = capsys.readouterr().err.splitlines()
    assert "RTX 3090" in notice
    page = (Path(__file__).parents[2] / "docs/install.md").read_text()
    assert line.strip().partition(" --python")[0] in page


@pytest.mark.parametrize(
    ("variable", "chosen", "seen"),
    [
        ("GPU-2f", (), [2]),
        ("GPU-2f", ("GPU-1F6E",), [1]),
        ("", (), []),
        ("1", (), [1, 2]),
    ],
)
def test_cards_are_chosen_by_uuid_and_never_by_number(monkeypatch, variable, chosen, seen):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", variable)
    assert [n for n in (1, 2) if visible(Card("GPU", card(n)["uuid"]), chosen)] == seen


def test_a_devices_properties_are_laid_out_as_llama_cpp_has_them():
    llama.lib.llama_backend_init()
    cpu = llama._ggml("by_type", ctypes.c_void_p, ctypes.c_int)(0)
    device = llama.Gpu("CPU", cpu)
    assert (device.free_bytes(), device.address()) == (total_ram_bytes(), None)


def metered(*cards, ago_s=0):
    """Each card is its (joules, watts) at one-second steps."""
    meter = Meter(None, Device("RTX 3090", gpu=True, threads=1))
    start = time.monotonic() - ago_s
    for second, readings in enumerate(zip(*cards, strict=True)):
        sample = [Card("GPU", str(n), energy_j=j, power_w=w) for n, (j, w) in enumerate(readings)]
        meter.take(start + second, sample)
    draw = meter.so_far()
    return round(draw.energy_j / draw.seconds), draw.source


def test_energy_comes_from_the_counter_then_the_sensor_then_an_assumption():
    assert metered([(0, 300), (330, 300), (660, 300)]) == (330, "measured")
    assert metered([(None, 100), (None, 300), (None, 300)]) == (250, "measured")
    assert metered([(None, None)] * 3) == metered() == (250, "assumed")


def test_a_counter_that_restarts_or_jumps_is_not_believed():
    assert metered([(9000, None), (9330, None), (5, None), (335, None)]) == (330, "measured")
    assert metered([(0, 300), (90_000, 300)]) == (300, "measured")


def test_cards_add_up_and_one_without_sensors_makes_the_sum_an_assumption():
    counting = [(0, None), (330, None)]
    assert metered(counting, [(None, 100)] * 2) == (430, "measured")
    assert metered(counting, [(None, None)] * 2) == (580, "assumed")


def test_a_card_that_falls_silent_is_no_longer_called_measured():
    assert metered([(0, 300), (330, 300), (None, None)], ago_s=60) == (330, "assumed")


def test_a_job_on_the_cpu_is_charged_for_cpu_time():
    meter = Meter(os.getpid(), Device("CPU", gpu=False, threads=1))
    started = time.process_time()
    while time.process_time() - started < 0.3:
        pass
    draw = meter.so_far()
    assert (draw.energy_j, draw.source) == (pytest.approx(3, rel=0.3), "assumed")


WORKER, BROWSER, GAME = range(3)
PROGRAMS = Program("python", "ours"), Program("firefox", "desktop"), Program("game", "other")


def rival(*steps, total=24, load=0.0, listed=True):
    """Each step is the GiB that others hold. The model, of 6 GiB, is idle after the first."""
    rivals = Rivals(PROGRAMS.__getitem__)
    for index, step in enumerate(steps):
        held = {pid: int(gib * GIB) for pid, gib in ({WORKER: 6} | step).items()}
        used = sum(held.values())
        sample = Card(
            "GPU",
            vram_used_bytes=used,
            vram_free_bytes=total * GIB - used,
            load=load,
            processes=held if listed else dict.fromkeys(held),
        )
        if name := rivals.see(sample, idle=index > 0):
            return name
    return None


def test_a_program_that_claims_vram_is_a_rival_even_bit_by_bit():
    assert rival({}, {GAME: 3}) == "game"
    assert rival({GAME: 0.2}, {GAME: 0.6}, {GAME: 1}, {GAME: 1.3}) == "game"


def test_a_small_program_is_a_rival_only_if_it_keeps_the_card_busy():
    assert rival({}, *[{GAME: 0.4}] * 9, load=0.3) is None
    assert rival({}, *[{GAME: 0.4}] * 2, load=0.95) is None
    assert rival({}, *[{GAME: 0.4}] * 3, load=0.95) == "game"


def test_the_desktop_is_a_rival_only_once_the_card_is_full():
    steps = {BROWSER: 0.5}, *[{BROWSER: 2.9}] * 5
    assert rival(*steps, load=0.9) is None
    assert rival(*steps, total=9) == "another program"


def test_neither_what_was_there_first_nor_the_model_itself_is_a_rival():
    assert rival(*[{GAME: 17.9}] * 5, load=1) is None
    assert rival({}, {}, {WORKER: 23.9}) is None


def test_where_nvml_gives_only_a_total_a_large_rise_is_a_rival():
    assert rival({}, {WORKER: 9}, {WORKER: 9, BROWSER: 1}, listed=False) is None
    assert rival({}, {}, {GAME: 3}, listed=False) == "another program"


def test_programs_are_told_apart_by_ancestry_and_command_line():
    waiting = [sys.executable, "-c", "print(flush=True); input()", "--type=gpu-process"]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        kinds = [identify(child.pid, worker).kind for worker in (os.getpid(), None)]
        child.communicate(b"\n")
    assert kinds == ["ours", "desktop"]
    assert identify(child.pid, None) == ("another program", "other")
