"""The markers that models put around their reasoning."""

from collections.abc import Container
from typing import NamedTuple


class Thought(NamedTuple):
    opener: str
    closer: str

    def open_after(self, prompt: str) -> bool:
        return prompt.rstrip().endswith(self.opener)

    def closed_after(self, prompt: str) -> bool:
        return prompt.rstrip().endswith(self.closer)


THOUGHTS = (
    Thought("<|channel>thought", "<channel|>"),  # Gemma 4
    Thought("<seed:think>", "</seed:think>"),
    Thought("[THINK]", "[/THINK]"),  # Mistral
    Thought("<think>", "</think>"),
)


def find_thought(template: str, special_tokens: Container[str]) -> Thought | None:
    in_template = (t for t in THOUGHTS if t.opener in template or t.closer in template)
    in_vocabulary = (t for t in THOUGHTS if t.closer in special_tokens)
    return next(in_template, None) or next(in_vocabulary, None)
