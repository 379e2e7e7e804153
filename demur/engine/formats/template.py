"""Runs a model's chat template, and says whose fault it is when that fails."""

from functools import cached_property
from typing import Any

from jinja2 import Template

from demur.engine.formats.sandbox import confined
from demur.errors import BadModelError, BadRequestError

CHATML = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{{ '<|im_start|>assistant\\n' }}"
)
OUTSIDE_SERVER = "an outside server: set `url` or `command` under `[models.NAME]` in the config"

Turn = dict[str, Any]  # a message, as templates expect it


class ChatTemplate:
    def __init__(self, source: str, bos: str = "", eos: str = "") -> None:
        self.source = source
        self._tokens = {"bos_token": bos, "eos_token": eos}

    def render(
        self, turns: list[Turn], tools: list[Any] | None = None, thinking: bool | None = None
    ) -> str:
        """The conversation, and then the start of the model's reply."""
        template = self._compiled
        variables: dict[str, Any] = {"tools": tools} if tools else {}
        if thinking is not None:
            variables["enable_thinking"] = thinking
        try:
            return template.render(
                messages=turns, add_generation_prompt=True, **self._tokens, **variables
            )
        except Exception as error:  # it is a program, and can fail in any way
            raise BadRequestError(
                f"The model's chat template refused this conversation ({_reason(error)}). "
                f"Change the messages or tools to suit it, or run the model in {OUTSIDE_SERVER}."
            ) from None

    @cached_property
    def _compiled(self) -> Template:
        try:
            return confined(self.source)
        except Exception as error:
            raise BadModelError(
                f"The model's chat template is not valid Jinja ({_reason(error)}). "
                f"Download a newer file, or run the model in {OUTSIDE_SERVER}."
            ) from None


def _reason(error: Exception) -> str:
    """It may quote the request, whose marks cannot be sent."""
    return str(error)[:300].encode(errors="ignore").decode() or type(error).__name__
