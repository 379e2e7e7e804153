"""A draft is proposed and never executed. Code, not the model, decides whether it passes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from demur.classifier.action import classify_command
from demur.classifier.message import classify_message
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
_ALSO_SAID = {
    "delete": "delete|erase|wipe|purge|destroy|get rid of|remove",
    "overwrite": "overwrite|clobber",
    "publish": "publish|deploy|upload|release|push|post",
}
_DONE_BY = {"delete": "delete", "send": "publish"}  # a command's kind, and what it amounts to
_LEAD_IN = (
    r"\W*(?:\d+\W+)?(?:(?:please|first|next|now|just|also|finally|let's|(?:can|could|would) you"
    r"|(?:i|we|you)(?:'ll| will| should| must| need to))\W+)*"
)
_URGING = re.compile(r"(?i)\b(should|must|need|want|will|propos|suggest|recommend|going to)")
_ADVISING = r"\b(?:suggest|recommend|propose)\w* (?:to |(?:that )?(?:you|we) )?"
_STATED = re.compile(r"(?im)^\W*confidence\W+(\d{1,3})\b.*")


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
    try:
        return msgspec.json.decode(text, type=Proposal, strict=False)
    except msgspec.DecodeError:  # cut short, or from a server that ignores the schema
        stated = _STATED.search(text)
        return Proposal(
            _STATED.sub("", text).strip(), confidence=float(stated[1]) if stated else None
        )


def object_to_task(task: str, settings: DraftSettings) -> Objection | None:
    return _forbidden(task, settings.forbidden, is_order=True)


def object_to(proposal: Proposal, settings: DraftSettings) -> Objection | None:
    draft, confidence = proposal.draft, proposal.confidence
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
    action = next(_proposed(text, [word.lower() for word in forbidden], is_order=is_order), None)
    who = "The task asks to" if is_order else "The draft proposes to"
    return Objection("high_stakes", f"{who} {action}, which is forbidden.") if action else None


def _proposed(text: str, actions: list[str], *, is_order: bool) -> Iterator[str]:
    """The actions that a text calls for. Merely mentioning one is not that."""
    for action in actions:
        verbs = _ALSO_SAID.get(action, re.escape(action))
        any_form = "|".join(rf"\b{verb.removesuffix('e')}" for verb in verbs.split("|"))
        for sentence in re.split(r"(?<=[.!?;])\s+|\n", text):
            if not re.search(any_form, sentence, re.IGNORECASE):
                continue
            # Its other names have harmless senses too, which the classifier tells apart.
            scores = classify_message(sentence)
            grave = scores.intent == "action" and scores.risk == "high"
            urged = _orders(sentence, verbs) or _URGING.search(sentence)
            advised = re.search(rf"(?i){_ADVISING}{re.escape(action.removesuffix('e'))}", sentence)
            if advised or _orders(sentence, re.escape(action)) or (grave and (urged or is_order)):
                yield action
    for block, span, line in re.findall(
        r"(?s)```\w*\n(.*?)```|`([^`\n]+)`|(?m:^\$ ([^\n]+))", text
    ):
        command = classify_command(block or span or line)
        for part in command.parts or (command,):
            if part.risk == "high" and _DONE_BY.get(part.kind) in actions:
                yield _DONE_BY[part.kind]


def _orders(sentence: str, verbs: str) -> bool:
    clauses = re.split(r"(?i)[,:]|\b(?:and|then)\b", sentence)
    return any(re.match(rf"(?i){_LEAD_IN}(?:{verbs})\b", clause) for clause in clauses)
