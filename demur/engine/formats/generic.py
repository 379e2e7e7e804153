"""The form for a model whose own is missing or unknown: Hermes JSON, explained in the prompt.

It is the form that the most models have met in training. Tools go in the system message, calls in
the assistant's text and results in the user's, so any template can carry it.
"""

import json
from typing import Any

from demur.engine.formats.hermes import Hermes

_INSTRUCTIONS = """\
# Tools

You can call these functions, each described by a JSON Schema:
<tools>
{tools}
</tools>

To call one, write its name and arguments as JSON, like this:
<tool_call>
{{"name": "function_name", "arguments": {{"parameter": "value"}}}}
</tool_call>
Then stop. The result will come in <tool_response> tags. If you need no function, just answer."""


class Generic(Hermes):
    name = "generic"
    # A model that was not trained to call tools needs every step to bring it nearer the end.
    ordered = True


def instructions(tools: list[Any]) -> str:
    lines = (json.dumps(tool["function"], ensure_ascii=False) for tool in tools)
    return _INSTRUCTIONS.format(tools="\n".join(lines))
