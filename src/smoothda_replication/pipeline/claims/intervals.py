"""Estimates with 95% confidence intervals, from independent replicates along the first axis.

For a mean or a ratio, NaN marks a replicate that was not run.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


class Estimate(NamedTuple):
    """A point estimate and the limits of its 95% confidence interval."""

    value: float
    low: float
    high: float

    def scale_by(self, factor: float) -> Estimate:
        """Return the estimate with its value and both limits multiplied by a positive `factor`."""
        return Estimate(*(factor * value for value in self))

    def __format__(self, _: str) -> str:
        return f"{self.value:.3g}"


def make_exact_estimate(value: ArrayLike) -> Estimate:
    """Return a deterministic scalar `value` as an estimate with a zero-width interval."""
    scalar = float(np.asarray(value))
    return Estimate(scalar, scalar, scalar)


def estimate_mean(values: ArrayLike) -> Estimate:
    """Return the sample mean with Student's t interval, which is unbounded for a single replicate."""
    sample = np.asarray(values, dtype=float)
    sample = sample[~np.isnan(sample)]
    if not len(sample):
        return make_exact_estimate(math.nan)
    half_width = (
        stats.t.ppf(0.975, len(sample) - 1) * sample.std(ddof=1) / math.sqrt(len(sample))
        if len(sample) > 1
        else math.inf
    )
    return Estimate(sample.mean(), sample.mean() - half_width, sample.mean() + half_width)


def estimate_geometric_mean(values: ArrayLike) -> Estimate:
    """Return the geometric mean, with Student's t interval on the logarithmic scale."""
    return Estimate(*np.exp(estimate_mean(np.log(np.asarray(values, dtype=float)))))


def estimate_ratio(numerators: ArrayLike, denominators: ArrayLike, power: float = 1.0) -> Estimate:
    """Return the ratio of two paired means raised to `power`, by the delta method on its logarithm."""
    x = np.asarray(numerators, dtype=float)
    y = np.asarray(denominators, dtype=float)
    is_complete_pair = ~np.isnan(x + y)
    x, y = x[is_complete_pair], y[is_complete_pair]
    if not is_complete_pair.any():
        return make_exact_estimate(math.nan)
    if not x.any():
        return make_exact_estimate(0)
    log_offsets = estimate_mean(x / x.mean() - y / y.mean())
    return Estimate(*((x.mean() / y.mean() * np.exp(log_offsets)) ** power))


def estimate_proportion(successes: ArrayLike) -> Estimate:
    """Return the fraction of true values in `successes`, with Wilson's score interval."""
    binomial_test = stats.binomtest(int(np.asarray(successes).sum()), int(np.size(successes)))
    return Estimate(binomial_test.statistic, *binomial_test.proportion_ci(method="wilson"))


def estimate_log_log_slope(x: ArrayLike, y: ArrayLike) -> Estimate:
    """Return the mean over replicates of the slope of log `y` (replicate, point) against log `x`."""
    slopes, _ = np.polyfit(np.log(np.asarray(x)), np.log(np.asarray(y)).T, deg=1)
    return estimate_mean(slopes)
