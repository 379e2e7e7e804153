"""The grammar of an answer: tool calls, JSON that fits the response schema, or either."""

from collections.abc import Iterator
from contextlib import contextmanager

from demur.chat import Options, Tool
from demur.engine.formats.gbnf import Rules, choice, literal
from demur.engine.formats.notation import Json
from demur.engine.formats.schema import SchemaError
from demur.engine.formats.tool_format import ToolFormat
from demur.engine.formats.values import Values
from demur.errors import BadRequestError

_GAP = r"[ \n]{0,4}"


def callable_tools(options: Options) -> dict[str, Tool]:
    if options.tool_choice == "none":
        return {}
    return {t.name: t for t in options.tools if options.forced_tool in (None, t.name)}


def answer_grammar(options: Options, form: ToolFormat | None, thought_opener: str = "") -> str:
    """With `thought_opener`, the start of a thought is allowed too, and then anything at all."""
    rules, answers = Rules(), []
    if form and (tools := callable_tools(options)):
        bodies = []
        for tool in tools.values():
            with _blaming(f"The schema of the tool {tool.name!r}"):
                bodies.append(form.body(rules, tool))
        call = rules.add(f"{literal(form.opener)} {choice(bodies)} {literal(form.closer)} {_GAP}")
        answers.append(call + "+" * options.parallel_calls)
    if (schema := options.response_schema) is not None and options.tool_choice != "required":
        with _blaming("The response schema"):
            # In order, since a schema often puts a field for working before the one for the result.
            answers.append(Values(Json(rules), schema, ordered=True).of(schema))
    if thought_opener:
        answers.append(f"{literal(thought_opener)} .*")
    return rules.text(f"{_GAP} {choice(answers)}")


@contextmanager
def _blaming(subject: str) -> Iterator[None]:
    try:
        yield
    except SchemaError as error:
        raise BadRequestError(f"{subject} {error}. Correct the schema.") from None
    except RecursionError:
        raise BadRequestError(f"{subject} is nested too deeply. Flatten it.") from None
