"""Keeps the ledger within its size, by folding its oldest days into their totals.

A folded row stands for `folded` requests or verdicts of one day. It takes the id of the first of
them, so that whoever has counted up to some id does not count it again.
"""

from datetime import date

from sqlite_utils import Database

from demur.ledger.period import Period

_DAY = "date({}, 'unixepoch', 'localtime')"
_KEPT_DAYS = 3  # limits, late answers and revived runs read these in full
_IDLE_RUN = "not exists (select 1 from requests where run = runs.id)"
_OLD_REQUEST = "started_at < :before and folded is null and outcome is not null"
_OLD_VERDICT = "at < :before and folded is null"
_STEPS = (
    f"delete from timings where request in (select id from requests where {_OLD_REQUEST})",
    f"delete from lengths where request in (select id from requests where {_OLD_REQUEST})",
    f"""
    replace into requests (
        id, folded, started_at, client, model, outcome, power_source,
        prompt_tokens, cached_tokens, reply_tokens, engine_s, watt_hours, money
    )
    select min(id), count(*), min(started_at), client, model, outcome, power_source,
        sum(prompt_tokens), sum(cached_tokens), sum(reply_tokens),
        sum(engine_s), sum(watt_hours), sum(money)
    from requests where {_OLD_REQUEST}
    group by {_DAY.format("started_at")}, client, model, outcome, power_source, engine_s > 0
    """,
    f"delete from requests where {_OLD_REQUEST}",
    f"""
    replace into verdicts (id, folded, at, kind, reason, enforced)
    select min(id), count(*), min(at), kind, reason, enforced
    from verdicts where {_OLD_VERDICT} group by {_DAY.format("at")}, kind, reason, enforced
    """,
    f"delete from verdicts where {_OLD_VERDICT}",
    f"""
    insert into folded_stops (started_at, stop_reason, runs)
    select min(started_at), stop_reason, count(*) from runs
    where started_at < :before and stop_reason is not null and {_IDLE_RUN}
    group by {_DAY.format("started_at")}, stop_reason
    """,
    f"delete from runs where started_at < :before and {_IDLE_RUN}",
    "delete from questions where asked_at < :before",
)
OLDEST = f"""
    select min(at) from (
        select min(started_at) as at from requests where folded is null and outcome is not null
        union all select min(started_at) from runs where {_IDLE_RUN}
        union all select min(at) from verdicts where folded is null
    )
"""
USED_BYTES = """
    select (page_count - freelist_count) * page_size
    from pragma_page_count, pragma_freelist_count, pragma_page_size
"""


def end_of_foldable_day(at: float) -> float | None:
    """The midnight after `at`. None where that day is still needed in full."""
    day = date.fromtimestamp(at)
    return Period(day, day).bounds()[1] if (date.today() - day).days >= _KEPT_DAYS else None


def fold(db: Database, before: float) -> None:
    for step in _STEPS:
        db.execute(step, {"before": before})
