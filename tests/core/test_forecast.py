import math
import random

import pytest

from demur.config import BudgetSettings
from demur.forecast.forecaster import Forecaster, Workload
from demur.forecast.length import Length, Range, reply_tokens
from demur.forecast.measures import Device, Draw, Span
from demur.forecast.pace import Pace
from demur.forecast.quote import Quote
from demur.guards.cost import Budget, allowance_s, cost_gate

READ, WRITE = Pace(1 / 3000, 1e-8), Pace(1 / 110, 2e-7)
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
    work = Workload(prompt_tokens=30_000, cached_tokens=0, max_tokens=100, size="complex")
    writing_s = WRITE.seconds(100, 30_000)
    for changes, seconds in [
        ({}, READ.seconds(30_000, 0) + writing_s),
        ({"cached_tokens": 30_000}, writing_s),
        ({"cached_tokens": 30_000, "loaded": False}, 4 + writing_s),
    ]:
        quote = forecaster.quote(work._replace(**changes))
        assert quote.seconds.typical == pytest.approx(seconds, rel=0.02)
        assert (quote.watts, quote.power_source, quote.time_source) == (330, "measured", "measured")


def test_the_quote_follows_a_machine_that_halves_its_speed(forecaster):
    forecaster.learn([Span("write", 2 * WRITE.seconds(300, 9000), 300, 9000)] * 5)
    assert forecaster.writing_s(300, 9000) == pytest.approx(2 * WRITE.seconds(300, 9000), rel=0.05)


def test_the_range_of_lengths_holds_four_in_five():
    chance = random.Random(0)
    lengths = [round(chance.lognormvariate(math.log(900), 0.5)) for _ in range(2000)]
    past = [Length(tokens, "routine", False) for tokens in lengths[:60]]
    guess = reply_tokens(past, "routine", thinking=False, written=0, ceiling=10**6)
    assert 0.75 < sum(guess.low <= n <= guess.high for n in lengths) / len(lengths) < 0.92


def test_a_reply_far_past_its_quote_is_expected_to_go_on_but_not_past_its_ceiling():
    guess = reply_tokens([], "routine", thinking=False, written=10_000, ceiling=20_000)
    assert 0 < guess.low < guess.typical < guess.high == 10_000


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
