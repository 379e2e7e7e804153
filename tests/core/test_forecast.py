import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from demur.config import BudgetSettings
from demur.forecast.cues import Cues
from demur.forecast.forecaster import Forecaster, Workload
from demur.forecast.measures import Device, Draw, Span, condensed
from demur.forecast.pace import Pace
from demur.forecast.quote import Quote, Range
from demur.guards.cost import Budget, allowance_s, cost_gate

READ, WRITE = Pace(0.02, 1 / 3000, 1e-8), Pace(0.001, 1 / 110, 2e-7)
QUOTE = Quote(
    Range(240, 480, 900), 9, 0, Range(1, 2, 3), 330, 44, "measured", "measured", "RTX 3090"
)


@pytest.fixture
def forecaster():
    forecaster = Forecaster(Device("RTX 3090", gpu=True, threads=8), 5_600_000_000)
    for depth in range(0, 20_000, 2000):
        read = Span("read", READ.seconds(1500, depth), 1500, depth)
        forecaster.learn([read, Span("write", WRITE.seconds(300, depth), 300, depth)])
    forecaster.learn([Span("load", 4.0), Draw(10, 3300, "measured")])
    return forecaster


def test_a_quote_counts_loading_uncached_tokens_and_depth(forecaster):
    work = Workload(prompt_tokens=30_000, cached_tokens=0, max_tokens=100)
    writing_s = WRITE.seconds(100, 30_000)
    for changes, seconds in [
        ({}, READ.seconds(30_000, 0) + writing_s),
        ({"cached_tokens": 30_000}, writing_s),
        ({"cached_tokens": 30_000, "loaded": False}, 4 + writing_s),
    ]:
        quote = forecaster.quote(work._replace(**changes))
        assert quote.seconds.typical == pytest.approx(seconds, rel=0.03)
        assert (quote.watts, quote.power_source, quote.time_source) == (330, "measured", "measured")


def writing(tokens, depth, slowed=1.0):
    return Span("write", slowed * WRITE.seconds(tokens, depth), tokens, depth)


@pytest.mark.parametrize("slowed", [2, 0.5])
@pytest.mark.parametrize("tokens", [8, 300])
def test_the_quote_follows_a_change_of_speed_at_every_depth(forecaster, slowed, tokens):
    forecaster.learn([writing(tokens, 9000, slowed)] * 4)
    for depth in (0, 9000, 30_000):
        expected = slowed * WRITE.seconds(300, depth)
        assert forecaster.writing_s(300, depth) == pytest.approx(expected, rel=0.05)


def test_one_slow_moment_does_not_move_the_quote(forecaster):
    forecaster.learn([writing(300, 9000, slowed=10)])
    assert forecaster.writing_s(300, 9000) == pytest.approx(WRITE.seconds(300, 9000), rel=0.02)


def test_a_long_spell_at_one_depth_forgets_nothing_about_the_others(forecaster):
    chance = random.Random(0)
    forecaster.learn(writing(100, 200, chance.uniform(0.97, 1.03)) for _ in range(1000))
    assert forecaster.writing_s(300, 30_000) == pytest.approx(WRITE.seconds(300, 30_000), rel=0.05)


def test_a_short_read_is_quoted_with_the_cost_of_starting_it(forecaster):
    chance = random.Random(0)
    for tokens in chance.choices([5, 40, 300, 4000], k=30):
        forecaster.learn([Span("read", READ.seconds(tokens, 500), tokens, 500)])
    assert forecaster.seconds(Workload(510, 500, 1), 1) == pytest.approx(
        READ.seconds(10, 500), rel=0.05
    )


def test_a_bounded_reply_seldom_outlasts_the_upper_figure_on_a_noisy_machine(forecaster):
    chance, late = random.Random(0), 0
    for _ in range(1000):
        span = writing(100, 500, chance.lognormvariate(0, 0.2))
        late += span.seconds > forecaster.quote(Workload(500, 500, 100)).seconds.high
        forecaster.learn([span])
    assert late < 15


def test_a_yes_covers_the_ceiling_only_where_the_reply_may_reach_it(forecaster):
    unbounded = forecaster.quote(Workload(500, 500, 100_000))
    assert unbounded.seconds.high < WRITE.seconds(2000, 500)
    ceiling = round(1.2 * unbounded.reply_tokens.high)
    assert forecaster.quote(Workload(500, 500, ceiling)).seconds.high > WRITE.seconds(ceiling, 500)


SPANS = st.builds(
    Span,
    st.sampled_from(["load", "read", "write"]),
    st.just(0.0) | st.floats(1e-6, 1e5),
    st.integers(0, 10**6),
    st.integers(0, 10**6),
)


@given(st.lists(SPANS, max_size=30), st.integers(0, 100), st.integers(0, 500))
def test_any_measurements_give_an_ordered_and_finite_quote(spans, cached, written):
    forecaster = Forecaster(Device("CPU", gpu=False, threads=1), 10**8)
    forecaster.learn(spans)
    seconds = forecaster.quote(Workload(100, cached, 500, Cues(), False, written)).seconds
    assert 0 < seconds.low <= seconds.typical <= seconds.high < float("inf")


def test_an_hour_of_spans_is_kept_as_a_few_with_the_same_totals():
    reads = [Span("read", 1, 500, 500 * at) for at in range(10)]
    writes = [Span("write", 1, 50, 5000 + 50 * at) for at in range(3600)]
    kept = condensed([Span("load", 2), *reads, *writes, Span("read", 1, 9, 0)])
    assert [span.stage for span in kept] == ["load", *["read"] * 4, *["write"] * 4, "read"]
    assert kept[5:9] == [Span("write", 900, 45_000, 5000 + 45_000 * at) for at in range(4)]


def test_the_question_reads_as_designed():
    assert cost_gate(Budget(allowance_s=300), QUOTE, agent=False).sentence == (
        "This will take ~8 min on your RTX 3090 (4-15 min, ~330 W, ~44 Wh)."
    )
    assert cost_gate(Budget(allowance_s=300, agreed_s=600), QUOTE, agent=False) is None


def test_the_allowance_is_raised_to_free_under_then_capped_at_ask_over():
    assert [allowance_s(s, BudgetSettings()) for s in (20, 200, 2000)] == [120, 200, 300]
    assert allowance_s(20, BudgetSettings(ask_over=1)) == 1


def test_a_yes_grants_the_upper_figure_and_an_agent_as_much_again():
    assert Budget(spent_s=2000).grant_s(QUOTE, agent=False) == 900
    assert Budget(spent_s=2000).grant_s(QUOTE, agent=True) == 2000
