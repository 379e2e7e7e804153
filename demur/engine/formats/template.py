"""Runs a chat template as Hugging Face's libraries do. It came in a download, so in a sandbox."""

import json
import time
from functools import lru_cache
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from demur.errors import BadModelError, BadRequestError

CHATML = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{{ '<|im_start|>assistant\\n' }}"
)
OUTSIDE_SERVER = "an outside server: set `url` or `command` under `[models.NAME]` in the config"

Turn = dict[str, Any]  # a message, as templates expect it

_DICT_ATTRIBUTES = frozenset(dir(dict))
# For each message, Gemma 4's template searches the others, and idles on after it has found what it
# wants: quadratic time. Each pair is the loop's test, and the statement after which it may end.
_IDLING_LOOPS = (
    ("{%- if not prev_nt.found -%}", "{%- set prev_nt.found = true -%}"),
    ("{%- if ns_tool_scan.stopped -%}", "{%- set ns_tool_scan.stopped = true -%}"),
)


class ChatTemplate:
    def __init__(self, source: str, bos: str = "", eos: str = "") -> None:
        self.source = source
        self._tokens = {"bos_token": bos, "eos_token": eos}

    def render(
        self, turns: list[Turn], tools: list[Any] | None = None, thinking: bool | None = None
    ) -> str:
        """The conversation, and then the start of the model's reply."""
        template = compiled(self.source)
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


@lru_cache(maxsize=4)
def compiled(source: str) -> Template:
    sandbox = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _Generation])
    sandbox.filters["tojson"] = _to_json
    sandbox.globals.update(raise_exception=_raise, strftime_now=time.strftime)
    for test, statement in _IDLING_LOOPS:
        if source.count(test) == source.count(statement) == 1:
            source = source.replace(statement, statement + "{%- break -%}")
    try:
        return sandbox.from_string(source)
    except (TemplateError, SyntaxError, RecursionError) as error:
        raise BadModelError(
            f"The model's chat template is not valid Jinja ({_reason(error)}). "
            f"Download a newer file, or run the model in {OUTSIDE_SERVER}."
        ) from None


class _Sandbox(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """The sandbox's own answers, sooner, for the look-ups that are most of a rendering."""
        kind = type(obj)
        if kind is dict and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if (kind is Namespace or kind is LoopContext) and not attribute.startswith("_"):
            try:
                return getattr(obj, attribute)
            except AttributeError:
                pass
        return super().getattr(obj, attribute)


class _Generation(Extension):
    """`{% generation %}` marks text for training, and means nothing here."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter sorts keys and escapes for HTML, which no model was trained on."""
    allowed = {key: options[key] for key in ("indent", "separators", "sort_keys") if key in options}
    return json.dumps(value, ensure_ascii=ensure_ascii, **allowed)


def _raise(message: str) -> NoReturn:
    raise TemplateError(message)


def _reason(error: Exception) -> str:
    """It may quote the request, whose marks cannot be sent."""
    return str(error)[:300].encode(errors="ignore").decode() or type(error).__name__
