"""The ledger's schema. A released migration never changes: add another."""

from sqlite_utils import Database, Migrations

migrations = Migrations("demur")


@migrations()
def m001_initial(db: Database) -> None:
    db.table("runs").create(
        {
            "id": str,
            "started_at": float,
            "client": str,
            "session": str,
            "folder": str,
            "task": str,
            "size": str,
            "steps": int,
            "allowance_s": float,
            "agreed_s": float,
            "spent_s": float,
            "stop_reason": str,
            "stop_sentence": str,
            "ending": str,
            "limits": str,
            "unattended": int,
        },
        pk="id",
    )
    db.table("runs").create_index(["started_at"])
    db.table("requests").create(
        {
            "id": int,
            "run": str,
            "started_at": float,
            "ended_at": float,
            "client": str,
            "model": str,
            "profile": str,
            "fingerprint": str,
            "preview": str,
            "intent": str,
            "p_action": float,
            "risk": str,
            "size": str,
            "thinking": int,
            "quote_low_s": float,
            "quote_typical_s": float,
            "quote_high_s": float,
            "quote_watts": float,
            "quote_watt_hours": float,
            "quote_time_source": str,
            "outcome": str,
            "prompt_tokens": int,
            "cached_tokens": int,
            "reply_tokens": int,
            "engine_s": float,
            "watt_hours": float,
            "power_source": str,
            "money": float,
        },
        pk="id",
    )
    db.table("requests").create_index(["run"])
    db.table("requests").create_index(["profile"])
    db.table("requests").create_index(["started_at"])
    db.execute("create index idx_requests_open on requests (id) where outcome is null")
    db.table("timings").create(
        {
            "id": int,
            "request": int,
            "profile": str,
            "stage": str,
            "seconds": float,
            "tokens": int,
            "depth": int,
        },
        pk="id",
    )
    db.table("timings").create_index(["profile", "stage"])
    db.table("lengths").create(
        {"id": int, "request": int, "profile": str, "cues": str, "tokens": int, "cut": int},
        pk="id",
    )
    db.table("lengths").create_index(["profile"])
    db.table("questions").create(
        {
            "id": str,
            "run": str,
            "reason": str,
            "question": str,
            "subject": str,
            "action": str,
            "asked_at": float,
            "answer": str,
            "answered_at": float,
        },
        pk="id",
    )
    db.table("verdicts").create(
        {
            "id": int,
            "run": str,
            "at": float,
            "step": int,
            "kind": str,
            "reason": str,
            "sentence": str,
            "action": str,
            "enforced": int,
        },
        pk="id",
    )
    db.table("tasks").create(
        {
            "name": str,
            "looked_at": float,
            "probed": str,
            "failures": int,
            "run": str,
            "outcome": str,
            "summary": str,
        },
        pk="name",
    )


@migrations()
def m002_revival_and_folding(db: Database) -> None:
    runs = db.table("runs")
    runs.add_column("said", str)
    runs.add_column("last_call", str)
    db.execute("create index idx_runs_session on runs (session) where session is not null")
    db.execute("create index idx_runs_last_call on runs (last_call) where last_call is not null")
    db.execute("create index idx_questions_open on questions (id) where answer is null")
    db.table("requests").add_column("folded", int)
    db.table("verdicts").add_column("folded", int)
    db.table("folded_stops").create({"started_at": float, "stop_reason": str, "runs": int})
