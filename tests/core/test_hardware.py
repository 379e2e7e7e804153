"""NVML is faked at pynvml's own functions, with its units and its errors."""

import os
import time
from pathlib import Path
from types import SimpleNamespace

import pynvml
import pytest

from demur.cli.obtain import propose, warn_of_unused_card
from demur.engine.build import has_gpu_backend
from demur.forecast.measures import Device
from demur.hardware import meter
from demur.hardware.meter import Meter
from demur.hardware.nvidia import Nvml


def failing(code):
    def query(*_):
        raise pynvml.NVMLError(code)

    return query


@pytest.fixture
def card(monkeypatch):
    """An RTX 3090 whose counter says 330 W, and whose lagging power sensor says 300 W."""
    opened = []
    functions = {
        "nvmlInit": lambda: opened.append(1),
        "nvmlShutdown": opened.pop,
        "nvmlDeviceGetCount": lambda: 1,
        "nvmlDeviceGetHandleByIndex": lambda index: f"handle {index}",
        "nvmlDeviceGetName": lambda _: "NVIDIA GeForce RTX 3090",
        "nvmlDeviceGetMemoryInfo": lambda _: SimpleNamespace(total=24 * 2**30),
        "nvmlDeviceGetPowerUsage": lambda _: 300_000,
        "nvmlDeviceGetTotalEnergyConsumption": lambda _: int(time.monotonic() * 330_000),
    }
    for name, function in functions.items():
        monkeypatch.setattr(pynvml, name, function)
    monkeypatch.setattr(meter, "_COUNTER_MIN_S", 0.1)
    return opened


def watts(nvml):
    running = Meter(os.getpid(), Device("RTX 3090", gpu=True, threads=1), nvml)
    time.sleep(0.3)
    draw = running.stop()
    return pytest.approx(draw.energy_j / draw.seconds, rel=0.04), draw.source


def test_energy_comes_from_the_counter_then_the_sensor_then_an_assumption(card, monkeypatch):
    unsupported = failing(pynvml.NVML_ERROR_NOT_SUPPORTED)
    assert watts(Nvml()) == (330, "measured")
    monkeypatch.setattr(pynvml, "nvmlDeviceGetTotalEnergyConsumption", unsupported)
    assert watts(Nvml()) == (300, "measured")
    monkeypatch.setattr(pynvml, "nvmlDeviceGetPowerUsage", unsupported)
    assert watts(Nvml()) == (250, "assumed")


def test_a_job_on_the_cpu_is_charged_for_cpu_time_and_leaves_the_card_asleep(card):
    running = Meter(os.getpid(), Device("CPU", gpu=False, threads=1), Nvml())
    started = time.process_time()
    while time.process_time() - started < 0.3:
        pass
    draw = running.stop()
    assert (draw.energy_j, draw.source) == (pytest.approx(3, rel=0.3), "assumed")
    assert not card


def test_no_driver_means_no_cards(monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlInit", failing(pynvml.NVML_ERROR_DRIVER_NOT_LOADED))
    assert Nvml().cards() == []
    assert Nvml().read(1) == (None, None)


def test_an_rtx_3090_is_offered_the_9b(card):
    assert propose().title == "Qwen3.5 9B Q4_K_M"
    assert not card


@pytest.mark.skipif(has_gpu_backend(), reason="this is a GPU build")
def test_a_card_beside_a_cpu_build_gets_the_readmes_line(card, capsys):
    warn_of_unused_card()
    notice, line = capsys.readouterr().err.splitlines()
    assert "RTX 3090" in notice
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    assert line.strip().partition(" --python")[0] in readme
