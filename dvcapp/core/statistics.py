"""Means and correlations, each with its count and its 95% interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import correlation, fmean, stdev

# Student's t at 97.5%, for 1 to 10 degrees of freedom. Beyond, a series is right to 0.005.
_T = 12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228
_Z = 1.96


@dataclass(frozen=True)
class IntervalEstimate:
    value: float
    low: float | None  # None where there are too few values to tell
    high: float | None
    count: int

    def format(self, scale: float = 1, decimals: int = 2) -> str:
        value, *ends = (
            f"{x * scale:.{decimals}f}" for x in (self.value, self.low, self.high) if x is not None
        )
        return f"{value} ({' to '.join(ends)})" if ends else value


def mean_with_interval(values: Sequence[float]) -> IntervalEstimate:
    """Return the mean of one or more independent values."""
    mean, freedom = fmean(values), len(values) - 1
    if not freedom:
        return IntervalEstimate(mean, None, None, 1)
    t = _T[freedom - 1] if freedom <= len(_T) else _Z + 2.372 / freedom + 2.823 / freedom**2
    reach = t * stdev(values) / math.sqrt(len(values))
    return IntervalEstimate(mean, mean - reach, mean + reach, len(values))


def pearson_with_interval(xs: Sequence[float], ys: Sequence[float]) -> IntervalEstimate | None:
    """Return Pearson's r with Fisher's interval, or None if either side does not vary."""
    if len(xs) < 3 or len(set(xs)) < 2 or len(set(ys)) < 2:
        return None
    r = correlation(xs, ys)
    if len(xs) < 4 or abs(r) >= 1:
        return IntervalEstimate(r, None, None, len(xs))
    reach = _Z / math.sqrt(len(xs) - 3)
    return IntervalEstimate(
        r, math.tanh(math.atanh(r) - reach), math.tanh(math.atanh(r) + reach), len(xs)
    )
