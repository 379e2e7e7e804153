"""Which tokens a reply may go on with.

Reasoning and text are free. The grammar takes over where the answer has to have a form, or else
where a call opens, and stays in charge to the end: so after a call comes another, or nothing.
"""

import copy

import numpy as np
from numpy.typing import NDArray

from demur.chat import Options
from demur.engine.formats.parser import Parser
from demur.engine.worker.grammar import Matcher
from demur.engine.worker.prompt import Prompter


class Constraint:
    def __init__(self, prompter: Prompter, options: Options, parser: Parser, thinks: bool) -> None:
        self._vocabulary = prompter.vocabulary
        self._parser = parser
        self._grammar = prompter.grammar(options)
        self._formal = options.tool_choice == "required" or options.response_schema is not None
        self._matcher: Matcher | None = None
        if self._formal and parser.phase == "start":
            first = prompter.grammar(options, may_think=thinks)
            self._matcher = first.matcher() if first else None

    @property
    def in_charge(self) -> bool:
        return self._matcher is not None

    def allows(self, token: int) -> bool:
        """Only while the grammar is in charge."""
        assert self._matcher
        return self._matcher.allows(token)

    def allowed(self, tokens: NDArray[np.intp]) -> NDArray[np.intp]:
        assert self._matcher
        return self._matcher.allowed(tokens)

    def allows_marker(self, text: str) -> bool:
        """A token can complete a marker and run on past it, into what the grammar governs."""
        trial = copy.copy(self._parser)
        if trial.phase == "call":
            return True
        trial.feed(text)
        begun = self._begun(trial)
        return begun is None or self._start(begun) is not None

    def follow(self, token: int) -> None:
        """Take a token that the parser has just been fed.

        One that was not chosen here may break the grammar, which then lets go.
        """
        if self._matcher:
            if self._parser.phase == "thought" or not self._matcher.take([token]):
                self._matcher = None
        elif (begun := self._begun(self._parser)) is not None:
            self._matcher = self._start(begun)

    def _begun(self, parser: Parser) -> str | None:
        """The answer so far, if the parser has just come to where the grammar takes over."""
        if self._formal and parser.after_thought is not None:
            return parser.after_thought
        return parser.from_call

    def _start(self, begun: str) -> Matcher | None:
        tokens = self._vocabulary.spell(begun)
        if self._grammar is None or tokens is None:
            return None
        matcher = self._grammar.matcher()
        return matcher if matcher.take(tokens) else None
