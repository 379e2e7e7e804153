"""NVIDIA cards that are not there.

The real pynvml runs on a stand-in for libnvidia-ml, so its structs, units and errors are its own.
The kernel's PCI list is a folder. A worker is told of the same cards, and computes on the CPU.
"""

# ruff: noqa: N802 - the functions have NVML's names

import ctypes
import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pynvml

from demur.hardware import pci

GIB = 2**30
MODEL_BYTES, RESERVED_BYTES = 6 * GIB, GIB // 4


def card(number=1, **fields):
    """An RTX 3090. Its three sensors disagree, so that a test can tell which one was used."""
    return {
        "name": "NVIDIA GeForce RTX 3090",
        "uuid": f"GPU-{number:x}f6e2b1c-0000-4000-8000-00000000000{number:x}",
        "address": f"0000:{number + 9:02x}:00.0",
        "total": 24 * GIB,
        "counter_w": 330,
        "instant_w": 310,
        "average_w": 300,
        "load": 0,
        "processes": {},
        "errors": {},  # NVML's code for a function, or for "*"
        "driver": "nvidia",
        "asleep": False,
    } | fields


class Machine:
    """Its state is in files, so that a test can change it under a running daemon."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def set(self, *cards, init_error=0, hang=False, cuda=True):
        for each in cards:
            device = self.folder / "pci" / each["address"]
            (device / "power").mkdir(parents=True, exist_ok=True)
            (device / "vendor").write_text("0x10de\n")
            (device / "class").write_text("0x030000\n")
            status = "suspended" if each["asleep"] else "active"
            (device / "power/runtime_status").write_text(f"{status}\n")
            (device / "driver").unlink(missing_ok=True)
            if each["driver"]:
                (device / "driver").symlink_to(f"../../drivers/{each['driver']}")
        state = {"cards": cards, "init_error": init_error, "hang": hang, "cuda": cuda}
        (staged := self.folder / "state.new").write_text(json.dumps(state))
        staged.replace(self.folder / "state")

    @property
    def state(self):
        return json.loads((self.folder / "state").read_text())

    @property
    def calls(self):
        log = self.folder / "calls"
        return log.read_text().split() if log.exists() else []

    @property
    def nvml_open(self):
        return self.calls.count("open") > self.calls.count("close")

    def log(self, word):
        with (self.folder / "calls").open("a") as log:
            log.write(f"{word}\n")

    def held(self, each):
        """The VRAM of each process on a card."""
        marks = self.folder.glob(f"{each['uuid']}.*")
        workers = {int(mark.suffix[1:]): MODEL_BYTES for mark in marks}
        alive = {pid: size for pid, size in workers.items() if psutil.pid_exists(pid)}
        return alive | {int(pid): size for pid, size in each["processes"].items()}

    def free(self, each):
        return each["total"] - RESERVED_BYTES - sum(filter(None, self.held(each).values()))

    def plug_in(self, patch=setattr):
        patch(pynvml, "nvmlLib", _Library(self))
        patch(pynvml, "_nvmlGetFunctionPointer_cache", {})
        patch(pci, "DEVICES", self.folder / "pci")

    def environment(self):
        """For a daemon, its workers and the commands."""
        (self.folder / "sitecustomize.py").write_text(
            f"from tests.fake_gpu import Machine\nMachine({str(self.folder)!r}).take_over()\n"
        )
        return {"PYTHONPATH": f"{self.folder}:{Path(__file__).parents[1]}"}

    def take_over(self):
        from demur.engine import build

        self.plug_in()
        build.has_gpu_backend = lambda: True
        if "demur.engine.worker" in sys.orig_argv:
            self._take_over_cuda()

    def _take_over_cuda(self):
        from demur.engine.worker import llama

        def gpus():
            llama.lib.llama_backend_init()
            names = tuple(os.environ.get("CUDA_VISIBLE_DEVICES", "GPU-").split(","))
            cards = enumerate(self.state["cards"] if self.state["cuda"] else ())
            return [llama.Gpu(c["name"], n) for n, c in cards if c["uuid"].startswith(names)]

        def properties(gpu):
            each = self.state["cards"][gpu.handle]
            return SimpleNamespace(memory_free=self.free(each), device_id=each["address"].encode())

        def load_model(path, params, devices, real=llama.load_model):
            for gpu in devices:
                (self.folder / f"{self.state['cards'][gpu.handle]['uuid']}.{os.getpid()}").touch()
            return real(path, params, [])

        llama.gpus, llama.Gpu._properties, llama.load_model = gpus, properties, load_model


class _Library:
    """libnvidia-ml.so.1: each function fills in its arguments, and returns a code."""

    def __init__(self, machine):
        self._machine = machine

    def nvmlInitWithFlags(self, _):
        self._machine.log("refused" if (code := self._machine.state["init_error"]) else "open")
        return code

    def nvmlShutdown(self):
        self._machine.log("close")
        return 0

    def nvmlDeviceGetCount_v2(self, count):
        count._obj.value = len(self._machine.state["cards"])
        return 0

    def nvmlDeviceGetHandleByIndex_v2(self, index, handle):
        ctypes.cast(handle, ctypes.POINTER(ctypes.c_void_p))[0] = index.value + 1
        return 0

    def __getattr__(self, symbol):
        name = symbol.removeprefix("nvmlDeviceGet")
        answer = getattr(_Library, f"_{name}")

        def query(handle, *arguments):
            while self._machine.state["hang"]:
                self._machine.log("hung")
                time.sleep(0.05)
            if not self._machine.nvml_open:
                return pynvml.NVML_ERROR_UNINITIALIZED
            each = self._machine.state["cards"][ctypes.cast(handle, ctypes.c_void_p).value - 1]
            if code := each["errors"].get(name) or each["errors"].get("*"):
                return code
            return answer(self, each, *(getattr(a, "_obj", a) for a in arguments)) or 0

        return query

    def _Name(self, each, text, _):
        text.value = each["name"].encode()

    def _UUID(self, each, text, _):
        text.value = each["uuid"].encode()

    def _PciInfo_v3(self, each, info):
        info.busId = f"0000{each['address'].upper()}".encode()

    def _MemoryInfo(self, each, memory):
        memory.total, memory.free = each["total"], self._machine.free(each)
        memory.used = memory.total - memory.free

    def _MemoryInfo_v2(self, each, memory):
        self._MemoryInfo(each, memory)
        memory.reserved, memory.used = RESERVED_BYTES, memory.used - RESERVED_BYTES

    def _TotalEnergyConsumption(self, each, millijoules):
        if each["counter_w"] is None:
            return pynvml.NVML_ERROR_NOT_SUPPORTED
        millijoules.value = (
            int(time.monotonic() * 10) * 100 * each["counter_w"]
        )  # ten steps a second
        return 0

    def _PowerUsage(self, each, milliwatts):
        milliwatts.value = 1000 * (each["average_w"] or 0)
        return 0 if each["average_w"] else pynvml.NVML_ERROR_NOT_SUPPORTED

    def _FieldValues(self, each, _, fields):
        known = fields[0].fieldId == pynvml.NVML_FI_DEV_POWER_INSTANT and each["instant_w"]
        fields[0].nvmlReturn = 0 if known else pynvml.NVML_ERROR_NOT_SUPPORTED
        fields[0].value.uiVal = 1000 * known if known else 0xDEAD  # undefined on failure

    def _UtilizationRates(self, each, rates):
        rates.gpu = each["load"]

    def _ComputeRunningProcesses_v3(self, each, count, rows):
        held = self._machine.held(each).items()
        return _listed([row for row in held if str(row[0]) not in each["processes"]], count, rows)

    def _GraphicsRunningProcesses_v3(self, each, count, rows):
        return _listed([(int(pid), size) for pid, size in each["processes"].items()], count, rows)


def _listed(processes, count, rows):
    room, count.value = count.value, len(processes)
    if room < len(processes):
        return pynvml.NVML_ERROR_INSUFFICIENT_SIZE
    for row, (pid, size) in zip(rows or (), processes, strict=False):
        row.pid, row.usedGpuMemory = pid, 2**64 - 1 if size is None else size
    return 0
