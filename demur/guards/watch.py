"""All the guards over one run: the one way in for the gateway, the guard API, hooks and replay."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from demur.chat import Message, Scores, Tool
from demur.classifier.action import Workspace
from demur.config import GuardSettings, Rule
from demur.fingerprint import Fingerprinter
from demur.guards import question
from demur.guards.change_size import ChangeSize
from demur.guards.high_stakes import HighStakes, rules_for
from demur.guards.history import MAX_THREADS, Histories, working_folder
from demur.guards.low_confidence import low_confidence, orders_only_reading
from demur.guards.masking import steady
from demur.guards.run_length import RunLength
from demur.guards.sightings import Sightings
from demur.guards.similar_prompt import SimilarPrompt
from demur.guards.steps import Proposal, Reader, Result, encodable
from demur.guards.talk import is_complaint, is_observation
from demur.guards.thread import Thread
from demur.guards.verdict import Fault, Reason, Verdict
from demur.recent import Recent

__all__ = ["Result", "Watch", "rules_for"]


class Watch:
    """One run. `now` is in monotonic seconds."""

    def __init__(
        self,
        settings: GuardSettings,
        rules: Sequence[Rule],
        fingerprint: Fingerprinter,
        workspace: Workspace,
        now: float,
    ) -> None:
        self.steps = 0
        self._settings = settings
        self._sightings = Sightings()
        self._workspace = replace(workspace, seen=self._sightings)
        self._reader = Reader(fingerprint)
        self._histories = Histories(fingerprint)
        self._threads: Recent[str, Thread] = Recent(MAX_THREADS)
        self._length = RunLength(settings, now)
        self._stakes = HighStakes(rules, fingerprint)
        self._size = ChangeSize(settings.max_changed_lines)
        self._prompts = SimilarPrompt(fingerprint)
        self._prompts_nudged: set[Reason] = set()
        self._silenced: set[Reason] = set(settings.off)
        self._heard: Recent[str, None] = Recent(32)
        self._scores: Scores | None = None  # None: there is no doubt to raise
        self._only_reading = False

    @property
    def folder(self) -> str | None:
        """The working folder, as given or as the agent's harness states it."""
        return self._workspace.cwd

    @property
    def unattended(self) -> bool:
        return self._stakes.unattended

    def leave_unattended(self) -> None:
        self._stakes.unattended = True

    def hear(self, text: str, scores: Scores) -> None:
        """The person's latest words. New ones may change everything, so loops start afresh."""
        if not text.strip() or is_observation(text) or (self._heard and is_complaint(text)):
            return
        heard = self._reader.fingerprint(steady(encodable(text)))
        if self._heard and heard not in self._heard:
            for thread in self._threads.values():
                thread.forget()
        self._heard[heard], self._scores = None, scores
        self._sightings.note(text)
        # "Check the README too", said while edits are under way, does not call them off.
        self._only_reading = not self._workspace.edited_files and orders_only_reading(text, scores)

    def follow(self, messages: Sequence[Message], now: float) -> str:
        """Take in what is new in a request's history, and return the history's thread."""
        if not messages:
            return ""
        name, new = self._histories.advance(messages)
        if self.folder is None and (name not in self._threads or not self.steps):
            self._workspace = replace(self._workspace, cwd=working_folder(messages))
        if name not in self._threads:
            self._workspace = self._sightings.opening(self._workspace, messages)
        thread = self._thread(name)
        # Some harnesses give a call's result in the person's role.
        results_as_user = all(message.role != "tool" for message in new)
        for message in new:
            is_result = results_as_user and message.role == "user" and thread.awaits_results()
            if message.role == "assistant" and not thread.awaits(message):
                thread.open(message, self._reader.proposals(message, (), self._workspace), now)
            elif message.role == "tool" or is_result:
                self.report(Result(message.tool_call_id or "", message.content), now, thread=name)
            elif message.role == "user":
                thread.answered(message.content)
        return name

    def before_step(
        self, now: float, *, thread: str = "", prompt: Sequence[Message] | None = None
    ) -> Verdict | None:
        """Whether the model may be called."""
        memory = self._thread(thread)
        if stop := self._earned(memory):
            return stop
        if prompt:
            if prompt[-1].role == "user":
                memory.answered(prompt[-1].content)
            fault = self._prompts.check(prompt)
            if fault is None:
                self._prompts_nudged.clear()
            elif verdict := self._escalate([fault], self._prompts_nudged):
                return verdict
        return self._ask(self._length.check(self.steps, now), ())

    def judge(
        self, reply: Message, tools: Sequence[Tool], now: float, *, thread: str = ""
    ) -> Verdict | None:
        """A finished reply, before anyone gets it."""
        memory = self._thread(thread)
        proposals = self._reader.proposals(reply, tools, self._workspace)
        memory.judged = reply, proposals
        self.steps += 1
        faults = memory.faults(reply, proposals, now)
        if verdict := self._earned(memory) or self._escalate(faults, memory.nudged):
            return replace(verdict, action=question.describe(proposals))
        asks = (
            self._stakes.check(proposals, self._workspace),
            low_confidence(self._scores, proposals, only_reading=self._only_reading),
            self._size.check(proposals),
            memory.cycles.check(proposals),
            *self._length.check(self.steps - 1, now),
        )
        return self._ask(asks, proposals)

    def deliver(self, reply: Message, now: float, *, thread: str = "") -> None:
        """The reply that was last judged has been let through."""
        memory = self._thread(thread)
        judged, proposals = memory.judged or (None, [])
        if judged is None or judged.tool_calls != reply.tool_calls:
            proposals = self._reader.proposals(reply, (), self._workspace)
        memory.judged = None
        memory.open(reply, proposals, now)
        self._histories.delivered(thread, reply)
        for proposal in proposals:
            self._size.record(proposal)

    def report(self, result: Result, now: float, *, thread: str = "") -> Verdict | None:
        """A delivered call's result. One that answers no call is ignored."""
        memory = self._thread(thread)
        if proposal := memory.take(result.call_id):
            outcome = self._reader.outcome(proposal, result)
            memory.record(proposal, outcome)
            self._stakes.record(outcome)
            failed = outcome.failure is not None
            self._workspace = self._sightings.after(
                self._workspace, proposal, result.output, failed=failed
            )
            # A chain that ends in a failing test has still made its edits.
            if failed and not proposal.action.parts:
                self._size.retract(proposal)
        return self._earned(memory)

    def grant(self, verdict: Verdict, *, for_run: bool = False) -> None:
        """A yes to an ask."""
        for permit in verdict.permits:
            if permit.reason == "high_stakes":
                if for_run and permit.lasting:
                    self._stakes.grant(permit)
            elif for_run or permit.reason == "low_confidence":
                self._silenced.add(permit.reason)
            elif permit.reason == "change_too_large":
                self._size.extend()
            elif permit.reason == "iteration_limit":
                for thread in self._threads.values():
                    thread.cycles.reset()
            else:
                self._length.extend(permit.reason)

    def _thread(self, name: str) -> Thread:
        thread = self._threads.get(name) or Thread(self._settings, self._reader)
        self._threads[name] = thread
        return thread

    def _earned(self, thread: Thread) -> Verdict | None:
        return thread.stop if thread.stop and thread.stop.reason not in self._silenced else None

    def _escalate(self, faults: Iterable[Fault], nudged: set[Reason]) -> Verdict | None:
        faults = [fault for fault in faults if fault.reason not in self._silenced]
        for fault in faults:
            if fault.firm and fault.reason in nudged:
                return Verdict("stop", fault.reason, f"{fault.finding} A warning did not help.")
        first = next((fault for fault in faults if fault.reason not in nudged), None)
        nudged.update(fault.reason for fault in faults)
        if first is None:
            return None
        leave = "" if any(fault.firm for fault in faults) else " If it is needed, call it again."
        return Verdict("nudge", first.reason, f"{first.finding} {first.advice}{leave}")

    def _ask(self, asks: Iterable[Verdict | None], proposals: Sequence[Proposal]) -> Verdict | None:
        raised = [ask for ask in asks if ask and ask.reason not in self._silenced]
        return question.combine(raised, proposals)
