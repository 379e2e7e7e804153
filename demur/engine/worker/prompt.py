"""From a request to the tokens that the model reads."""

from array import array
from functools import lru_cache
from typing import TYPE_CHECKING

import msgspec

from demur.chat import Options, Request
from demur.engine.formats import marks
from demur.engine.formats.history import TAGS
from demur.engine.formats.script import Scribe
from demur.engine.protocol import Prompt
from demur.engine.worker.grammar import Grammar
from demur.engine.worker.tokenizer import Tokenizer
from demur.engine.worker.vocabulary import Vocabulary
from demur.errors import ContextOverflowError

if TYPE_CHECKING:
    from demur.engine.formats.tool_format import ToolFormat

_OPENING_CHARACTERS = 64
_WORTH_AN_ANCHOR_TOKENS = 8
_ALWAYS_COUNTED_CHARACTERS = 1_000_000
_CHARACTERS_FOR_A_TOKEN = 8  # nearly any text has fewer


class Prompter:
    """`build` is for one thread. The rest may be used from another at the same time."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        special = vocabulary.special
        self._scribe = Scribe(vocabulary.template, special, vocabulary.bos, vocabulary.eos)
        self.thought = self._scribe.habits.thought
        tags = [name for name, token in special.items() if token not in vocabulary.control]
        self._tokenizer = Tokenizer(vocabulary, self._scribe.shield, [*tags, *TAGS])
        self._grammars = lru_cache(maxsize=8)(self._compile)

    @property
    def tool_format(self) -> "ToolFormat":
        return self._scribe.habits.tools.form

    def build(self, request: Request, context: int | None = None) -> Prompt:
        script = self._scribe.write(request)
        if context:
            self._refuse_if_huge(script.text, context)
        self.grammar(request.options)  # a bad schema is refused now, before any weights are loaded
        reading = self._tokenizer.read(script.text)
        tokens, bos = reading.tokens(), array("i", [self.vocabulary.bos_token]).tobytes()
        added = self.vocabulary.adds_bos and not tokens.startswith(bos)
        tokens = bos * added + tokens
        length = len(tokens) // len(bos)
        ends = (marks.TURN_END, marks.HISTORY_END)
        places = {
            mark: added + (reading.after(at) if mark in ends else reading.before(at))
            for mark, at in script.places.items()
        }
        turn_end = places.get(marks.TURN_END, length)
        anchors = {at for at in places.values() if at >= _WORTH_AN_ANCHOR_TOKENS or at == turn_end}
        return Prompt(
            tokens,
            tuple(sorted(at for at in anchors if at < length)),
            turn_end,
            # A zero-width space goes on keeping a request's text from being taken for a marker.
            script.text[-_OPENING_CHARACTERS:].replace(marks.HIDE, "\u200b"),
            script.thinking,
            script.notice,
        )

    def grammar(self, options: Options, *, may_think: bool = False) -> Grammar | None:
        """None if the reply can be nothing but free text."""
        if options.response_schema is None and (not options.tools or options.tool_choice == "none"):
            return None
        shaping = Options(
            tools=options.tools,
            tool_choice=options.tool_choice,
            forced_tool=options.forced_tool,
            parallel_calls=options.parallel_calls,
            response_schema=options.response_schema,
        )
        return self._grammars(msgspec.json.encode(shaping), may_think)

    def _refuse_if_huge(self, text: str, context: int) -> None:
        """Tokenizing all of it would take seconds, during which no other request is quoted."""
        start = text[: _CHARACTERS_FOR_A_TOKEN * context]
        if len(text) > max(2 * len(start), _ALWAYS_COUNTED_CHARACTERS):
            tokens = len(array("i", self._tokenizer.read(start).tokens()))
            if tokens > context:
                error = ContextOverflowError.of(tokens * len(text) // len(start), context)
                raise ContextOverflowError(f"{error} The count is estimated from its start.")

    def _compile(self, encoded: bytes, may_think: bool) -> Grammar:
        from demur.engine.formats.grammar import answer_grammar

        options = msgspec.json.decode(encoded, type=Options)
        form = self.tool_format if options.tools else None
        opener = self.thought.opener if self.thought and may_think else ""
        return Grammar(self.vocabulary, answer_grammar(options, form, opener))
