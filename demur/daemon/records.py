"""Runs and jobs as rows of the ledger. Of what people wrote, only masked previews get here."""

import json
import math
import time
from typing import Any

from msgspec import structs

from demur.config import Limits
from demur.daemon.job import Job
from demur.daemon.run import Batch, Run, Stop
from demur.display import preview
from demur.forecast.length import Length
from demur.guards.card import card
from demur.guards.cost import Budget
from demur.guards.spend import Spend
from demur.guards.verdict import Verdict
from demur.guards.watch import Watch
from demur.ledger.store import Lesson, Row

# For so long after a tool call, new words are taken for a subagent's or a request for a summary.
_AT_WORK_S = 300.0


def run_row(run: Run) -> Row:
    return {
        "id": run.id,
        "started_at": run.started_at,
        "client": run.client,
        "session": run.session,
        "folder": run.folder,
        "task": run.task,
        "said": run.said,
        "last_call": run.last_call,
        "size": run.size,
        "steps": run.watch.steps,
        "allowance_s": run.budget.allowance_s,
        "agreed_s": run.budget.agreed_s,
        "spent_s": run.budget.spent_s,
        "stop_reason": run.stop and run.stop.verdict.reason,
        "stop_sentence": run.stop.verdict.sentence if run.stop and run.stop.final else None,
        "ending": run.ending,
        "limits": json.dumps(structs.asdict(run.limits)),
        "unattended": run.watch.unattended,
    }


def run_from(row: dict[str, Any], spent: Spend, watch: Watch, batch: Batch) -> Run:
    """It keeps its stop, its limits and what it has spent. Its guards' memory starts afresh."""
    kept = ("id", "started_at", "client", "session", "folder", "task", "size", "ending")
    over = row["ending"] or row["stop_reason"]
    at_work = not over and time.time() - (row["called_at"] or 0) < _AT_WORK_S
    run = Run(
        **{name: row[name] for name in kept},
        said=row["said"] or "",
        last_call=row["last_call"],
        watch=watch,
        batch=batch,
        limits=Limits(**json.loads(row["limits"])),
        spent=spent,
        budget=Budget(row["allowance_s"], row["agreed_s"], row["spent_s"]),
        answered_at=None if at_work else -math.inf,  # -inf: new words start a new run
    )
    watch.steps = row["steps"]
    if row["unattended"]:
        watch.leave_unattended()
    if row["stop_sentence"]:
        verdict = Verdict("stop", row["stop_reason"], row["stop_sentence"])
        run.stop = Stop(verdict, card(verdict, task=run.task), final=True)
    return run


def request_row(job: Job) -> Row:
    scores, quote = job.heard.scores, job.quote
    return {
        "run": job.run.id,
        "started_at": job.started_at,
        "client": job.caller.client,
        "model": job.model.name,
        "profile": job.offer.description.profile,
        "fingerprint": job.fingerprint,
        "preview": preview(job.heard.text),
        "intent": scores.intent,
        "p_action": scores.p_action,
        "risk": scores.risk,
        "size": scores.size,
        "thinking": job.draft.prompt.thinking,
        "quote_low_s": quote.seconds.low,
        "quote_typical_s": quote.seconds.typical,
        "quote_high_s": quote.seconds.high,
        "quote_watts": quote.watts,
        "quote_watt_hours": quote.watt_hours,
        "quote_time_source": quote.time_source,
        "prompt_tokens": quote.prompt_tokens,
    }


def lesson_of(job: Job, outcome: str) -> Lesson:
    draft, length = job.draft, None
    # A loop would have gone on for ever, and says nothing of the replies that do not.
    if draft.written_tokens and outcome != "repetitive_output":
        cut = draft.finish not in ("stop", "tool_calls")
        length = Length(job.offer.work.cues, draft.written_tokens, cut)
    return Lesson(job.offer.description.profile, job.spans, length)
