"""The daemon's status in words, for the terminal, a status bar and systemd."""

from typing import Any

from demur.display import printable
from demur.units import format_duration, format_energy, format_size


def status_line(status: dict[str, Any]) -> str:
    model, last = status["model"], status["last_task"]
    parts = [f"{model['name'] or 'model'} {model['state']}"]
    if paused := status.get("paused"):
        parts.append(pause_phrase(paused))
    if status["unload_in_s"] is not None:
        parts.append(f"unloads in {format_duration(round(status['unload_in_s']))}")
    if status["queue"]:
        parts.append(f"{status['queue']} queued")
    if status["pending"]:
        parts.append(f"{status['pending']} waiting for an answer")
    if last:
        parts.append(f"last task {format_duration(last['seconds'])}{_and_energy(last)}")
    return one_line(", ".join(parts))


def status_lines(status: dict[str, Any]) -> list[str]:
    """A daemon that has outlived an upgrade may lack the newer fields."""
    lines = [status_line(status)]
    if placement := _placement_line(status["model"]):
        lines.append(placement)
    lines += map(gpu_line, status.get("gpus", ()))
    if problem := status.get("gpu_problem"):
        lines.append(problem)
    if working := status["working"]:
        lines += f"Working on: {working['task']}", progress_line(working)
    return [one_line(line) for line in lines]


def config_line(status: dict[str, Any]) -> str:
    return f"The config's last edit is not in force. {status['config_error']}"


def pause_phrase(paused: dict[str, Any]) -> str:
    if paused["reason"] == "suspend":
        return "paused while the machine sleeps"
    if (left_s := paused["remaining_s"]) is None:
        return "paused until `demur resume`"
    return f"paused for another {format_duration(round(left_s))}"


def _placement_line(model: dict[str, Any]) -> str | None:
    if not model.get("context"):
        return None
    layers = f"{model['gpu_layers']} of {model['layers']} layers on the GPU"
    return f"{layers}, context of {model['context']:,} tokens"


def gpu_line(gpu: dict[str, Any]) -> str:
    used, total, power_w = gpu["vram_used_bytes"], gpu["vram_total_bytes"], gpu["power_w"]
    known = used is not None and total is not None
    vram = f"{format_size(used)} of {format_size(total)}" if known else "VRAM unknown"
    return f"{gpu['name']}: {vram}" + ("" if power_w is None else f", {power_w:.0f} W")


def progress_line(working: dict[str, Any]) -> str:
    progress, left_s = working["progress"], working.get("seconds_left")
    done = f"{working['reply_tokens']:,} tokens"
    if progress:
        done = f"{progress['stage']} {progress['fraction']:.0%}"
    left = "" if left_s is None else f", ~{format_duration(round(left_s))} left"
    return f"{done}{_and_energy(working)} so far{left}"


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def _and_energy(cost: dict[str, Any]) -> str:
    if cost.get("watt_hours") is None:
        return ""
    return f" and {format_energy(cost['watt_hours'])} ({cost['power_source']})"
