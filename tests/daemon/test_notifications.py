"""Questions reach a person through `notify_command`, and on the desktop: real dunst under Xvfb."""

import asyncio
import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import pytest
from msgspec import structs

from demur.config import Settings
from demur.daemon import notifier
from demur.daemon.questions import Question
from tests.harness import DEMUR, gone, until, user
from tests.logged import logged_home
from tests.upstream import Upstream, call

BASH = [{"type": "function", "function": {"name": "bash"}}]
PUSH = "git push origin main"
QUESTION = Question("q1", "r1", "high_stakes", "Push? Proceed?", "Push it.", ("yes", "no"), 0.0)
# A bus that starts no service by itself.
BUS = """<busconfig><type>session</type><listen>unix:path={}</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"""
DUNSTRC = """[global]
markup = full
origin = top-left
offset = 0x0
width = 600
font = DejaVu Sans 11
dmenu = /bin/sh {}/menu
"""


@pytest.fixture(scope="module")
def daemon():
    with closing(Upstream()) as upstream, logged_home(upstream) as home:
        home.bus = home.paths.runtime_dir / "bus"
        home.env["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={home.bus}"
        yield home.start()


@pytest.fixture
def ask(daemon, meanwhile):
    """Has the model try a command. Gives the question, and the future of how the run stops."""

    def chat(task):
        return daemon.chat([user(task)], tools=BASH, max_tokens=None)["demur"]["stop_reason"]

    def ask(command=PUSH, task="Push the branch."):
        earlier = len(daemon.api.get("/v1/pending"))
        daemon.upstream.script.append(call("bash", command=command))
        stop = meanwhile(chat, task)
        return until(lambda: daemon.api.get("/v1/pending")[earlier:])[0], stop

    daemon.configure()
    yield ask
    for question in daemon.api.get("/v1/pending"):
        daemon.answer(question, "no")


def notify_with(daemon, command):
    daemon.configure(f"notify_command = {json.dumps(command)}")


def read_when_there(path):
    return until(lambda: path.exists() and path.read_text())


@pytest.mark.parametrize("form", [list, shlex.join])
def test_the_command_gets_the_question_as_data_and_never_as_code(daemon, ask, tmp_path, form):
    told, planted = tmp_path / "told", tmp_path / "planted"
    script = (
        "import json, os, sys; "
        "told = {k: v for k, v in os.environ.items() if k.startswith('DEMUR_')}; "
        "open(sys.argv[1], 'w').write(json.dumps(told | {'stdin': sys.stdin.read()}))"
    )
    notify_with(daemon, form([sys.executable, "-c", script, str(told)]))
    text = f"$(touch {planted}) `touch {planted}`; \0\x1b[2J"
    question, _ = ask(f"{PUSH} '{text}'", f"Push \0 $(touch {planted})")
    got = json.loads(read_when_there(told))
    for name in ("id", "run", "reason", "task", "question"):
        assert got[f"DEMUR_{name.upper()}"] == question[name]
    assert got["stdin"] == question["question"] + "\n"
    assert f"$(touch {planted})" in got["stdin"]
    assert "\x1b" not in got["stdin"]
    assert not planted.exists()


def test_the_command_can_answer(daemon, ask, tmp_path):
    wait = f"until [ -e {tmp_path}/go ]; do sleep 0.02; done"
    notify_with(daemon, f'{wait}; {shlex.join(DEMUR)} approve "$DEMUR_ID"')
    _, stop = ask()
    (tmp_path / "go").touch()
    assert stop.result() is None


@pytest.mark.parametrize(
    ("command", "logged"), [("exit 7", "ended with code 7"), (["/no/such"], "could not be run")]
)
def test_a_failing_command_is_logged_and_answers_nothing(daemon, ask, command, logged):
    notify_with(daemon, command)
    question, stop = ask()
    until(lambda: f"notify_command {logged}" in daemon.log)
    daemon.answer(question, "no")
    assert stop.result() == "declined"


def notifier_with(command):
    settings = SimpleNamespace(current=Settings(notify_command=command))
    questions = SimpleNamespace()
    return notifier.Notifier(settings, questions), questions


@pytest.mark.parametrize("ending", ["question", "daemon"])
async def test_a_hanging_command_ends_with_all_it_started(monkeypatch, tmp_path, ending):
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={tmp_path}/no-bus")
    telling, questions = notifier_with(f"sleep 600 & echo $! > {tmp_path}/pid; wait")
    # Too long for the pipe, which it never reads, and for the environment.
    questions.on_open(question := structs.replace(QUESTION, question="é" * 200_000))
    pid = int(await asyncio.to_thread(read_when_there, tmp_path / "pid"))
    if ending == "question":
        monkeypatch.setattr(notifier, "_COMMAND_GRACE_S", 0)
        questions.on_close(question)
    else:
        await telling.close()
    assert await asyncio.to_thread(until, lambda: gone(pid))
    await telling.close()


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def session_bus(path):
    if not shutil.which("dbus-daemon"):
        pytest.skip("needs dbus-daemon")
    (config := path.with_suffix(".conf")).write_text(BUS.format(path))
    command = "dbus-daemon", f"--config-file={config}", "--nofork", "--print-address"
    with running(*command, stdout=subprocess.PIPE) as bus:
        assert bus.stdout.readline()
        yield


def test_no_bus_is_harmless(daemon, ask):
    question, stop = ask()
    until(lambda: "there is no session bus" in daemon.log)
    daemon.answer(question, "yes")
    assert stop.result() is None


def test_a_bus_with_no_notification_server_is_harmless(daemon, ask):
    with session_bus(daemon.bus):
        question, stop = ask()
        until(lambda: "there is no notification server" in daemon.log)
    daemon.answer(question, "yes")
    assert stop.result() is None


class Desktop:
    def __init__(self, folder, env):
        self.folder, self.env, self._dunst = folder, env, ExitStack()
        (folder / "dunstrc").write_text(DUNSTRC.format(folder))

    def run(self, *command):
        return subprocess.run(command, env=self.env, capture_output=True, text=True).stdout

    def start_dunst(self):
        command = "dunst", "-config", self.folder / "dunstrc"
        self._dunst.enter_context(running(*command, env=self.env, stdout=subprocess.DEVNULL))
        until(lambda: self.shown() == 0)

    def stop_dunst(self):
        self._dunst.close()

    def shown(self):
        count = self.run("dunstctl", "count", "displayed").strip()
        return int(count) if count.isdecimal() else None

    def shows(self, count):
        return until(lambda: self.shown() == count)

    def press(self, label, nth=1):
        """dunst draws no buttons: it offers them in a menu."""
        (self.folder / "menu").write_text(f"grep '^#{label}' | sort -t '[' -k 2n | sed -n {nth}p")
        self.run("dunstctl", "context")

    def notify(self, text):
        """As another program would."""
        return self.run(sys.executable, "-c", _NOTIFY, text)


_NOTIFY = """
import asyncio, sys
from dbus_fast import Message
from dbus_fast.aio import MessageBus
async def main():
    name = "org.freedesktop.Notifications"
    body = ["other", 0, "", sys.argv[1], "", [], {}, 0]
    call = Message(name, "/" + name.replace(".", "/"), name, "Notify", signature="susssasa{sv}i",
                   body=body)
    print((await (await MessageBus().connect()).call(call)).body[0])
asyncio.run(main())
"""


class TestOnTheDesktop:
    @pytest.fixture(scope="class")
    @staticmethod
    def _desktop(daemon, tmp_path_factory):
        if not all(map(shutil.which, ("dunst", "Xvfb", "xdotool"))):
            pytest.skip("needs dunst, Xvfb and xdotool")
        screen = "Xvfb", "-displayfd", "1", "-screen", "0", "640x240x24", "-nolisten", "tcp"
        with session_bus(daemon.bus), running(*screen, stdout=subprocess.PIPE) as xvfb:
            folder = tmp_path_factory.mktemp("desktop")
            env = {
                "PATH": os.environ["PATH"],
                "HOME": str(folder),
                "LANG": "C.UTF-8",
                "DISPLAY": f":{xvfb.stdout.readline().strip()}",
                "DBUS_SESSION_BUS_ADDRESS": f"unix:path={daemon.bus}",
            }
            desktop = Desktop(folder, env)
            try:
                desktop.start_dunst()
                yield desktop
            finally:
                desktop.stop_dunst()

    @pytest.fixture
    def desktop(self, _desktop):
        _desktop.run("dunstctl", "close-all")
        _desktop.shows(0)
        return _desktop

    @pytest.mark.parametrize(("button", "reason"), [("Proceed", None), ("Stop", "declined")])
    def test_a_button_answers(self, desktop, ask, button, reason):
        _, stop = ask()
        desktop.shows(1)
        desktop.press(button)
        assert stop.result() == reason
        desktop.shows(0)

    def test_a_button_answers_its_own_question_only(self, daemon, desktop, ask):
        first, _ = ask()
        desktop.shows(1)
        _, stop = ask("git push origin other", "Push the other branch.")
        desktop.shows(2)
        desktop.press("Proceed", nth=2)
        assert stop.result() is None
        assert daemon.api.get("/v1/pending") == [first]

    def test_it_is_withdrawn_once_answered_elsewhere(self, daemon, desktop, ask):
        question, _ = ask()
        desktop.shows(1)
        daemon.answer(question, "no")
        assert desktop.shows(0)

    @pytest.mark.parametrize(
        "gesture",
        ["dunstctl close", *(f"xdotool mousemove 300 20 click {button}" for button in (1, 3))],
    )
    def test_dismissing_it_or_clicking_its_body_is_no_answer(self, daemon, desktop, ask, gesture):
        question, stop = ask()
        desktop.shows(1)
        until(lambda: desktop.run(*gesture.split()) or desktop.shown() == 0)
        daemon.answer(question, "no")
        assert stop.result() == "declined"

    def test_its_default_action_only_offers_the_buttons(self, daemon, desktop, ask):
        offered = desktop.folder / "offered"
        (desktop.folder / "menu").write_text(f"cat > {offered}")
        question, stop = ask()
        desktop.shows(1)
        desktop.run("dunstctl", "action", "0")
        assert "#Stop" in read_when_there(offered)
        daemon.answer(question, "no")
        assert stop.result() == "declined"

    def test_markup_in_an_agents_text_stays_text(self, daemon, desktop, ask):
        markup = '<span size="1">--force</span> <a href="x">&amp;</a>'
        question, _ = ask(f"{PUSH} '{markup}\0'", "Push <b>it</b> & go.")
        desktop.shows(1)
        daemon.answer(question, "no")
        desktop.shows(0)
        history = json.loads(desktop.run("dunstctl", "history"))["data"][0]
        body = next(b for row in history if question["id"] in (b := row["body"]["data"]))
        assert '&lt;span size="1"&gt;--force&lt;/span&gt; &lt;a href="x"&gt;&amp;amp;' in body
        assert "<" not in body

    def test_a_new_servers_notification_is_not_withdrawn_in_its_place(self, daemon, desktop, ask):
        desktop.stop_dunst()
        desktop.start_dunst()
        question, stop = ask()
        desktop.shows(1)
        desktop.stop_dunst()
        desktop.start_dunst()  # it counts from the start again
        desktop.notify("Tea is ready")
        daemon.answer(question, "yes")
        assert stop.result() is None
        ask("git push origin other", "Push the other branch.")
        assert desktop.shows(2)
