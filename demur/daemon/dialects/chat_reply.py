"""A job's updates, written as an OpenAI chat completion."""

import secrets
import time

from demur.chat import Reasoning, Text, ToolCall
from demur.chat_json import call_json, message_json
from demur.daemon.dialects.writer import Json, closing_field, late_failure_text, opening_field
from demur.daemon.job import Accepted, Answered, Aside, Card, Notice, Outcome, Running, Update
from demur.daemon.questions import Question
from demur.daemon.wire import error_body, sse
from demur.engine.protocol import Progress
from demur.errors import DemurError
from demur.forecast.quote import Quote


class ChatReply:
    def __init__(self, *, usage_chunk: bool) -> None:
        self._usage_chunk = usage_chunk
        self._head: Json = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time())}
        self._demur: Json = {}
        self._calls = 0

    def accept(self, accepted: Accepted) -> None:
        self._head["model"] = accepted.model
        self._demur = opening_field(accepted)

    def stream(self, update: Update) -> bytes:
        match update:
            case Text() | Aside():
                return self._chunk({"content": update.text})
            case Card():
                stopped = self._demur | {"stop_reason": update.reason}
                return self._chunk({"content": update.text}, demur=stopped)
            case Reasoning():
                return self._chunk({"reasoning_content": update.text})
            case ToolCall():
                self._calls += 1
                return self._chunk(
                    {"tool_calls": [{"index": self._calls - 1, **call_json(update)}]}
                )
            case Accepted():
                return self._chunk(
                    {"role": "assistant"}, demur=self._demur | {"quote": update.quote}
                )
            case Quote():
                return self._chunk({}, demur=self._demur | {"quote": update})
            case Question():
                return self._chunk({}, demur=self._demur | {"question": update})
            case Answered():
                return self._chunk({}, demur=self._demur | {"answer": update.answer})
            case Progress():
                progress = {"stage": update.stage, "fraction": update.fraction}
                return self._chunk({}, demur=self._demur | {"progress": progress})
            case Running():
                return self._chunk({}, demur=self._demur | {"running": update})
            case Notice():
                return self._chunk({}, demur=self._demur | {"notice": update.text})
            case Outcome():
                return self._ending(update)
            case DemurError():
                return sse(error_body(update))

    def keep_alive(self) -> bytes:
        return self._chunk({})

    def whole(self, outcome: Outcome) -> Json:
        message = message_json(outcome.reply)
        if outcome.reply.tool_calls:
            message["content"] = outcome.reply.content or None
        return self._completion(message, outcome.finish) | self._totals(outcome)

    def failed_late(self, error: DemurError) -> Json:
        message = {"role": "assistant", "content": late_failure_text(error)}
        demur = self._demur | {"stop_reason": error.code}
        return self._completion(message, "stop") | error_body(error) | {"demur": demur}

    def _completion(self, message: Json, finish: str) -> Json:
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": finish}
        return self._head | {"object": "chat.completion", "choices": [choice]}

    def _ending(self, outcome: Outcome) -> bytes:
        totals, data = self._totals(outcome), b""
        if self._usage_chunk:
            data += self._chunk({}, outcome.finish, demur=totals["demur"])
            data += self._chunk({}, choices=[], **totals)
        else:
            data += self._chunk({}, outcome.finish, **totals)
        return data + b"data: [DONE]\n\n"

    def _chunk(self, delta: Json, finish: str | None = None, **fields: object) -> bytes:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return sse({**self._head, "object": "chat.completion.chunk", "choices": choices, **fields})

    def _totals(self, outcome: Outcome) -> Json:
        cost = outcome.cost
        return {
            "usage": {
                "prompt_tokens": cost.prompt_tokens,
                "completion_tokens": cost.reply_tokens,
                "total_tokens": cost.prompt_tokens + cost.reply_tokens,
                "prompt_tokens_details": {"cached_tokens": cost.cached_tokens},
            },
            "demur": self._demur | closing_field(outcome),
        }
