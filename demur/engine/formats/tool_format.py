"""What every tool format provides."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from demur.chat import Tool

if TYPE_CHECKING:
    from demur.engine.formats.gbnf import Rules


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any]


class ToolFormat(Protocol):
    """A call is `opener`, a body, and `closer`. The closer may also occur inside a body."""

    name: str
    opener: str
    closer: str
    inner_tags: tuple[str, ...]  # special tokens that a body may hold

    def body(self, rules: "Rules", tool: Tool) -> str:
        """GBNF for the bodies of the valid calls to a tool."""

    def parse(self, body: str, tools: Mapping[str, Tool]) -> Call | None:
        """None unless this is the whole body of a call to one of the tools."""
