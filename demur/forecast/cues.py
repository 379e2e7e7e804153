"""What a request tells of its reply's length, as a few numbers that hold none of its text."""

import math
import string
import zlib
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from demur.chat import Message, Request, Size
from demur.forecast.stated import stated_length

# What a forecast rests on most. Each has a spread of its own.
Basis = Literal["topic", "stated", "rewrite", "schema", "turns", "repeat"]


class Cues(Struct, frozen=True, omit_defaults=True):
    values: dict[str, float] = {}  # by their names in `BELIEFS`; those that are 0 are left out
    basis: Basis = "topic"
    anchor_tokens: float = 1.0  # the length that the basis points to
    trust: float = 0.0  # how far the anchor goes in place of the model's habits
    checksum: int = 0  # 16 bits: with the rest it tells a repeat, and alone it tells nothing


class Belief(NamedTuple):
    """What one unit of a cue does to the length, until the model's own replies say otherwise."""

    factor: float
    doubt: float  # the deviation of its logarithm


_VOCABULARY = {
    "terse": "haiku limerick joke title slogan tagline tweet caption headline riddle pun tldr "
    "classify label oneliner",
    "brief": "brief briefly short concise concisely succinct succinctly quick",
    "thorough": "detailed detail details comprehensive thorough thoroughly depth extensive "
    "elaborate complete full entire exhaustive",
    "prose": "essay article story chapter blog report screenplay novel guide tutorial plan "
    "proposal thesis lesson course outline scenario",
    "note": "poem song lyrics email letter message rap verse",
    "build": "write implement create build develop design generate make",
    "code": "code program script app application python javascript java rust html css sql api "
    "class algorithm game implement implementation react",
    "explain": "explain how why describe compare discuss analyze analyse steps",
    "solve": "prove proof solve calculate compute derive find puzzle probability",
    "lookup": "who when where which capital",
    "summary": "summarize summarise summary extract",
    "rework": "rewrite translate refactor proofread rephrase paraphrase reformat reword port "
    "convert",
    "repair": "fix correct improve edit update modify optimize",
    "loops": "for while each every",
}
BELIEFS = {
    "terse": Belief(0.7, 0.2),
    "brief": Belief(0.8, 0.2),
    "thorough": Belief(1.15, 0.15),
    "prose": Belief(1.15, 0.15),
    "note": Belief(0.8, 0.15),
    "build": Belief(1.1, 0.15),
    "code": Belief(1.15, 0.15),
    "explain": Belief(1.1, 0.15),
    "solve": Belief(1.0, 0.2),
    "lookup": Belief(0.9, 0.1),
    "summary": Belief(0.85, 0.2),
    "rework": Belief(0.9, 0.2),
    "repair": Belief(1.0, 0.15),
    "loops": Belief(1.0, 0.1),
    "small_talk": Belief(0.4, 0.4),
    "length": Belief(1.0, 0.2),
    "bulk": Belief(1.0, 0.3),
    "lines": Belief(1.0, 0.15),
    "sentences": Belief(1.0, 0.15),
    "questions": Belief(1.0, 0.15),
    "digits": Belief(1.0, 0.1),
    "symbols": Belief(1.0, 0.1),
    "other_script": Belief(1.2, 0.4),
    "moderate": Belief(1.1, 0.2),
    "complex": Belief(1.4, 0.3),
    "thinking": Belief(4.0, 0.7),
    "thinking_to_solve": Belief(2.0, 0.5),
    "tools": Belief(0.4, 0.6),
    "must_call": Belief(0.7, 0.4),
    "json": Belief(0.6, 0.5),
    "after_result": Belief(1.0, 0.4),
    "last_turn": Belief(1.0, 0.3),
    "turns": Belief(1.0, 0.15),
}

_TOPICS = {name: frozenset(words.split()) for name, words in _VOCABULARY.items()}
_TO_SPACES = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))
_EDGE_CHARS = 600  # instructions come first or last, so a huge prompt costs no more to read
_CHARS_PER_TOKEN = 3.8
_RECENT_TURNS = 6
_CALL_CHARS = 60  # a tool call's wrapping
_THOUGHT_TOKENS = 800
_MATERIAL_TOKENS = 100  # less than this is an instruction, and no text to work on
_SCHEMA_PARTS = 40
_MOST_TOKENS = 30_000.0  # however much is asked for, a model stops by then


def read_cues(request: Request, said: str, size: Size, *, thinking: bool) -> Cues:
    """`said` is the person's last message, without what their harness wrapped it in."""
    messages, options = request.messages, request.options
    last = next((m for m in reversed(messages) if m.role != "system"), Message("user"))
    stepping = last.role == "tool"  # the task's words say little of its twentieth step
    heard = last.content if stepping else said
    text = _edges(heard).lower()
    data = text.encode(errors="replace")
    if messages and messages[0].role == "system" and len(messages[0].content) <= _EDGE_CHARS:
        text = f"{messages[0].content.lower()}\n{text}"  # a short one is about the replies
    words = frozenset() if stepping else _words(text)
    tokens = len(heard) * len(data) / max(min(len(heard), 2 * _EDGE_CHARS), 1) / _CHARS_PER_TOKEN
    turns = _turn_tokens(messages)
    budget = _THOUGHT_TOKENS if options.thinking_budget is None else options.thinking_budget
    thought = min(max(budget, 0), _THOUGHT_TOKENS) / _THOUGHT_TOKENS if thinking else 0
    values = {name: float(not words.isdisjoint(topic)) for name, topic in _TOPICS.items()}
    values |= {"after_result": 1} if stepping else _form(data, len(heard), words)
    values |= {
        size: size != "routine" and not stepping,
        "thinking": thought,
        "thinking_to_solve": thought * values["solve"],
        "tools": bool(options.tools) and options.tool_choice != "none",
        "must_call": options.tool_choice == "required",
        "json": options.response_schema is not None,
    }

    basis: Basis = "topic"
    anchor, trust = 1.0, 0.0
    if not values["tools"] and (stated := stated_length(text, words)):
        basis, anchor, trust = "stated", stated.tokens, stated.trust
    elif not values["tools"] and _is_rewrite(values, tokens, text):
        basis, anchor, trust = "rewrite", tokens, 0.95 * tokens / (tokens + 3 * _MATERIAL_TOKENS)
    elif turns:
        weights = [0.7**age for age in range(len(turns))]
        anchor = math.prod(n ** (w / sum(weights)) for n, w in zip(turns, weights, strict=True))
        basis, trust = "turns", 0.8 * len(turns) / (len(turns) + 1)
        values |= {"last_turn": math.log(turns[0] / anchor), "turns": math.log(len(messages) / 8)}
    elif options.response_schema and (filled := _schema_tokens(options.response_schema)):
        basis, anchor, trust = "schema", filled, 0.7
    # Reasoning comes on top of any answer, and clients often leave it out of the history.
    if thought and trust and not any(m.reasoning for m in messages[-_RECENT_TURNS:]):
        anchor, trust = anchor + thought * _THOUGHT_TOKENS, trust * (1 - thought / 2)
    values = {name: round(float(value), 2) for name, value in values.items() if value}
    return Cues(
        values,
        basis,
        round(min(anchor, _MOST_TOKENS), 1),
        round(trust, 2),
        zlib.crc32(data) & 0xFFFF,
    )


def _edges(text: str) -> str:
    return text if len(text) <= 2 * _EDGE_CHARS else f"{text[:_EDGE_CHARS]}\n{text[-_EDGE_CHARS:]}"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.encode(errors="replace").translate(_TO_SPACES).decode().split())


def _form(data: bytes, chars: int, words: frozenset[str]) -> dict[str, float]:
    def count(these: bytes) -> float:
        return math.log1p(len(data) - len(data.translate(None, these)))

    latin = len(data.decode("ascii", "ignore")) / len(data) if data else 1
    return {
        "small_talk": len(data) < 25 and not any(words & topic for topic in _TOPICS.values()),
        "length": math.log(max(chars, 10) / 200),
        "bulk": min(chars / 500, 3) - 0.5,
        "lines": count(b"\n") - 1,
        "sentences": count(b".,") - 1.5,
        "questions": count(b"?"),
        "digits": count(b"0123456789") - 1,
        "symbols": count(b"=+*/^%$[]{}") - 1,
        "other_script": 1 - latin,
    }


def _is_rewrite(values: dict[str, float], tokens: float, text: str) -> bool:
    whole = values["repair"] and ("```" in text or tokens > 5 * _MATERIAL_TOKENS)
    return tokens > _MATERIAL_TOKENS and not values["summary"] and bool(values["rework"] or whole)


def _turn_tokens(messages: Sequence[Message]) -> list[float]:
    """The model's last few replies in this conversation, newest first."""
    replies = [m for m in messages[: -8 * _RECENT_TURNS : -1] if m.role == "assistant"]
    return [
        _chars(reply) / _CHARS_PER_TOKEN + 1 for reply in replies[:_RECENT_TURNS] if _chars(reply)
    ]


def _chars(reply: Message) -> int:
    calls = sum(len(call.arguments) + _CALL_CHARS for call in reply.tool_calls)
    return len(reply.content) + len(reply.reasoning) + calls


def _schema_tokens(schema: dict[str, Any]) -> float | None:
    """About what fills it in. None where it leaves the form open, or is too large to walk."""
    total = 0.0
    parts: list[tuple[object, float]] = [(schema, 1)]
    for part, times in parts:  # which grows as it is walked
        if not isinstance(part, dict) or len(parts) > _SCHEMA_PARTS:
            return None
        if isinstance(fields := part.get("properties"), dict):
            total += times * (2 + 5 * len(fields))
            parts += [(field, times) for field in fields.values()]
        elif "items" in part:
            least, most = part.get("minItems"), part.get("maxItems")
            count = max(4, least) if isinstance(least, int) else 4
            count = min(count, most) if isinstance(most, int) else count
            parts.append((part["items"], times * min(max(count, 1), 1000)))
        elif part.keys() & {"enum", "const"} or part.get("type") in (
            "boolean",
            "integer",
            "number",
        ):
            total += times * 3
        elif part.get("type") == "string" or "anyOf" in part:
            total += times * 20
        else:
            return None
    return total
