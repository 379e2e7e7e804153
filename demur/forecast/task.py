"""What a whole task will take, from earlier ones of its size."""

import math
import statistics
from collections.abc import Sequence

from msgspec import structs

from demur.forecast.quote import Quote, Range

_SHARE_OF_ALLOWANCE = 0.5  # an allowance is a ceiling, which a usual task stays well under
_ENOUGH_RUNS = 3
_PRIOR_RUNS = 4  # the assumption counts as this many runs
_PRIOR_SPREAD = 0.7  # the deviation of log time


def task_quote(first_step: Quote, allowance_s: float, past_s: Sequence[float]) -> Quote:
    """`allowance_s` is the time that its size is allowed on this hardware."""
    assumed_s = first_step.seconds.typical + _SHARE_OF_ALLOWANCE * allowance_s
    times = _log_normal([seconds / assumed_s for seconds in past_s], assumed_s)
    seconds = Range(*(math.exp(times.inv_cdf(share)) for share in (0.1, 0.5, 0.9)))
    return structs.replace(
        first_step,
        seconds=seconds,
        watt_hours=first_step.watts * seconds.typical / 3600,
        time_source="measured" if len(past_s) >= _ENOUGH_RUNS else "assumed",
    )


def _log_normal(ratios: Sequence[float], assumed: float) -> statistics.NormalDist:
    """The distribution of a figure's logarithm, given how earlier ones compared to `assumed`."""
    errors = list(map(math.log, ratios))
    count = len(errors) + _PRIOR_RUNS
    shift = sum(errors) / count
    variance = (sum((e - shift) ** 2 for e in errors) + _PRIOR_RUNS * _PRIOR_SPREAD**2) / count
    return statistics.NormalDist(math.log(assumed) + shift, variance**0.5)
