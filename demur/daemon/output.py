"""What the engine makes of a draft, on its way to the client and the forecaster."""

import asyncio

from msgspec import structs

from demur.chat import Reasoning, Text, ToolCall
from demur.daemon.events import Events
from demur.daemon.job import Job
from demur.engine.protocol import CallText, Emitted, Progress
from demur.forecast.measures import Span
from demur.guards.repetitive_output import CallWatcher, TextWatcher
from demur.guards.verdict import Verdict


class Output:
    """Takes what the engine makes of one draft. Text goes on at once; calls are held."""

    def __init__(self, job: Job, events: Events, *, watching: bool) -> None:
        self.scope: asyncio.Timeout | None = None
        self._job = job
        self._events = events
        watchers = {Text: TextWatcher(), Reasoning: TextWatcher(), CallText: CallWatcher()}
        self._watchers = watchers if watching else {}
        self._loop: Verdict | None = None

    def take(self, event: Emitted) -> None:
        job = self._job
        job.progress = event if isinstance(event, Progress) else None
        match event:
            case Text() | Reasoning():
                job.written.append(event)
                job.deliver(event)
                self._watch(event)
            case CallText():
                self._watch(event)
            case ToolCall():
                job.written.append(event)
            case Span():
                job.spans.append(event)
                job.offer.forecaster.learn([event])
            case Progress():
                job.tell(event)
                self._events.publish("progress", run=job.run.id, **structs.asdict(event))

    @property
    def looped(self) -> bool:
        return self._loop is not None

    def take_loop(self) -> Verdict | None:
        loop, self._loop = self._loop, None
        return loop

    def _watch(self, event: Text | Reasoning | CallText) -> None:
        if (watcher := self._watchers.get(type(event))) and (loop := watcher.feed(event.text)):
            self._loop, self._watchers = loop, {}
            if self.scope and not self.scope.expired():
                self.scope.reschedule(0)
