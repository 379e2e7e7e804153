"""What the context holds, and the cheapest way from there to a new prompt.

Invariant: the context has decoded exactly `self._tokens[:self._length]`, and each checkpoint was
taken after a prefix of them. A checkpoint restored onto any other prefix gives wrong logits with
no error, so they are dropped together with the tokens that they follow.
"""

from collections.abc import Iterator

import numpy as np

from demur.engine.protocol import Prompt
from demur.engine.worker.cache import PromptCache
from demur.engine.worker.context import Context, State, Tokens
from demur.engine.worker.snapshot import Outline, Snapshot, common_length

_MAX_CHECKPOINTS = 6  # about 50 MiB each for Qwen3.5
_WORTH_KEEPING_TOKENS = 16
_RESTORE_SPEEDUP = 64  # restoring a token against reading it, at the least
_WORTH_A_CHECKPOINT_TOKENS = 256


class Memory:
    def __init__(self, context: Context, cache: PromptCache) -> None:
        self.context = context
        self.parked = False
        self._cache = cache
        self._tokens = np.empty(context.size, np.int32)
        self._length = 0
        self._turn_end = 0
        self._checkpoints: dict[int, State] = {}
        self._wanted: set[int] = set()  # where the prompt being read needs checkpoints

    def outline(self) -> Outline:
        stops = None if self.context.rewinds else tuple(sorted(self._checkpoints))
        return Outline(self._tokens[: self._length].copy(), stops, self._turn_end, self.parked)

    def seek(self, tokens: Tokens, prompt: Prompt) -> int:
        """Come to hold the longest start of `tokens` that needs no reading. Returns its length."""
        held = self.outline()
        length = held.reusable(tokens)
        branch = common_length(held.tokens, tokens)
        entry, cached = self._cache.best(tokens)
        # A parked reply needs its very own state: the same tokens, read in other batches, give
        # logits that differ in their last bits.
        resumed = held.resumed_by(tokens)
        recall = entry is not None and (
            cached - length > len(entry.outline.tokens) // _RESTORE_SPEEDUP
            or (cached >= length and entry.outline.resumed_by(tokens) and not resumed)
        )
        if recall or not (resumed or held.outdated_by(tokens)):
            self.put_away()
        if entry and recall:
            branch = max(branch, common_length(entry.outline.tokens, tokens))
            if not self._cache.recall(entry, self._restore):
                self.clear()
                return self.seek(tokens, prompt)
            length = cached
            if entry.outline.resumed_by(tokens):
                self._cache.drop(entry)
        self._cache.trim()
        self._rewind(length)
        self._turn_end = prompt.turn_end
        self._wanted = set() if self.context.rewinds else set(prompt.anchors)
        # Where two prompts have parted, a third probably will: a date late in a system prompt.
        if self._wanted and branch - self._length >= _WORTH_A_CHECKPOINT_TOKENS:
            self._wanted.add(branch)
        return self._length

    def read(self, tokens: Tokens) -> Iterator[int]:
        """Decode the rest of `tokens`, yielding the length held after each batch."""
        while self._length < len(tokens):
            if self._length in self._wanted and self._length not in self._checkpoints:
                self._take_checkpoint()
            ahead = (stop for stop in self._wanted if stop > self._length)
            end = min(len(tokens), self._length + self.context.batch_tokens, *ahead)
            self.append(tokens[self._length : end])
            yield self._length

    def append(self, tokens: Tokens | list[int]) -> None:
        batch = self._tokens[self._length : self._length + len(tokens)]
        batch[:] = tokens
        try:
            self.context.decode(batch)
        except Exception:
            self.clear()  # a failed batch leaves the layers at different positions
            raise
        self._length += len(batch)

    def put_away(self) -> None:
        """Copy what is held to the cache."""
        if self._length >= (1 if self.parked else _WORTH_KEEPING_TOKENS):
            self._cache.keep(Snapshot(self.outline(), self.context.save(), dict(self._checkpoints)))

    def clear(self) -> None:
        self.context.clear()
        self._length, self._checkpoints, self.parked = 0, {}, False

    def _restore(self, snapshot: Snapshot) -> bool:
        self.clear()
        tokens = snapshot.outline.tokens
        if len(tokens) > len(self._tokens) or not self.context.restore(snapshot.state):
            return False
        self._tokens[: len(tokens)] = tokens
        self._length, self._checkpoints = len(tokens), dict(snapshot.checkpoints)
        return True

    def _rewind(self, length: int) -> None:
        if 0 < length == self._length:
            return
        # The order matters: the checkpoint first, and then the attention layers' tail.
        if (
            length
            and (
                self.context.rewinds
                or self.context.restore(self._checkpoints[length], partial=True)
            )
            and self.context.truncate(length)
        ):
            self._length = length
            self._checkpoints = {at: s for at, s in self._checkpoints.items() if at <= length}
        else:
            self.clear()

    def _take_checkpoint(self) -> None:
        if not self._length:
            return
        checkpoints = self._checkpoints | {self._length: self.context.save(partial=True)}
        # The first is what other runs share; of the rest, those this prompt asks for stay longest.
        first, *rest = sorted(checkpoints)
        rest.sort(key=lambda at: (at in self._wanted, at), reverse=True)
        self._checkpoints = {at: checkpoints[at] for at in [first, *rest][:_MAX_CHECKPOINTS]}
