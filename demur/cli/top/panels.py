"""What each panel says. All of it is `Text`, so that nobody's words are read as markup."""

import time
from collections.abc import Sequence
from typing import Any

from rich.text import Text

from demur.cli.top.snapshot import Power, Snapshot
from demur.display import printable
from demur.ledger.report import Stop
from demur.status import gpu_line, one_line, pause_phrase, progress_line
from demur.units import format_duration, format_energy

_LEVELS = " ▁▂▃▄▅▆▇█"


def model(snapshot: Snapshot) -> Text:
    """What matters most comes first, since the panel may not have room for it all."""
    if (status := snapshot.status) is None:
        return Text(one_line(snapshot.trouble), "bold")
    loaded, unload_in_s = status["model"], status["unload_in_s"]
    lines = [Text.assemble((loaded["state"], "bold"), " ", one_line(loaded["name"] or "no model"))]
    if status["paused"]:
        lines.append(Text(pause_phrase(status["paused"]).capitalize(), "bold yellow"))
    if status["config_error"]:
        lines.append(Text("Config not in force: demur doctor", "bold yellow"))
    if status["gpu_problem"]:
        lines.append(Text("GPU problem: demur status", "bold yellow"))
    lines += (Text(one_line(gpu_line(gpu))) for gpu in status["gpus"])
    if unload_in_s is not None:
        lines.append(Text(f"Unloads in {format_duration(round(unload_in_s))}"))
    if loaded.get("context"):
        layers = f"{loaded['gpu_layers']} of {loaded['layers']} layers on the GPU"
        lines.append(Text(layers if loaded["gpu_layers"] else "On the CPU, no VRAM"))
        lines.append(Text(f"Context of {loaded['context']:,} tokens"))
    return Text("\n").join(lines)


def power_title(history: Sequence[Power | None]) -> Text:
    now = history[-1] if history else None
    return Text(f"Power: {now.watts:.0f} W, {now.source}" if now else "Power: no reading")


def power_graph(history: Sequence[Power | None], width: int, height: int) -> tuple[Text, Text]:
    """A column for each reading, from zero up, and the scale. An unknown reading is a gap."""
    shown = [*[None] * width, *history][-width:] if width > 0 else []
    peak = max((power.watts for power in shown if power), default=0)
    graph = Text()
    for row in reversed(range(height)):
        for power in shown:
            eighths = max(round(8 * height * power.watts / peak), 1) if power and peak else 0
            style = "green" if power and power.source == "measured" else "dim"
            graph.append(_LEVELS[min(max(eighths - 8 * row, 0), 8)], style)
        graph.append("\n" if row else "")
    return graph, Text(f"0 to {peak:.0f} W" if peak else "")


def job(status: dict[str, Any] | None, width: int) -> Text:
    if status is None:
        return Text()
    if not (working := status["working"]):
        text = Text("Nothing is running.")
        if (last := status["last_task"]) and last["watt_hours"] is not None:
            cost = f"{format_energy(last['watt_hours'])} ({last['power_source']})"
            text.append(f"\nThe last request took {format_duration(last['seconds'])} and {cost}.")
        return text
    spent_s, allowance_s = working["spent_s"], working["allowance_s"]
    label = f" {format_duration(round(spent_s))} of {format_duration(allowance_s)} allowed"
    share, room = min(spent_s / allowance_s, 1) if allowance_s else 1, max(width - 28, 0)
    filled = round(share * room)
    return Text.assemble(
        (one_line(working["task"]), "bold"),
        "\n",
        ("█" * filled, "yellow" if share > 0.8 else "green"),
        ("░" * (room - filled), "dim"),
        f"{label}\n{progress_line(working)}",
    )


def queue(status: dict[str, Any] | None) -> Text:
    return Text(f"{status['queue']} queued" if status else "")


def question(asked: dict[str, Any]) -> Text:
    task = one_line(asked["task"])
    return Text.assemble((f"Task: {task}\n", "dim"), (printable(asked["question"]), "bold"))


def stops(rows: Sequence[Stop]) -> Text:
    lines = [
        Text.assemble(
            (time.strftime("%a %H:%M  ", time.localtime(stop.started_at)), "dim"),
            (stop.reason, "bold"),
            "  ",
            one_line(f"{stop.client}: {stop.task}"),
        )
        for stop in rows
    ]
    return Text("\n").join(lines) if lines else Text("None in the last week.", "dim")
