"""A job's updates, written as an OpenAI response."""

import itertools
import secrets
import time
from typing import NamedTuple

from demur.arguments import as_object
from demur.chat import Reasoning, Text, ToolCall
from demur.daemon.dialects.responses_request import Declared, ResponsesBody
from demur.daemon.dialects.writer import Json, closing_field, late_failure_text, opening_field
from demur.daemon.job import Accepted, Aside, Card, Outcome, Update
from demur.daemon.wire import sse
from demur.errors import DemurError


class _Prose(NamedTuple):
    """One of the two kinds of item that are streamed as text."""

    prefix: str
    part: Json
    item: Json

    def new_item(self, text: str | None = None) -> Json:
        item = {"id": f"{self.prefix}_{secrets.token_hex(12)}", **self.item}
        if text is None:
            return item | {"status": "in_progress", "content": []}
        return item | {"status": "completed", "content": [self.part | {"text": text}]}


_MESSAGE = _Prose(
    "msg", {"type": "output_text", "annotations": []}, {"type": "message", "role": "assistant"}
)
_REASONING = _Prose("rs", {"type": "reasoning_text"}, {"type": "reasoning", "summary": []})


class ResponsesReply:
    def __init__(self, body: ResponsesBody) -> None:
        self._declared = {tool.name: declared for tool, declared in body.declared()}
        self._head: Json = {
            "id": f"resp_{secrets.token_hex(12)}",
            "object": "response",
            "created_at": int(time.time()),
            "model": body.model or "",
            "parallel_tool_calls": body.parallel_tool_calls is not False,
            "tool_choice": body.tool_choice if isinstance(body.tool_choice, str) else "auto",
            "tools": [],
            "error": None,
            "incomplete_details": None,
        }
        self._demur: Json = {}
        self._sequence = itertools.count()
        self._output: list[Json] = []
        self._open: _Prose | None = None
        self._pieces: list[str] = []

    def accept(self, accepted: Accepted) -> None:
        self._head["model"], self._demur = accepted.model, opening_field(accepted)

    def stream(self, update: Update) -> bytes:
        match update:
            case Accepted():
                return self._event("created", response=self._response("in_progress", []))
            case Text() | Aside() | Card():
                return self._write(_MESSAGE, update.text)
            case Reasoning():
                return self._write(_REASONING, update.text)
            case ToolCall():
                return self._close() + self._stream_call(self._call_item(update))
            case Outcome():
                data, response = self._close(), self._finished(update, self._output)
                return data + self._event(
                    response["status"], response=response, demur=response["demur"]
                )
            case DemurError():
                # Codex retries any failure but these two codes, and none of demur's gains by it.
                overflow = update.code == "context_length_exceeded"
                error = {
                    "code": update.code if overflow else "invalid_prompt",
                    "message": str(update),
                }
                return self._event("failed", response=self._response("failed", [], error=error))
            case _:
                return self.keep_alive()

    def keep_alive(self) -> bytes:
        return self._event("in_progress", response=self._response("in_progress", []))

    def whole(self, outcome: Outcome) -> Json:
        reply = outcome.reply
        prose = ((_REASONING, reply.reasoning), (_MESSAGE, reply.content))
        output = [kind.new_item(text) for kind, text in prose if text]
        return self._finished(outcome, [*output, *map(self._call_item, reply.tool_calls)])

    def failed_late(self, error: DemurError) -> Json:
        return self._response(
            "failed",
            [_MESSAGE.new_item(late_failure_text(error))],
            error={"code": "server_error", "message": str(error)},
            demur=self._demur | {"stop_reason": error.code},
        )

    def _finished(self, outcome: Outcome, output: list[Json]) -> Json:
        cost, cut = outcome.cost, outcome.finish == "length"
        return self._response(
            "incomplete" if cut else "completed",
            output,
            incomplete_details={"reason": "max_output_tokens"} if cut else None,
            usage={
                "input_tokens": cost.prompt_tokens,
                "input_tokens_details": {
                    "cached_tokens": cost.cached_tokens,
                    "cache_write_tokens": 0,
                },
                "output_tokens": cost.reply_tokens,
                "output_tokens_details": {"reasoning_tokens": 0},  # they are not counted apart
                "total_tokens": cost.prompt_tokens + cost.reply_tokens,
            },
            demur=self._demur | closing_field(outcome),
        )

    def _response(self, status: str, output: list[Json], **fields: object) -> Json:
        return self._head | {"status": status, "output": output, **fields}

    def _write(self, kind: _Prose, text: str) -> bytes:
        data = b""
        if self._open is not kind:
            data = self._close() + self._add(kind.new_item())
            data += self._part_event("content_part.added", part=kind.part | {"text": ""})
            self._open = kind
        self._pieces.append(text)
        return data + self._part_event(f"{kind.part['type']}.delta", delta=text, logprobs=[])

    def _close(self) -> bytes:
        if (kind := self._open) is None:
            return b""
        text, self._open, self._pieces = "".join(self._pieces), None, []
        item = kind.new_item(text) | {"id": self._output[-1]["id"]}
        data = self._part_event(f"{kind.part['type']}.done", text=text, logprobs=[])
        return (
            data + self._part_event("content_part.done", part=item["content"][0]) + self._done(item)
        )

    def _stream_call(self, item: Json) -> bytes:
        field = "arguments" if item["type"] == "function_call" else "input"
        data = self._add(item | {field: "", "status": "in_progress"})
        name, place = f"{item['type']}_{field}", self._place()
        data += self._event(f"{name}.delta", **place, delta=item[field])
        data += self._event(f"{name}.done", **place, name=item["name"], **{field: item[field]})
        return data + self._done(item)

    def _call_item(self, call: ToolCall) -> Json:
        name, namespace, custom = self._declared.get(call.name) or Declared(call.name, None, False)
        item: Json = {
            "id": f"fc_{call.id}",
            "call_id": call.id,
            "name": name,
            "status": "completed",
        }
        if namespace:
            item["namespace"] = namespace
        if not custom:
            return item | {"type": "function_call", "arguments": call.arguments}
        if not isinstance(text := (as_object(call.arguments) or {}).get("input"), str):
            text = call.arguments
        return item | {"type": "custom_tool_call", "input": text}

    def _add(self, item: Json) -> bytes:
        self._output.append(item)
        return self._event("output_item.added", output_index=len(self._output) - 1, item=item)

    def _done(self, item: Json) -> bytes:
        self._output[-1] = item
        return self._event("output_item.done", output_index=len(self._output) - 1, item=item)

    def _place(self) -> Json:
        return {"item_id": self._output[-1]["id"], "output_index": len(self._output) - 1}

    def _part_event(self, name: str, /, **fields: object) -> bytes:
        return self._event(name, **self._place(), content_index=0, **fields)

    def _event(self, name: str, /, **fields: object) -> bytes:
        kind = f"response.{name}"
        return sse({"type": kind, "sequence_number": next(self._sequence), **fields}, kind)
