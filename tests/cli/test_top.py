"""`demur top` against a real daemon, driven by Textual's pilot at 80x24."""

import asyncio
import math
import threading
import uuid
from contextlib import asynccontextmanager

from demur.cli.top import panels
from demur.cli.top.app import Top
from demur.cli.top.desk import Desk
from demur.cli.top.snapshot import Power, Snapshot, power_of
from tests.upstream import Say

A, B, C = ({"id": name} for name in "abc")
PUSH = "git push origin main"


def desk_with(*questions):
    desk = Desk(settle_s=1)
    desk.update(list(questions))
    desk.drawn(0)
    return desk


def test_a_key_answers_only_a_question_that_has_stood_still():
    assert desk_with(A).press(0.9) is None
    assert desk_with(A).press(1) == A


def test_a_key_meant_for_a_question_that_was_answered_elsewhere_misses_the_next():
    (desk := desk_with(A, B)).update([B])
    assert desk.press(50) is None  # not drawn yet
    desk.drawn(50)
    assert desk.press(49.9) is None  # it waited in the input queue
    assert desk.press(50.2) is None
    assert desk.press(52) == B


def test_a_held_key_answers_one_question():
    desk = desk_with(A, B)
    desk.put_away(desk.press(5))
    desk.drawn(5)
    assert not any(desk.press(5.6 + repeat / 30) for repeat in range(300))


def test_questions_that_come_and_go_do_not_displace_the_one_on_show():
    (desk := desk_with(B)).update([A, B, C])
    desk.update([B, C])
    assert desk.press(1) == B


def test_an_answered_question_comes_back_only_if_its_answer_was_lost():
    (desk := desk_with(A)).put_away(A)
    desk.update([A])
    assert desk.shown is None
    desk.put_back(A)
    desk.update([A])
    assert desk.shown == A


def test_the_graph_starts_at_zero_and_leaves_a_gap_for_an_unknown_reading():
    history = [Power(100, "measured"), None, Power(200, "measured")]
    graph, scale = panels.power_graph(history, 4, 2)
    assert (graph.plain, scale.plain) == ("   █\n █ █", "0 to 200 W")


def test_cards_are_added_up_only_when_each_has_a_reading():
    def idle(*readings):
        return {"working": None, "gpus": [{"power_w": watts} for watts in readings]}

    assert power_of(idle(30, 20)) == Power(50, "measured")
    assert power_of(idle(30, None)) is power_of(idle()) is None


def test_the_model_panel_has_each_cards_vram_and_any_pause(scripted):
    card = {"name": "RTX 3090", "vram_used_bytes": 6e9, "vram_total_bytes": 24e9, "power_w": 330}
    status = scripted.status() | {"gpus": [card], "paused": {"reason": "user", "remaining_s": 600}}
    lines = panels.model(Snapshot(status, [], [])).plain.splitlines()
    assert lines[1:3] == ["Paused for another 10 min", "RTX 3090: 6.0 GB of 24.0 GB, 330 W"]


def raise_question(home, command=PUSH, task="Push the branch."):
    run = uuid.uuid4().hex
    home.api.post("/v1/guard/start", {"run": run, "task": task})
    action = {"run": run, "tool": "bash", "arguments": {"command": command}, "on_ask": "return"}
    home.api.post("/v1/guard/before_action", action)
    return home.api.get("/v1/pending")[-1]


def answer_to(home, question):
    return next(row["answer"] for row in home.rows("questions") if row["id"] == question["id"])


def screen(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


async def eventually(condition):
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110  (there is no event to wait for)
            await asyncio.sleep(0.02)


async def shows(pilot, text):
    await eventually(lambda: text in screen(pilot.app))


async def settle(pilot):
    await pilot.pause()
    pilot.app.desk.settle_s = 0
    await shows(pilot, "n no")


@asynccontextmanager
async def top(home):
    """No question settles until the test says so."""
    app = Top(home.paths, poll_s=0.1)
    app.desk.settle_s = math.inf
    async with app.run_test(size=(80, 24)) as pilot:
        yield pilot


async def test_one_key_answers_the_question_on_show_and_none_before_it_settles(scripted):
    first = raise_question(scripted)
    second = raise_question(scripted, "git push origin '[bold]x[/]'", "[red]Push \x1b[2J it")
    async with top(scripted) as pilot:
        await shows(pilot, PUSH)
        await pilot.press("y", "right")
        await shows(pilot, "git push origin '[bold]x[/]'")
        assert r"[red]Push \x1b[2J it" in screen(pilot.app)
        await settle(pilot)
        await pilot.press("r")
        await eventually(lambda: answer_to(scripted, second))
        await shows(pilot, "Question 1 of 1")
    assert (answer_to(scripted, first), answer_to(scripted, second)) == (None, "run")


async def test_a_long_action_cannot_be_approved_until_its_end_has_been_shown(scripted):
    question = raise_question(scripted, "".join(f"git push origin b{n}\n" for n in range(11)))
    async with top(scripted) as pilot:
        await shows(pilot, "git push origin b0")
        await settle(pilot)
        await pilot.press("y")
        assert pilot.app.desk.shown == question
        assert "Proceed?" not in screen(pilot.app)
        await pilot.press("space", "space")
        await shows(pilot, "Proceed?")
        await pilot.press("y")
        await eventually(lambda: answer_to(scripted, question) == "yes")


async def test_it_shows_the_running_job_the_queue_and_then_the_stop(scripted, meanwhile):
    release = threading.Event()

    def pieces():
        yield "Once"
        release.wait(60)

    scripted.upstream.script.append(Say(pieces()))
    try:
        async with top(scripted) as pilot:
            replies = [meanwhile(scripted.chat, "Tell [b]a tale.", {"X-Demur-Run": "tale"})]
            await shows(pilot, "allowed")
            assert "Tell [b]a tale." in screen(pilot.app)
            replies.append(meanwhile(scripted.chat, "And another."))
            await shows(pilot, "1 queued")
            scripted.api.post(f"/v1/runs/{scripted.status()['working']['run']}/stop", {})
            await shows(pilot, "cancelled  demur: Tell [b]a tale.")
    finally:
        release.set()
    assert [reply.result()["demur"]["stop_reason"] for reply in replies] == ["cancelled", None]


async def test_it_outlives_the_daemon_and_picks_up_the_next(scripted):
    raise_question(scripted)
    async with top(scripted) as pilot:
        await shows(pilot, PUSH)
        await asyncio.to_thread(scripted.stop)
        await shows(pilot, "The daemon is not running")
        assert PUSH not in screen(pilot.app)
        await asyncio.to_thread(scripted.start)
        raise_question(scripted, "git push origin next")
        await shows(pilot, "git push origin next")


def test_without_a_terminal_it_names_the_commands_that_need_none(scripted):
    result = scripted.run("top")
    assert (result.returncode, "demur status" in result.stderr) == (1, True)
