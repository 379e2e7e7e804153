"""A job's updates, written as an Anthropic message."""

import secrets
import time

from demur.arguments import as_object, as_text
from demur.chat import Reasoning, Text, ToolCall
from demur.daemon.dialects.writer import Json, closing_field, late_failure_text, opening_field
from demur.daemon.job import Accepted, Aside, Card, Outcome, Update
from demur.daemon.wire import sse
from demur.errors import DemurError

_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}
_SIGNATURE = "demur"  # clients drop a thinking block that has none
# Claude Code gives up after ten minutes of pings, but waits on for empty text.
_PINGS_S = 120.0


def error_body(error: DemurError) -> Json:
    kind = _ERROR_TYPES.get(error.status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": str(error)}}


class MessagesReply:
    def __init__(self) -> None:
        self._head: Json = {
            "id": f"msg_{secrets.token_hex(12)}",
            "type": "message",
            "role": "assistant",
        }
        self._demur: Json = {}
        self._index = -1
        self._open: str | None = None  # the type of the block being written
        self._wrote_at = time.monotonic()

    def accept(self, accepted: Accepted) -> None:
        self._head["model"], self._demur = accepted.model, opening_field(accepted)

    def stream(self, update: Update) -> bytes:
        match update:
            case Accepted():
                usage = _usage(update.quote.prompt_tokens, update.quote.cached_tokens, 0)
                return _event("message_start", message=self._message([], None, usage))
            case Text() | Aside() | Card():
                return self._text(update.text)
            case Reasoning():
                data = self._enter({"type": "thinking", "thinking": "", "signature": ""})
                return data + self._delta("thinking_delta", thinking=update.text)
            case ToolCall():
                block = _tool_use(update)
                data = self._leave() + self._enter(block | {"input": {}})
                whole = as_text(block["input"])
                return data + self._delta("input_json_delta", partial_json=whole) + self._leave()
            case Outcome():
                whole_message = self.whole(update)
                delta = {name: whole_message[name] for name in ("stop_reason", "stop_sequence")}
                usage, demur = whole_message["usage"], whole_message["demur"]
                data = self._leave() + _event(
                    "message_delta", delta=delta, usage=usage, demur=demur
                )
                return data + _event("message_stop", demur=demur)
            case DemurError():
                return sse(error_body(update), "error")
            case _:
                return self.keep_alive()

    def keep_alive(self) -> bytes:
        if self._open == "text" or time.monotonic() - self._wrote_at > _PINGS_S:
            return self._text("")
        return _event("ping")

    def whole(self, outcome: Outcome) -> Json:
        reply, cost, content = outcome.reply, outcome.cost, []
        if reply.reasoning:
            content.append(
                {"type": "thinking", "thinking": reply.reasoning, "signature": _SIGNATURE}
            )
        if reply.content:
            content.append({"type": "text", "text": reply.content})
        content += map(_tool_use, reply.tool_calls)
        usage = _usage(cost.prompt_tokens, cost.cached_tokens, cost.reply_tokens)
        message = self._message(content, _STOP_REASONS[outcome.finish], usage)
        return message | {"demur": self._demur | closing_field(outcome)}

    def failed_late(self, error: DemurError) -> Json:
        content = [{"type": "text", "text": late_failure_text(error)}]
        return self._message(content, "end_turn", _usage(0, 0, 0)) | {
            "error": error_body(error)["error"],
            "demur": self._demur | {"stop_reason": error.code},
        }

    def _message(self, content: list[Json], stop_reason: str | None, usage: Json) -> Json:
        ending = {"stop_reason": stop_reason, "stop_sequence": None}
        return self._head | {"content": content, **ending, "usage": usage}

    def _text(self, text: str) -> bytes:
        return self._enter({"type": "text", "text": ""}) + self._delta("text_delta", text=text)

    def _enter(self, block: Json) -> bytes:
        if self._open == block["type"]:
            return b""
        data, self._index, self._open = self._leave(), self._index + 1, block["type"]
        return data + _event("content_block_start", index=self._index, content_block=block)

    def _leave(self) -> bytes:
        kind, self._open = self._open, None
        data = self._delta("signature_delta", signature=_SIGNATURE) if kind == "thinking" else b""
        return data + _event("content_block_stop", index=self._index) if kind else b""

    def _delta(self, kind: str, **fields: str) -> bytes:
        self._wrote_at = time.monotonic()
        return _event("content_block_delta", index=self._index, delta={"type": kind, **fields})


def _event(kind: str, **fields: object) -> bytes:
    return sse({"type": kind, **fields}, kind)


def _usage(prompt: int, cached: int, written: int) -> Json:
    return {
        "input_tokens": prompt - cached,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": cached,
        "output_tokens": written,
    }


def _tool_use(call: ToolCall) -> Json:
    if (arguments := as_object(call.arguments)) is None:
        # It is from an outside server. The client will tell the model.
        arguments = {"invalid_json": call.arguments}
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}
