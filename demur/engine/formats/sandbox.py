"""Jinja as Hugging Face's libraries set it up. A template came in a download, so it is confined."""

import json
import time
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

_DICT_ATTRIBUTES = frozenset(dir(dict))
# For each message, Gemma 4's template searches the others, and idles on after it has found what it
# wants: quadratic time. Each pair is the loop's test, and the statement after which it may end.
_IDLING_LOOPS = (
    ("{%- if not prev_nt.found -%}", "{%- set prev_nt.found = true -%}"),
    ("{%- if ns_tool_scan.stopped -%}", "{%- set ns_tool_scan.stopped = true -%}"),
)


def confined(source: str) -> Template:
    sandbox = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _Generation])
    sandbox.filters["tojson"] = _to_json
    sandbox.globals.update(raise_exception=_raise, strftime_now=time.strftime)
    for test, statement in _IDLING_LOOPS:
        if source.count(test) == source.count(statement) == 1:
            source = source.replace(statement, statement + "{%- break -%}")
    return sandbox.from_string(source)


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
