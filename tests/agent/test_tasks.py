"""Scheduled tasks: on a simulated clock with real probes, then through the real daemon."""

import asyncio
import json
import os
from datetime import datetime
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from demur.agent.journal import Journal
from demur.agent.tools import Toolbox
from demur.config_file import load_settings
from demur.ledger.store import Ledger
from demur.scheduler import agent_child
from demur.scheduler.task_plan import read_plans
from demur.scheduler.tasks import Result, Tasks
from tests.harness import gone, until
from tests.upstream import call

BERLIN = ZoneInfo("Europe/Berlin")
HOUR = 3600


def task(name="inbox", folder=".", **fields):
    table = {"name": name, "prompt": "Sort the inbox.", "folder": str(folder)} | fields
    return "[[tasks]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in table.items())


class Simulation:
    def __init__(self, folder, config, start="2026-10-23 00:00"):
        self.folder, self.wakes, self.announced = folder, [], []
        self.clock = datetime.fromisoformat(start).replace(tzinfo=BERLIN).timestamp()
        self.busy, self.outcome = None, "done"
        (folder / "config.toml").write_text(config)
        self.change()
        self.restart()

    def restart(self):
        config = self.folder / "config.toml"
        self.tasks = Tasks(self, Ledger(self.folder / "demur.db"), BERLIN)
        self.tasks.set_plans(read_plans(load_settings(config).tasks, config))

    def change(self):
        with (self.folder / "inbox").open("a") as inbox:
            inbox.write("mail\n")

    async def live(self, seconds):
        end = self.clock + seconds
        while (due := self.tasks.next_beat_at()) < end:
            self.clock = max(due, self.clock)
            await self.tasks.beat()
        self.clock = end

    def now(self):
        return self.clock

    def reason_to_wait(self):
        return self.busy

    def approved_since(self, run):
        return False

    async def run_agent(self, plan, run, done):
        self.wakes.append(f"{datetime.fromtimestamp(self.clock, BERLIN):%a %H:%M}")
        return Result(self.outcome, "Sorted.")

    def announce(self, name, text):
        self.announced.append(text)


@pytest.mark.parametrize("probe", [{"watch": ["inbox"]}, {"probe": "wc -l inbox"}])
async def test_a_day_of_beats_with_three_changes_wakes_the_model_three_times(tmp_path, probe):
    day = Simulation(tmp_path, task(every="5m", **probe))
    for _ in range(3):
        await day.live(6 * HOUR)
        day.change()
    await day.live(6 * HOUR)
    assert day.wakes == ["Fri 06:00", "Fri 12:00", "Fri 18:00"]
    assert day.announced == ["Sorted."] * 3


class Working(Simulation):
    """Its agent makes real changes. Someone else may make one during the first run."""

    def __init__(self, folder, step, meanwhile, **probe):
        (folder / "work").mkdir()
        (folder / "work/old").touch()
        self.step, self.meanwhile = step, meanwhile
        super().__init__(folder, task(folder="work", every="5m", **probe))

    async def run_agent(self, plan, run, done):
        self.wakes.append(run)
        journal = Journal(self.folder / "undo", run, plan.folder)
        tools = Toolbox(plan.folder, journal, SimpleNamespace(show=print), read_only=False)
        name, arguments = self.step
        tools.call(name, json.dumps(arguments).replace("RUN", run))
        if len(self.wakes) == 1:
            await asyncio.sleep(0.03)
            self.meanwhile(plan.folder)
        return Result("done", "", footprint=tools.footprint)


WRITE = "write_file", {"path": "summary", "content": "RUN"}
COMMAND = "shell", {"command": "echo RUN > summary; rm -f old"}


@pytest.mark.parametrize(
    ("probe", "step", "meanwhile", "wakes"),
    [
        ({"watch": ["."]}, WRITE, id, 1),
        ({"watch": ["."]}, COMMAND, id, 1),
        ({"probe": "cat *"}, WRITE, id, 1),
        ({"watch": ["."]}, WRITE, lambda work: (work / "new").touch(), 2),
        ({"watch": ["."]}, WRITE, lambda work: (work / "summary").write_text("mine"), 2),
        ({"watch": ["."]}, WRITE, lambda work: (work / "old").unlink(), 2),
        ({"watch": ["."]}, COMMAND, lambda work: (work / "new").touch(), 2),
        ({"probe": "ls"}, ("read_file", {"path": "."}), lambda work: (work / "new").touch(), 2),
    ],
)
async def test_only_other_peoples_changes_wake_a_task(tmp_path, probe, step, meanwhile, wakes):
    day = Working(tmp_path, step, meanwhile, **probe)
    await day.live(1)
    (tmp_path / "work/mail").write_text("mail")
    await day.live(0.5 * HOUR)
    assert len(day.wakes) == wakes


async def test_a_child_that_hangs_is_ended_with_all_that_it_started(tmp_path, monkeypatch):
    hang = ["bash", "-c", "trap '' TERM; setsid sleep 300 & echo $! > pid; wait"]
    monkeypatch.setattr(agent_child, "_command", lambda *_: hang)
    monkeypatch.setattr(agent_child, "_BEYOND_BUDGET_S", 0.2)
    monkeypatch.setattr(agent_child, "_GRACE_S", 0.2)
    plan = SimpleNamespace(folder=tmp_path, settings=SimpleNamespace(budget=0.1))
    result = await agent_child.run_child(plan, "run", (), os.environ)
    assert (result.outcome, "unfinished" in result.summary) == ("error", True)
    until(lambda: gone(int((tmp_path / "pid").read_text())), 5)


async def test_no_action_needed_is_silent(tmp_path):
    day = Simulation(tmp_path, task(every="1h"))
    day.outcome = "no_action_needed"
    await day.live(2.5 * HOUR)
    assert (len(day.wakes), day.announced) == (2, [])


async def test_missed_beats_make_one_and_a_change_meanwhile_is_seen(tmp_path):
    day = Simulation(tmp_path, task(every="1h") + task("mail", every="1h", watch=["inbox"]))
    await day.live(1)
    day.clock += 30 * HOUR
    day.change()
    day.restart()
    await day.live(0.5 * HOUR)
    assert len(day.wakes) == 2


async def test_a_task_waits_for_the_machine_and_loses_no_change(tmp_path):
    day = Simulation(tmp_path, task(cron="0 9 * * *", watch=["inbox"]))
    await day.live(1)
    day.change()
    day.busy = "on battery"
    await day.live(11 * HOUR)
    assert (day.wakes, day.tasks.rows()[0]["state"]) == ([], "waiting: on battery")
    day.busy = None
    await day.live(HOUR)
    assert day.wakes == ["Fri 11:01"]


async def test_a_task_that_keeps_failing_backs_off_and_recovers(tmp_path):
    day = Simulation(tmp_path, task(every="5m"))
    day.outcome = "error"
    await day.live(10 * HOUR)
    assert len(day.wakes) == 7
    day.outcome = "done"
    await day.live(2 * HOUR)
    assert len(day.wakes) > 20


@pytest.mark.parametrize(
    ("schedule", "wakes"),
    [
        ({"cron": "0 9 * * 0"}, ["Sun 09:00"]),
        ({"cron": "0 9 * * 7"}, ["Sun 09:00"]),
        ({"cron": "0 9 23 * sun"}, ["Fri 09:00", "Sun 09:00"]),
        ({"cron": "30 2 * * *"}, ["Fri 02:30", "Sat 02:30", "Sun 02:30"]),  # the clocks go back
        ({"cron": "@daily"}, ["Sat 00:00", "Sun 00:00"]),
        ({"every": "20h", "active_hours": "22:00-06:00"}, ["Fri 22:00", "Sat 22:00", "Sun 22:00"]),
    ],
)
async def test_schedules_mean_what_they_mean_to_cron(tmp_path, schedule, wakes):
    days = Simulation(tmp_path, task(**schedule))
    await days.live(72.5 * HOUR)
    assert days.wakes == wakes


@pytest.mark.parametrize(
    "fault",
    [
        {"cron": "61 * * * *"},
        {"cron": "0 0 31 2 *"},
        {"every": "soon"},
        {"evry": "5m"},
        {"active_hours": "9 to 5", "every": 600},
        {"watch": ["nowhere"], "every": 600},
        {"probe": "no-such-program", "every": 600},
    ],
)
async def test_a_fault_names_the_task_and_the_line_once_and_the_others_go_on(tmp_path, fault):
    day = Simulation(tmp_path, task("bad", **fault) + task(every="1h"))
    await day.live(1.5 * HOUR)
    assert len(day.wakes) == 1
    assert len(day.announced) == 2
    assert "line 5: task 'bad'" in day.announced[0]


def finished(home, outcome):
    return until(lambda: [t for t in home.api.get("/v1/tasks") if t.get("outcome") == outcome])[0]


def test_an_unknown_program_waits_till_morning_and_a_yes_resumes_the_task(scripted, tmp_path):
    (script := tmp_path / "frobnicate").write_text("#!/bin/sh\ntouch ran\n")
    script.chmod(0o755)
    scripted.chat("Measure the model.")
    scripted.upstream.script.append(call("shell", command="echo x >> count"))
    scripted.upstream.script += [call("shell", command="./frobnicate")] * 2
    settings = f'notify_command = "cat >> {tmp_path}/told"\n[budget]\nanswer_within = 0.1\n'
    scripted.configure(settings + task(folder=tmp_path, every="1d", prompt="Run ./frobnicate"))
    assert scripted.run("tasks", "--run", "inbox").returncode == 0
    finished(scripted, "high_stakes")
    assert "HAND BACK TO HUMAN" in scripted.run("tasks").stdout
    assert not (tmp_path / "ran").exists()

    scripted.answer(scripted.question(), "yes")
    assert finished(scripted, "done")["summary"] == "Done."
    assert (tmp_path / "ran").exists()
    told = scripted.upstream.requests[-1]["messages"][0]["content"]
    assert "Do not repeat them: go on from there.\n- ran `echo x >> count`" in told
    until(lambda: "Done." in (tmp_path / "told").read_text())


def test_on_the_tiny_model_a_task_needs_a_measurement_and_keeps_to_its_budget(home, tmp_path):
    home.configure(task(folder=tmp_path, every="1d", budget="0.2s"))
    home.start().api.post("/v1/tasks/inbox/run", {})
    finished(home, "unknown_model_pricing")
    assert home.status()["model"]["state"] == "unloaded"
    home.chat("Hi")
    home.api.post("/v1/tasks/inbox/run", {})
    assert "limit" in finished(home, "budget_exceeded")["summary"]
