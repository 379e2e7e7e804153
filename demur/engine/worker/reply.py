"""One reply, a token at a time: which token comes next, and what it means.

Invariant: only `accept` changes anything, so replaying a draft's tokens rebuilds the whole state.
"""

import codecs

import numpy as np

from demur.chat import Finish, ReplyEvent, Text, ToolCall
from demur.engine.formats.marks import HIDE
from demur.engine.formats.parser import Parser
from demur.engine.protocol import CallText, Draft
from demur.engine.worker.constraint import Constraint
from demur.engine.worker.context import Logits
from demur.engine.worker.prompt import Prompter
from demur.engine.worker.sampler import Sampler
from demur.engine.worker.thinking import ThinkingBudget
from demur.errors import BadRequestError

# When the grammar refuses a draw, these likeliest tokens are tried before the whole vocabulary.
_SHORTLIST_TOKENS = 512

Events = list[ReplyEvent | CallText]


class Reply:
    def __init__(self, prompter: Prompter, draft: Draft, max_tokens: int) -> None:
        """Tokens that the draft already holds are replayed: their events were sent before."""
        self.finish: Finish | None = None
        options = self._options = draft.options
        vocabulary = self._vocabulary = prompter.vocabulary
        self._sampler = Sampler(options.sampling, draft.seed, vocabulary)
        self._max_tokens = max_tokens
        thought, opening = prompter.thought, draft.prompt.opening
        if thought and thought.closed_after(opening):
            thought = None
        form = prompter.tool_format if options.tools else None
        self._parser = Parser(
            thought=thought,
            in_thought=bool(thought and thought.open_after(opening)),
            form=form,
            tools={tool.name: tool for tool in options.tools},
            calls_after_text=options.response_schema is None,
            stop=options.stop,
        )
        self._constraint = Constraint(prompter, options, self._parser, draft.prompt.thinking)
        markers = [*(thought or ()), *((form.opener, form.closer) if form else ())]
        spellings = [vocabulary.spell(marker) or [-1] for marker in markers]
        firsts = {spelling[0] for spelling in spellings}
        # Markers that have tokens of their own count only as those: spelled out, they are quoted.
        self._tags = firsts if firsts <= set(vocabulary.special.values()) else None
        self._marker_starts = {marker[0] for marker in markers}
        self._marker_ends = {ord(marker[-1]) for marker in markers}
        inner = map(vocabulary.special.get, form.inner_tags if form else ())
        self._silent = vocabulary.control.difference(firsts, inner)
        self._budget = ThinkingBudget(vocabulary, thought, options, max_tokens) if thought else None
        # A model that was not trained to call tools is apt to make the same call for ever.
        self._ends_at_repeat = bool(form and form.name == "generic")
        self._calls: list[tuple[str, str]] = []
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._tokens: list[int] = []
        for token in draft.tokens:
            self.accept(token)

    def choose(self, logits: Logits) -> int:
        position = len(self._tokens)
        budget = self._budget if self._parser.phase == "thought" else None
        if budget:
            forced = budget.forced(self._tokens, mid_character=bool(self._decoder.getstate()[0]))
            if forced is not None:
                return forced
        self._sampler.adjust(logits, self._tokens)
        token, attempt = self._sampler.draw(logits, position), 0
        while not self._allows(token):
            if self._calls and self._parser.phase == "text" and self._vocabulary.eos:
                # It wants to talk. Masking would leave it nothing to do but call again.
                return self._vocabulary.eos_token
            logits[token] = -np.inf
            if self._constraint.in_charge:
                self._mask(logits)
            if logits.max() == -np.inf:
                raise BadRequestError(
                    "No token can continue this reply in the form that was asked for. "
                    "Remove logit_bias, or loosen the schema."
                )
            attempt += 1
            token = self._sampler.draw(logits, position, attempt)
        if budget and self._vocabulary.is_end(token):
            return budget.closing(self._tokens)  # there has been no answer yet
        return token

    def accept(self, token: int) -> Events:
        self._tokens.append(token)
        if self._vocabulary.is_end(token):
            return self._end([], cut_off=False)
        piece = b"" if token in self._silent else self._vocabulary.piece(token)
        text = self._decoder.decode(piece)
        events: Events = [*self._parser.feed(self._as_read(token, text))]
        if self._parser.phase == "call":
            events.append(CallText(text))
        self._constraint.follow(token)
        for index, event in enumerate(events):
            if isinstance(event, ToolCall):
                repeated = self._ends_at_repeat and (event.name, event.arguments) in self._calls
                self._calls.append((event.name, event.arguments))
                if repeated or not self._options.parallel_calls:
                    self.finish = "tool_calls"
                    return events[: index if repeated else index + 1]
        if self._parser.phase == "stopped":
            return self._end(events, cut_off=False)
        if len(self._tokens) >= self._max_tokens:
            return self._end(events, cut_off=True)
        return events

    def _end(self, events: Events, *, cut_off: bool) -> Events:
        last = self._parser.end(cut_off=cut_off)
        if self._calls or self._options.tool_choice == "required":
            last = [event for event in last if not isinstance(event, Text)]  # half of an opener
        if cut_off and self._parser.phase != "stopped":
            self.finish = "length"
        else:
            self.finish = "tool_calls" if self._calls else "stop"
        return [*events, *last]

    def _as_read(self, token: int, text: str) -> str:
        free = not self._constraint.in_charge and self._parser.phase != "call"
        if free and self._tags and token not in self._tags:
            for start in self._marker_starts:
                text = text.replace(start, start + HIDE)
        return text

    def _allows(self, token: int) -> bool:
        piece = self._vocabulary.piece(token)
        if self._constraint.in_charge:
            # The grammar and the parser must see the same characters.
            unseen = token in self._silent and not self._vocabulary.is_end(token)
            return not unseen and self._is_utf8(piece) and self._constraint.allows(token)
        if token in self._silent or self._marker_ends.isdisjoint(piece):
            return True
        return self._constraint.allows_marker(self._as_read(token, piece.decode(errors="replace")))

    def _is_utf8(self, piece: bytes) -> bool:
        try:
            codecs.utf_8_decode(self._decoder.getstate()[0] + piece, "strict", False)
        except UnicodeDecodeError:
            return False
        return True

    def _mask(self, logits: Logits) -> None:
        """Leave only tokens that the grammar allows: the likeliest of them, or failing that all."""
        unlikely = max(len(logits) - _SHORTLIST_TOKENS, 0)
        floor = np.partition(logits, unlikely)[unlikely]
        for least in (floor, -np.inf):
            allowed = self._constraint.allowed(np.flatnonzero(logits > least))
            if any(map(self._allows, allowed.tolist())):
                break
        kept = logits[allowed]
        logits.fill(-np.inf)
        logits[allowed] = kept
