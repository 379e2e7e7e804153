"""The three dialects through their official SDKs, behind one interface."""

import json
from typing import NamedTuple

import anthropic
import openai

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
# So that a reply which lacks a field that the SDK's types require is an error.
_STRICT = {"api_key": "unused", "max_retries": 0, "_strict_response_validation": True}


class FailedResponseError(Exception):
    """A stream ended with `response.failed`, which the SDK gives as an event like any other."""


class Reply(NamedTuple):
    text: str
    reasoning: str
    calls: list  # of (id, name, arguments)
    finish: str  # in chat's words
    usage: tuple  # prompt, of which cached, and written
    demur: dict
    items: list  # what the SDK's user appends to the history


class Chat:
    path, history_field, limit_field = "/v1/chat/completions", "messages", "max_tokens"
    tools = [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}]
    forced = {"type": "function", "function": {"name": "bash"}}
    errors = openai

    def __init__(self, home, stream):
        self.stream = stream
        self.client = openai.OpenAI(base_url="http://demur/v1", http_client=home.http, **_STRICT)

    def send(self, history, *, limit=1000, model="mine", **fields):
        history = [{"role": "user", "content": history}] if isinstance(history, str) else history
        fields |= {self.history_field: history, self.limit_field: limit, "model": model}
        return self._send(fields)

    def result(self, call_id, text):
        return {"role": "tool", "tool_call_id": call_id, "content": text}

    def _send(self, fields):
        completions = self.client.chat.completions
        if self.stream:
            with completions.stream(stream_options={"include_usage": True}, **fields) as stream:
                last = [event.chunk for event in stream if event.type == "chunk"][-1]
                completion = stream.current_completion_snapshot
        else:
            last = completion = completions.create(**fields)
        message, usage = completion.choices[0].message, completion.usage
        calls = [
            (c.id, c.function.name, json.loads(c.function.arguments))
            for c in message.tool_calls or ()
        ]
        return Reply(
            message.content or "",
            getattr(message, "reasoning_content", ""),
            calls,
            completion.choices[0].finish_reason,
            (
                usage.prompt_tokens,
                usage.prompt_tokens_details.cached_tokens,
                usage.completion_tokens,
            ),
            last.demur,
            [message],
        )


class Responses(Chat):
    path, history_field, limit_field = "/v1/responses", "input", "max_output_tokens"
    tools = [{"type": "function", "name": "bash", "parameters": SCHEMA}]
    forced = {"type": "function", "name": "bash"}

    def result(self, call_id, text):
        return {"type": "function_call_output", "call_id": call_id, "output": text}

    def _send(self, fields):
        if self.stream:
            with self.client.responses.stream(**fields) as stream:
                events = list(stream)
            if (response := events[-1].response).status == "failed":
                raise FailedResponseError(response.error.message)
            assert [event.sequence_number for event in events] == list(range(len(events)))
            deltas = (e.delta for e in events if e.type == "response.output_text.delta")
            assert "".join(deltas) == response.output_text
            done = [e.item.id for e in events if e.type == "response.output_item.done"]
            assert done == [item.id for item in response.output]
        else:
            response = self.client.responses.create(**fields)
        items, usage = response.output, response.usage
        calls = [
            (item.call_id, item.name, json.loads(item.arguments))
            for item in items
            if item.type == "function_call"
        ]
        return Reply(
            response.output_text,
            "".join(
                part.text for item in items if item.type == "reasoning" for part in item.content
            ),
            calls,
            "tool_calls"
            if calls
            else {"completed": "stop", "incomplete": "length"}[response.status],
            (usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens),
            response.demur,
            items,
        )


class Messages(Chat):
    path = "/v1/messages"
    tools = [{"name": "bash", "input_schema": SCHEMA}]
    forced = {"type": "tool", "name": "bash"}
    errors = anthropic

    def __init__(self, home, stream):
        self.stream = stream
        self.client = anthropic.Anthropic(base_url="http://demur", http_client=home.http, **_STRICT)

    def result(self, call_id, text):
        block = {"type": "tool_result", "tool_use_id": call_id, "content": text}
        return {"role": "user", "content": [block]}

    def _send(self, fields):
        if self.stream:
            with self.client.messages.stream(**fields) as stream:
                last = [event for event in stream if event.type == "message_delta"][-1]
                message = stream.get_final_message()
        else:
            last = message = self.client.messages.create(**fields)
        blocks, usage = message.content, message.usage
        cached = usage.cache_read_input_tokens
        finishes = {"end_turn": "stop", "max_tokens": "length", "tool_use": "tool_calls"}
        return Reply(
            "".join(block.text for block in blocks if block.type == "text"),
            "".join(block.thinking for block in blocks if block.type == "thinking"),
            [(block.id, block.name, block.input) for block in blocks if block.type == "tool_use"],
            finishes[message.stop_reason],
            (usage.input_tokens + cached, cached, usage.output_tokens),
            last.demur,
            [{"role": "assistant", "content": blocks}],
        )


DIALECTS = [Chat, Responses, Messages]
