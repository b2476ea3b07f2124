"""The adaptive inflation of the ensemble Kalman filter, for all variables together or for each one locally.

An analysis multiplies the variance by 1 + c|w|²/(N - 1) + β|w|²/(1 + |w|²), where w is the mean's increment
in ensemble coordinates. The first term offsets the sampling error of N members, and vanishes as N grows. The
second offsets model error: β integrates the excess of |w|² over the value that a consistent ensemble would
give.

Both terms vanish with the spread. So a filter that has diverged is also inflated by its innovation ratio: the
squared innovation over the value that the spread and the errors imply.
"""

import math

import numpy as np
from scipy import sparse

from smoothda._utils.arrays import Floats
from smoothda._utils.jit import compile_cached

# The following were tuned on Lorenz trajectories that neither the tests nor the benchmarks use.
_DETERMINISTIC_SAMPLING_COEFFICIENT = 0.5  # c for a global filter without process noise; otherwise it is 1
_ADAPTATION_RATE, _RELATIVE_ADAPTATION_RATE = 0.003, 0.05  # of β, per cycle
_MAX_EXCESS = 6.0  # per cycle, so that one outlier has little effect
_MIN_EXCESS_SCALE = 0.1
_SMOOTHING_FACTOR = 0.15  # weight of the latest cycle in a moving average
_MIN_RATIO_THRESHOLD = 1.3
_RATIO_MARGIN = 1.6  # for one observation; about 4 sd of the moving average
_MAX_VARIANCE_FACTOR = 4.0
_HEADROOM = 2.0


@compile_cached
def _list_innovation_terms(predictions: Floats, innovation: Floats) -> Floats:
    """Return a row for each observation: its squared innovation, its predictions' variance, and 1."""
    terms = np.zeros((len(innovation), 3))
    for row in predictions:
        for j in range(len(innovation)):
            terms[j, 1] += row[j] ** 2
    for j in range(len(innovation)):
        terms[j, 0], terms[j, 2] = innovation[j] ** 2, 1.0
    return terms


@compile_cached
def _adapt_factors(squared_norms: Floats, sums: Floats, sampling_coefficient: float, state: Floats) -> Floats:
    """Update the `state`, and return the factors of the variance."""
    betas, ratios, typical_norms = state[0], state[1], state[2]
    factors = np.empty(len(betas))
    for i in range(len(betas)):
        actual, expected = squared_norms[0, i], squared_norms[1, i]
        # The excess is relative to its typical size, so that β also adapts if the spread is small.
        scale = max(min(typical_norms[i], 1.0), _MIN_EXCESS_SCALE)
        typical_norms[i] += _SMOOTHING_FACTOR * (expected - typical_norms[i])
        excess = (actual - expected) / (scale + (actual + expected) / _MAX_EXCESS)
        betas[i] = max(betas[i] + (_ADAPTATION_RATE + _RELATIVE_ADAPTATION_RATE * betas[i]) * excess, 0.0)
        factor = 1 + actual * (sampling_coefficient + betas[i] / (1 + actual))
        squared_innovation, variance, count = sums[i, 0], sums[i, 1], sums[i, 2]
        if count > 0:
            threshold = max(1 + _RATIO_MARGIN / math.sqrt(count), _MIN_RATIO_THRESHOLD)
            ratio = min(squared_innovation / (count + variance), threshold + _MAX_EXCESS)
            ratios[i] += _SMOOTHING_FACTOR * (ratio - ratios[i])
            factor = max(factor, ratios[i] / threshold)
        factors[i] = min(factor, _MAX_VARIANCE_FACTOR)
    return factors


@compile_cached
def _cap_factors(
    factors: Floats, forecast: Floats, analysis: Floats, initial: Floats, growth: float, caps: Floats
) -> Floats:
    """Update the `caps` on the variances, and return the factors of the sd that respect them."""
    scales = np.ones(len(caps))
    for j in range(len(caps)):
        caps[j] = max(caps[j], forecast[j], growth * initial[j])
        if analysis[j] > 0:
            scales[j] = math.sqrt(min(factors[min(j, len(factors) - 1)], max(caps[j] / analysis[j], 1.0)))
    return scales


class AdaptiveInflation:
    """The inflation of one run."""

    def __init__(self, dimension: int, member_count: int, is_local: bool, is_deterministic: bool) -> None:
        # Process noise renews the sampling error in each cycle.
        coefficient = _DETERMINISTIC_SAMPLING_COEFFICIENT if is_deterministic and not is_local else 1
        self._sampling_coefficient = coefficient / (member_count - 1)
        #: β, and moving averages of the innovation ratio and of the expected |w|².
        self._state = np.outer([0.0, 1.0, 1.0], np.ones(dimension if is_local else 1))
        self._caps = np.zeros(dimension)
        self._initial_variances: tuple[Floats, float] | None = None

    def update_scales(
        self,
        squared_norms: Floats,
        predictions: Floats,
        innovation: Floats,
        taper: sparse.csr_array | None,
        forecast_variance: Floats,
        analysis_variance: Floats,
    ) -> Floats:
        """Adapt to one analysis, and return the factor of each variable's spread."""
        terms = _list_innovation_terms(predictions, innovation)
        totals = terms.sum(axis=0, keepdims=True)
        sums = totals if taper is None else taper @ terms
        factors = _adapt_factors(squared_norms, sums, self._sampling_coefficient, self._state)
        # An unobserved variable would grow without bound. So its variance is capped at the largest that the
        # model has produced, unless the predictions' variance has had to grow beyond its initial value too.
        prediction_variance = totals[0, 1] / len(terms)
        if self._initial_variances is None or not self._initial_variances[1]:
            self._initial_variances = forecast_variance, prediction_variance
        initial_variance, initial_prediction_variance = self._initial_variances
        growth = _HEADROOM * prediction_variance / (initial_prediction_variance or math.inf)
        return _cap_factors(
            factors, forecast_variance, analysis_variance, initial_variance, growth, self._caps
        )
