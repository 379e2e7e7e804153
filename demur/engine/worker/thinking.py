"""Closes a thought that has run out of tokens, so that an answer can follow."""

from collections.abc import Sequence

from demur.chat import Options
from demur.engine.formats.thoughts import Thought
from demur.engine.worker.vocabulary import Vocabulary

_ANSWER_ROOM_TOKENS = 1024
_LONGEST_CHARACTER_BYTES = 4


class ThinkingBudget:
    """It has no state: how far the closing has got is read from the tokens."""

    def __init__(
        self, vocabulary: Vocabulary, thought: Thought, options: Options, max_tokens: int
    ) -> None:
        self._closer = vocabulary.tokenize(thought.closer, special=True, continuing=True)
        self._newline = vocabulary.tokenize("\n", continuing=True)[-1]
        room, asked = max_tokens - len(self._closer) - 1, options.thinking_budget
        if options.thinking is False:
            self._tokens = 0
        elif asked is not None and 0 <= asked < room:
            self._tokens = asked
        else:  # keep half of a short reply for the answer, and a quarter of a long one
            self._tokens = room - max(room // 4, min((room + 1) // 2, _ANSWER_ROOM_TOKENS))

    def forced(self, written: Sequence[int], *, mid_character: bool) -> int | None:
        """The token that must come next, once the budget is spent."""
        if len(written) < self._tokens + _LONGEST_CHARACTER_BYTES * mid_character:
            return None
        token = self.closing(written)
        on_new_line = bool(written) and written[-1] == self._newline
        return token if on_new_line or token != self._closer[0] else self._newline

    def closing(self, written: Sequence[int]) -> int:
        """The next token of the closing marker."""
        lengths = range(len(self._closer) - 1, 0, -1)
        return self._closer[next((n for n in lengths if written[-n:] == self._closer[:n]), 0)]
