"""The screen of `demur top`: its layout, its keys, and the threads that talk to the daemon."""

import contextlib
import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import ClassVar
from urllib.parse import quote

from rich.text import Text
from textual import events, on
from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.message import Message
from textual.widgets import Static

from demur.cli.glance import Glance
from demur.cli.top import panels
from demur.cli.top.desk import Desk, Question
from demur.cli.top.snapshot import Power, Snapshot, power_of, take_snapshot
from demur.errors import DemurError
from demur.paths import Paths
from demur.status import one_line

# Each key, the answer that it gives, and its label.
_KEYS = {
    "y": ("yes", "yes"),
    "r": ("run", "for this run"),
    "a": ("always", "always here"),
    "n": ("no", "no"),
}
_HISTORY = 500


@dataclass
class _Polled(Message):
    snapshot: Snapshot


@dataclass
class _Undelivered(Message):
    question: Question
    cause: str


class Top(App[None]):
    TITLE = "demur top"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = None
    BINDINGS: ClassVar[list[BindingType]] = [("q", "quit"), ("ctrl+c", "quit")]
    # What is above the question has a fixed height, so that nothing pushes it about.
    CSS = """
    .panel { border: round $primary; padding: 0 1; }
    .panel { border-title-color: $text; border-subtitle-color: $text-muted; }
    #model, #power, #job, #stops { text-wrap: nowrap; text-overflow: ellipsis; }
    #machine { height: 6; }
    #model { width: 48; height: 100%; }
    #power { width: 1fr; height: 100%; }
    #model.away { text-wrap: wrap; }
    #job { height: 5; }
    #rest, #stops { height: 1fr; }
    #question { height: auto; max-height: 100%; border: heavy $warning; display: none; }
    #keys { height: 1; padding: 0 1; }
    """

    def __init__(self, paths: Paths, *, poll_s: float = 1.0) -> None:
        super().__init__()
        self.desk = Desk()
        self._daemon = Glance(paths)
        self._poll_s = poll_s
        self._leaving = threading.Event()
        self._snapshot = Snapshot(None, [], [])
        self._powers: deque[Power | None] = deque(maxlen=_HISTORY)
        self._on_screen: Question | None = None
        self._read_to_the_end = False
        self._model, self._power, self._job, self._stops = (
            Static(id=name, classes="panel") for name in ("model", "power", "job", "stops")
        )
        self._wording = Static(id="wording")
        self._question = VerticalScroll(id="question", classes="panel")
        self._question.can_focus = False
        self._keys = Static(id="keys")

    def compose(self) -> ComposeResult:
        yield Horizontal(self._model, self._power, id="machine")
        yield self._job
        with Vertical(id="rest"):
            with self._question:
                yield self._wording
            yield self._stops
        yield self._keys

    def on_mount(self) -> None:
        self._model.border_title, self._job.border_title = "Model", "Running"
        self._stops.border_title = "Recent stops"
        self.watch(self._question, "scroll_y", self._draw_keys, init=False)
        self.app_resume_signal.subscribe(self, lambda _: self._moved())
        # Its own thread, which quitting does not wait for: the daemon may hang.
        threading.Thread(target=self._poll, daemon=True).start()

    def on_unmount(self) -> None:
        self._leaving.set()

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)
        self._moved()

    def on_key(self, event: events.Key) -> None:
        view = self._question
        if event.key in _KEYS:
            self._answer(_KEYS[event.key][0], event.time)
        elif step := {"left": -1, "right": 1}.get(event.key):
            self.desk.turn(step)
        elif lines := {"up": -1, "down": 1}.get(event.key):
            view.scroll_relative(y=lines, animate=False, immediate=True)
        elif pages := {"pageup": -1, "pagedown": 1, "space": 1}.get(event.key):
            view.scroll_relative(
                y=pages * max(view.size.height - 1, 1), animate=False, immediate=True
            )
        elif event.is_printable:  # the person may be typing into the wrong window
            self.desk.disturb(event.time)
            self._draw_keys_once_settled()
        self._draw()

    @on(_Polled)
    def _take(self, message: _Polled) -> None:
        self._snapshot = snapshot = message.snapshot
        self._powers.append(power_of(snapshot.status))
        self.desk.update(snapshot.questions)
        self._draw()

    @on(_Undelivered)
    def _say_undelivered(self, message: _Undelivered) -> None:
        self.desk.put_back(message.question)
        text = one_line(f"Your answer was not taken. {message.cause}")
        self.notify(text, severity="warning", markup=False)

    def _poll(self) -> None:
        while not self._leaving.is_set():
            self._post(_Polled(take_snapshot(self._daemon)))
            self._leaving.wait(self._poll_s)

    def _post(self, message: Message) -> None:
        with contextlib.suppress(RuntimeError):  # the app has closed in the meantime
            self.post_message(message)

    def _answer(self, choice: str, pressed_at: float) -> None:
        if (question := self.desk.press(pressed_at)) is None:
            self._draw_keys_once_settled()
        elif choice in self._choices(question):
            self.desk.put_away(question)
            threading.Thread(target=self._deliver, args=(question, choice)).start()

    def _deliver(self, question: Question, choice: str) -> None:
        try:
            self._daemon.post(f"/v1/pending/{quote(question['id'], safe='')}", {"answer": choice})
        except (DemurError, OSError) as error:
            self._post(_Undelivered(question, str(error)))

    def _choices(self, question: Question) -> list[str]:
        """No kind of yes until the question's last line has been on the screen."""
        view = self._question
        if view.size.area and view.scroll_y >= view.max_scroll_y:
            self._read_to_the_end = True
        return question["choices"] if self._read_to_the_end else ["no"]

    def _draw(self) -> None:
        snapshot, powers = self._snapshot, list(self._powers)
        self._model.set_class(snapshot.status is None, "away")
        self._model.update(panels.model(snapshot))
        graph, self._power.border_subtitle = panels.power_graph(powers, *self._power.size)
        self._power.border_title = panels.power_title(powers)
        self._power.update(graph)
        self._job.border_subtitle = panels.queue(snapshot.status)
        self._job.update(panels.job(snapshot.status, self._job.size.width))
        self._stops.update(panels.stops(snapshot.stops))
        self._draw_question()
        self._draw_keys()

    def _draw_question(self) -> None:
        shown, questions = self.desk.shown, self.desk.questions
        self._question.display = shown is not None
        if shown:
            place = f"{questions.index(shown) + 1} of {len(questions)}"
            self._question.border_title = Text(f"Question {place}: {shown['reason']}")
        if shown is not self._on_screen:
            self._on_screen, self._read_to_the_end = shown, False
            self._wording.update(panels.question(shown) if shown else "")
            self._question.scroll_home(animate=False, immediate=True)
            self._moved()

    def _moved(self) -> None:
        shown = self.desk.shown

        def drawn() -> None:
            if self.desk.shown is shown:
                self.desk.drawn(time.monotonic())
                self._draw_keys_once_settled()

        self.desk.moving()
        self.call_after_refresh(drawn)

    def _draw_keys_once_settled(self) -> None:
        self.set_timer(self.desk.settle_s + 0.01, self._draw_keys)

    def _draw_keys(self) -> None:
        keys, shown = [], self.desk.shown
        if shown and not self.desk.settled(time.monotonic()):
            keys.append(("", "The answer keys work in a moment."))
        elif shown:
            choices = self._choices(shown)
            keys += [(key, label) for key, (choice, label) in _KEYS.items() if choice in choices]
            if "yes" not in choices:
                keys.append(("↓", "read to the end, to say yes"))
        if len(self.desk.questions) > 1:
            keys.append(("← →", "other questions"))
        hints = (
            Text.assemble((key, "bold yellow"), " " * bool(key), label)
            for key, label in (*keys, ("q", "quit"))
        )
        self._keys.update(Text("  ").join(hints))
