"""`no_progress`: several steps with nothing new.

Each step is weighed by how sure it is that it was wasted. One that brings something new clears
the sum, so that only an unbroken stretch adds up. A model's thoughts count for nothing.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from demur.guards.sketch import likeness
from demur.guards.steps import Call, Outcome
from demur.guards.talk import Answer, Talk
from demur.guards.verdict import Fault
from demur.recent import Recent

_LIMIT = 4.0
_REPEAT = 1.0  # the same call, with the same result
_DOUBTFUL = 0.5
_UNLIKELY = 0.25
_POLL = 0.2  # of something unfinished, with no pause between

_ALIKE = 0.9
_FORGOTTEN_AFTER = 6  # steps, after which a second look may only be refreshing the memory
_REMEMBERED = 256


class _Sighting(NamedTuple):
    step: int
    world: int
    times: int


class NoProgress:
    def __init__(self) -> None:
        self._seen: Recent[int, None] = Recent(3 * _REMEMBERED)
        self._pairs: Recent[int, _Sighting] = Recent(_REMEMBERED)  # of a call and its result
        self._excused: Recent[int, float] = Recent(16)  # weight that falls due at the next repeat
        self._clock = 0
        self._world = 0  # counts the changes that the run has made or seen
        self._edits: deque[Call] = deque(maxlen=4)
        self._talks: deque[Talk] = deque(maxlen=4)
        self._wasted = 0.0
        self._steps = 0
        self._waited = False  # the last step was a pause
        self._stuck = False  # the last step was a failure seen before
        self._tweaked = False  # it answered such a failure with much the same edit
        self._scolded = False  # it was a reply that the harness refused

    def record(self, outcomes: Sequence[Outcome], *, trivial: bool) -> bool:
        """Take in a step's results, and say whether they were progress."""
        self._clock += 1
        weights = [self._weigh(outcome) for outcome in outcomes]
        # The same calls in other batches are a second attempt sooner than a cycle.
        regrouped = not self._saw("step", *sorted(outcome.call.key for outcome in outcomes))
        last = outcomes[-1]
        self._tweaked = self._stuck and weights[-1] == 0 and last.call.kind == "edit"
        self._stuck = last.failure is not None and weights[-1] is not None
        self._waited, self._scolded = last.call.kind == "wait", False
        known = [weight for weight in weights if weight is not None]
        if len(known) < len(weights):
            return self._add(_DOUBTFUL if trivial else None)
        return self._add(max(known) * _DOUBTFUL if regrouped else max(known))

    def record_talk(self, talk: Talk, answer: Answer | None) -> bool:
        """Take in a reply with no call, and what the harness said to it."""
        repeated = self._saw(talk.key, answer.key if answer else "")
        alike = self._is_like_recent(talk)
        self._talks.append(talk)
        self._saw("call", talk.key)
        self._scolded = answer is not None and answer.complains
        if repeated and (talk.waits or (answer is None and talk.terse)):
            return self._add(0.0)
        if repeated:
            return self._add(_POLL if answer and answer.under_way else _REPEAT)
        if self._scolded:
            # A strong model may get the format wrong several times, each differently, and recover.
            return self._add(_DOUBTFUL if alike else _UNLIKELY)
        return self._add(None)

    def check(self, calls: Sequence[Call]) -> Fault | None:
        """A call that the run has not tried is never held back."""
        if self._wasted < _LIMIT or not all(map(self._is_old, calls)):
            return None
        return self._fault(
            "Do not repeat those calls. Use what they showed, try another way, or say what stands "
            "in the way. If you are waiting for something, sleep between checks."
        )

    def check_talk(self, talk: Talk) -> Fault | None:
        """New words may be the final answer, unless the harness has been refusing such replies."""
        if self._wasted < _LIMIT or talk.waits:
            return None
        if not self._scolded and hash(("call", talk.key)) not in self._seen:
            return None
        return self._fault("Read the last message, and answer in the form that it asks for.")

    def _weigh(self, outcome: Outcome) -> float | None:
        call = outcome.call
        pair = hash((call.key, outcome.key))
        last = self._pairs.get(pair)
        known_call, known_output = self._saw("call", call.key), self._saw("output", outcome.key)
        if last is None and (known_call or (call.risk != "low" and not outcome.failure)):
            self._world += 1
        self._pairs[pair] = _Sighting(self._clock, self._world, last.times + 1 if last else 1)
        tweak = self._stuck and any(
            call.places == edit.places and likeness(call.words, edit.words) >= _ALIKE
            for edit in self._edits
        )
        if call.kind == "edit":
            self._edits.append(call)
        if outcome.progress:
            return None
        if last is None:
            if tweak and call.kind == "edit" and known_output:
                return 0.0
            rereads = known_output and outcome.substantial and call.kind == "read"
            return _UNLIKELY if rereads and not outcome.failure else None
        if call.waits or self._waited:
            return 0.0
        if outcome.under_way and not outcome.failure:
            return _POLL
        if outcome.empty or self._tweaked:
            return _DOUBTFUL
        # Checking everything again after a change is good work, until it proves to be a cycle.
        due = self._excused.pop(pair, 0.0)
        refreshes = last.times == 1 and self._clock - last.step > _FORGOTTEN_AFTER
        if not due and (last.world != self._world or refreshes):
            self._excused[pair] = _REPEAT
            return 0.0
        return _REPEAT + due

    def _add(self, weight: float | None) -> bool:
        if weight is None:
            self._wasted, self._steps = 0.0, 0
            self._excused.clear()
            return True
        self._wasted += weight
        self._steps += 1
        return False

    def _saw(self, *keys: str) -> bool:
        """Whether this has been seen before. From now on it has."""
        seen = (key := hash(keys)) in self._seen
        self._seen[key] = None
        return seen

    def _is_old(self, call: Call) -> bool:
        return hash(("call", call.key)) in self._seen and not (call.waits or self._waited)

    def _is_like_recent(self, talk: Talk) -> bool:
        return any(likeness(talk.words, other.words) >= _ALIKE for other in self._talks)

    def _fault(self, advice: str) -> Fault:
        return Fault("no_progress", f"The last {self._steps} steps brought nothing new.", advice)
