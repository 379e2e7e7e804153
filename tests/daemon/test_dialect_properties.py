"""What holds for any request and any reply, in every dialect. No daemon runs."""

import asyncio
import functools
import json
from types import SimpleNamespace

import httpx2
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.chat import Message, Reasoning, Request, Scores, Text, ToolCall
from demur.daemon.dialects.chat_reply import ChatReply
from demur.daemon.dialects.chat_request import ChatBody
from demur.daemon.dialects.messages_reply import MessagesReply
from demur.daemon.dialects.messages_request import MessagesBody
from demur.daemon.dialects.responses_reply import ResponsesReply
from demur.daemon.dialects.responses_request import ResponsesBody
from demur.daemon.job import Accepted, Answered, Aside, Card, Notice, Outcome, Running, message_of
from demur.daemon.questions import Question
from demur.daemon.wire import read_json
from demur.engine.protocol import Progress
from demur.errors import DemurError
from demur.forecast.quote import Cost, Quote, Range
from tests.daemon import spellings
from tests.daemon.spellings import CALLS, JSON, WORDS, requests
from tests.dialects import DIALECTS, Chat, Messages, Responses
from tests.harness import user

BODIES = {Chat: ChatBody, Responses: ResponsesBody, Messages: MessagesBody}
SPELL = {
    Chat: spellings.as_chat,
    Responses: spellings.as_responses,
    Messages: spellings.as_messages,
}
WRITERS = {
    Chat: lambda body: ChatReply(usage_chunk=True),
    Responses: ResponsesReply,
    Messages: lambda body: MessagesReply(),
}
QUOTE = Quote(Range(1, 2, 3), 100, 40, Range(1, 2, 3), 9.0, 0.1, "assumed", "assumed", "CPU")
ACCEPTED = Accepted("run", "mine", QUOTE, None)
KEEP_ALIVE = None
WHILE_IT_WAITS = [
    *(KEEP_ALIVE, QUOTE, Answered("yes"), Progress("reading", 0.5), Notice("Paused.")),
    Running(2.0, 0.1, None, "assumed"),
    Question("q1", "run", "cost_gate", "Proceed?", "A task", ("yes", "no"), 0.0),
]

every_dialect = pytest.mark.parametrize("dialect", DIALECTS)
fewer = settings(max_examples=settings().max_examples // 4)  # each takes a client's round trips


def body_of(dialect, data):
    async def content():
        return data

    return asyncio.run(read_json(SimpleNamespace(read=content), BODIES[dialect]))


class Wire:
    """A dialect's SDK, reader and writer, joined in this process."""

    def __init__(self, dialect):
        self.dialect, self.updates, self.heard = dialect, [], None
        self.http = httpx2.Client(transport=httpx2.MockTransport(self._answer))
        self._clients = {stream: dialect(self, stream) for stream in (False, True)}

    def send(self, history, updates, *, stream):
        self.updates = updates
        return self._clients[stream].send(history)

    def _answer(self, request):
        body = body_of(self.dialect, request.content)
        self.heard, writer = body.request(), WRITERS[self.dialect](body)
        writer.accept(ACCEPTED)
        if body.stream:
            updates = [ACCEPTED, *self.updates]
            parts = (writer.keep_alive() if u is KEEP_ALIVE else writer.stream(u) for u in updates)
            kind, content = "text/event-stream", b"".join(parts)
        else:
            kind, content = "application/json", msgspec.json.encode(writer.whole(self.updates[-1]))
        return httpx2.Response(200, content=content, headers={"Content-Type": kind})


wire = functools.cache(Wire)


def ended(updates, *, cut_off=False):
    """With the outcome that the pipeline would make of them."""
    card = next((update for update in updates if isinstance(update, Card)), None)
    reply = message_of([Text(u.text) if isinstance(u, Card) else u for u in updates])
    finish = "length" if cut_off else "tool_calls" if reply.tool_calls else "stop"
    scores, cost = Scores("chat", 0.1, "low", "routine"), Cost(1.0, 0.1, "assumed", 100, 40, 7)
    return [*updates, Outcome(reply, finish, card and card.reason, None, scores, QUOTE, cost)]


@st.composite
def replies(draw):
    said = st.builds(Text, WORDS) | st.builds(Reasoning, WORDS) | CALLS
    updates = draw(st.lists(said | st.sampled_from(WHILE_IT_WAITS), max_size=8))
    if any(isinstance(update, ToolCall) for update in updates):
        return ended(updates)
    if draw(st.booleans()):
        return ended([*updates, Card(draw(WORDS), "declined")])
    return ended(updates, cut_off=draw(st.booleans()))


@st.composite
def mutated(draw, value, fields):
    """With one part, at any depth, replaced, dropped or added."""
    junk = JSON | st.sampled_from(
        ["\ud800", 10**400, 2**64, -1, float("nan"), float("inf"), *KINDS]
    )
    if not isinstance(value, dict | list):
        return draw(junk)
    copy, keys = value.copy(), list(value if isinstance(value, dict) else range(len(value)))
    match draw(st.sampled_from(["add", "replace", *["drop", *["descend"] * 8] * bool(keys)])):
        case "replace":
            return draw(junk)
        case "add" if isinstance(copy, dict):
            copy[draw(st.sampled_from(fields))] = draw(junk)
        case "add":
            copy.append(draw(junk))
        case "drop":
            del copy[draw(st.sampled_from(keys))]
        case "descend":
            key = draw(st.sampled_from(keys))
            copy[key] = draw(mutated(copy[key], fields))
    return copy


KINDS = [
    *("system", "assistant", "tool", "text", "image", "document", "tool_use", "tool_result"),
    *("custom", "namespace", "custom_tool_call", "item_reference", "reasoning", "json_object"),
]
INNER_FIELDS = ["type", "role", "content", "input", "arguments", "source", "tools", "is_error"]


def assert_read_or_refused(dialect, data):
    try:
        body = body_of(dialect, data)
        outcome = body.request()
        WRITERS[dialect](body)
    except DemurError as error:
        outcome = error
    if isinstance(outcome, DemurError):
        assert 400 <= outcome.status < 500
        assert str(outcome).encode()
    else:  # it is well typed all the way down, and can be sent on
        assert msgspec.json.decode(msgspec.json.encode(outcome), type=Request).messages


@given(requests())
def test_one_conversation_reads_the_same_in_every_dialect(request_):
    for dialect in DIALECTS:
        data = json.dumps(SPELL[dialect](request_)).encode()
        assert body_of(dialect, data).request() == request_


@every_dialect
@fewer
@given(updates=replies())
def test_a_stream_adds_up_to_the_whole_reply(dialect, updates):
    whole, streamed = (wire(dialect).send("Hi", updates, stream=s) for s in (False, True))
    assert streamed._replace(items=None) == whole._replace(items=None)
    outcome = updates[-1]
    calls = [(call.id, call.name, json.loads(call.arguments)) for call in outcome.reply.tool_calls]
    said = outcome.reply.content, outcome.reply.reasoning, calls
    assert whole[:5] == (*said, outcome.finish, (100, 40, 7))
    assert whole.demur["stop_reason"] == outcome.stop_reason


@every_dialect
@fewer
@given(updates=replies(), stream=st.booleans())
def test_a_reply_sent_back_as_history_reads_as_what_was_said(dialect, updates, stream):
    reply = wire(dialect).send("Hi", updates, stream=stream)
    wire(dialect).send([user("Hi"), *reply.items, user("Go on")], ended([]), stream=False)
    heard = wire(dialect).heard.messages[1:-1] or (Message("assistant"),)
    assert heard == (updates[-1].reply,)


@every_dialect
def test_an_aside_is_in_the_stream_alone(dialect):
    updates = ended([Aside("Waiting. "), Text("Done.")])
    texts = [wire(dialect).send("Hi", updates, stream=stream).text for stream in (False, True)]
    assert texts == ["Done.", "Waiting. Done."]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("depth", [99, 900, 5000])
def test_arguments_too_deep_for_the_next_body_are_delivered_as_text(depth, stream):
    arguments = '{"a":' * depth + "1" + "}" * depth
    updates = ended([ToolCall("call_1", "bash", arguments)])
    reply = wire(Messages).send("Hi", updates, stream=stream)
    assert reply.calls == [("call_1", "bash", {"invalid_json": arguments})]


@every_dialect
@given(data=st.data())
def test_a_mutated_body_is_read_or_refused(dialect, data):
    body = SPELL[dialect](data.draw(requests()))
    for _ in range(data.draw(st.integers(1, 3))):
        body = data.draw(mutated(body, [*BODIES[dialect].__struct_fields__, *INNER_FIELDS]))
    assert_read_or_refused(dialect, json.dumps(body).encode())


PIECES = [*b'{ } [ ] " : , \\ \\ud800 \xff \xef\xbb\xbf \x00 1e999 NaN null'.split(), b"[" * 200]
OPENINGS = [b"", b'{"input":"', b'{"input":"Hi","messages":[{"role":"user","content":"Hi"}],"x":']


@given(st.sampled_from(OPENINGS), st.lists(st.sampled_from(PIECES) | st.binary(max_size=3)))
def test_junk_is_read_or_refused(opening, pieces):
    for dialect in DIALECTS:
        for ending in (b"", b"}", b'"}'):
            assert_read_or_refused(dialect, opening + b"".join(pieces) + ending)
