"""One reply, a token at a time: which token comes next, and what it means."""

import codecs

from demur.chat import Finish, ReplyEvent, Text
from demur.engine.protocol import Draft
from demur.engine.worker.context import Logits
from demur.engine.worker.prompt import Prompter
from demur.engine.worker.sampler import Sampler


class Reply:
    def __init__(self, prompter: Prompter, draft: Draft, max_tokens: int) -> None:
        """Tokens that the draft already holds are replayed: their events were sent before."""
        self.finish: Finish | None = None
        self._vocabulary = prompter.vocabulary
        self._sampler = Sampler(draft.options.sampling, draft.seed, self._vocabulary)
        self._max_tokens = max_tokens
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._tokens: list[int] = []
        for token in draft.tokens:
            self.accept(token)

    def choose(self, logits: Logits) -> int:
        self._sampler.adjust(logits, self._tokens)
        return self._sampler.draw(logits, len(self._tokens))

    def accept(self, token: int) -> list[ReplyEvent]:
        self._tokens.append(token)
        if self._vocabulary.is_end(token):
            self.finish = "stop"
            return []
        if len(self._tokens) >= self._max_tokens:
            self.finish = "length"
        text = self._decoder.decode(self._vocabulary.piece(token))
        return [Text(text)] if text else []
