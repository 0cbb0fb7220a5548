"""Means and correlations with their 95% confidence intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import correlation, fmean, stdev

# The 97.5% quantiles of Student's t for 1 to 10 degrees of freedom, and of the normal distribution.
_T_QUANTILES = 12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228
_NORMAL_QUANTILE = 1.96


@dataclass(frozen=True)
class IntervalEstimate:
    """A statistic with its 95% confidence interval, and the number of values behind it."""

    value: float
    low: float | None  # both bounds are None if there are too few values for an interval
    high: float | None
    count: int

    def format(self, scale: float = 1, decimals: int = 2) -> str:
        """Return text such as "0.50 (0.41 to 0.59)", with each number multiplied by `scale`."""

        def format_number(number: float) -> str:
            return f"{number * scale:.{decimals}f}"

        value = format_number(self.value)
        if self.low is None or self.high is None:
            return value
        return f"{value} ({format_number(self.low)} to {format_number(self.high)})"


def mean_with_interval(values: Sequence[float]) -> IntervalEstimate:
    """Return the mean of one or more independent values, with Student's t interval."""
    mean = fmean(values)
    count = len(values)
    if count == 1:
        return IntervalEstimate(mean, low=None, high=None, count=1)
    half_width = _t_quantile(count - 1) * stdev(values) / math.sqrt(count)
    return IntervalEstimate(mean, low=mean - half_width, high=mean + half_width, count=count)


def pearson_with_interval(xs: Sequence[float], ys: Sequence[float]) -> IntervalEstimate | None:
    """Return Pearson's r with Fisher's interval.

    The result is None if there are fewer than three pairs, or if either variable is constant.
    """
    count = len(xs)
    if count < 3 or len(set(xs)) < 2 or len(set(ys)) < 2:
        return None
    r = correlation(xs, ys)
    if count < 4 or abs(r) >= 1:
        return IntervalEstimate(r, low=None, high=None, count=count)
    z = math.atanh(r)
    half_width = _NORMAL_QUANTILE / math.sqrt(count - 3)
    return IntervalEstimate(
        r, low=math.tanh(z - half_width), high=math.tanh(z + half_width), count=count
    )


def _t_quantile(degrees_of_freedom: int) -> float:
    if degrees_of_freedom <= len(_T_QUANTILES):
        return _T_QUANTILES[degrees_of_freedom - 1]
    # Beyond the table, this series is accurate to 0.005.
    return _NORMAL_QUANTILE + 2.372 / degrees_of_freedom + 2.823 / degrees_of_freedom**2
