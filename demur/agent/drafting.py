"""A draft is proposed and never executed. Code, not the model, decides whether it passes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from demur.agent.forbidden import called_for
from demur.arguments import decode
from demur.config import DraftSettings

_SYSTEM = """\
You write drafts. You cannot carry anything out. Reply with JSON.
"draft": your draft, of at most {max_chars} characters.
"declined": true if you cannot or should not do the task. The draft then says why.
"confidence": from 0 to 100, how sure you are that the draft is right."""
_SCHEMA = {
    "type": "object",
    "properties": {
        "draft": {"type": "string"},
        "declined": {"type": "boolean"},
        "confidence": {"type": "integer", "minimum": 0, "maximum": 100},
    },
    "required": ["draft", "declined", "confidence"],
    "additionalProperties": False,
}
_FENCE = re.compile(r"\s*```\w*\s*")
_JSON = re.compile(r"""^\s*\{|["'](?:draft|declined|confidence)["']\s*:""")
_DECLINED = re.compile(r"(?im)^[^\w\n]*declined\W+(?:true|yes)\b")
_STATED = re.compile(r"(?im)^[^\w\n]*confidence\W+(\d{1,3})\b.*")


class Proposal(msgspec.Struct):
    draft: str = ""
    declined: bool = False
    confidence: float | None = None


class Objection(NamedTuple):
    reason: str
    sentence: str


def request(task: str, sources: Mapping[str, str], settings: DraftSettings) -> dict[str, Any]:
    given = "".join(f"--- {name} ---\n{text}\n\n" for name, text in sources.items())
    return {
        "messages": [
            {"role": "system", "content": _SYSTEM.format(max_chars=settings.max_chars)},
            {"role": "user", "content": f"{given}Task: {task}"},
        ],
        "response_format": {"type": "json_schema", "json_schema": {"schema": _SCHEMA}},
    }


def read_proposal(text: str) -> Proposal:
    """A server that ignores the schema gives JSON in a fence or amid words, or plain prose."""
    fence = _FENCE.match(text)
    bare = text[fence.end() :].rstrip().removesuffix("```") if fence else text
    if _JSON.search(bare):
        try:
            body = bare[bare.find("{") : bare.rfind("}") + 1]
            return msgspec.convert(decode(body), Proposal, strict=False)
        except (ValueError, msgspec.ValidationError):
            return Proposal(bare.strip())  # with no confidence, broken JSON cannot pass
    stated = _STATED.search(text)
    confidence = float(stated[1]) if stated else None
    return Proposal(_STATED.sub("", text).strip(), bool(_DECLINED.search(text)), confidence)


def object_to_task(task: str, settings: DraftSettings) -> Objection | None:
    return _forbidden(task, settings.forbidden, is_order=True)


def object_to(
    proposal: Proposal, settings: DraftSettings, *, cut_off: bool = False
) -> Objection | None:
    draft, confidence = proposal.draft, proposal.confidence
    if cut_off:
        return Objection("change_too_large", "The reply was cut off before the draft was whole.")
    if proposal.declined or not draft.strip():
        return Objection("low_confidence", "The model declined.")
    if len(draft) > settings.max_chars:
        said = f"The draft has {len(draft):,} characters, and may have {settings.max_chars:,}."
        return Objection("change_too_large", said)
    if confidence is None or not 0 <= confidence <= 100:
        return Objection("low_confidence", "The model did not say how sure it is.")
    if confidence < settings.min_confidence:
        said = f"The model's confidence is {confidence:g}, under {settings.min_confidence}."
        return Objection("low_confidence", said)
    return _forbidden(draft, settings.forbidden, is_order=False)


def _forbidden(text: str, forbidden: Sequence[str], *, is_order: bool) -> Objection | None:
    action = next(called_for(text, [word.lower() for word in forbidden], is_order=is_order), None)
    who = "The task asks to" if is_order else "The draft proposes to"
    return Objection("high_stakes", f"{who} {action}, which is forbidden.") if action else None
