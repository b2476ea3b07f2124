"""The local analysis: each state variable is weighted by nearby observations, and updated by transport.

A variable's log-weights are the observations' log-likelihoods, tapered with distance. Its particles are then
updated by 1-D optimal transport, which preserves their order: the k-th lowest of N becomes the mean of the
weighted distribution between its quantiles (k - 1)/N and k/N. Neighbouring variables get nearly the same
update, so fields stay smooth where local resampling would create discontinuities. Farchi and Bocquet (2018)
compare such designs.

Sampling error makes such an ensemble underdispersed. So the particles of a deterministic model are relaxed
towards their forecast anomalies, and the spread is inflated wherever the innovations are persistently large.

This is an approximation. It has no weights for full states, and its bias does not vanish as N grows.
"""

import math

import numpy as np
from scipy import sparse

from smoothda._utils.arrays import Floats, Integers
from smoothda._utils.jit import compile_cached

# The following were tuned on Lorenz-96 trajectories that neither the tests nor the benchmarks use.
_RELAXATION_COEFFICIENT = 1.8  # divided by √N: the weight of the forecast anomaly, for a deterministic model
_MAX_RELAXATION = 0.5
_SMOOTHING_FACTOR = 0.15  # weight of the latest cycle in the moving average of the innovation ratio
_INNOVATION_RATIO_THRESHOLD = 1.5  # inflation starts above this
_MAX_INFLATION = 1.4
_INFORMATION_SMOOTHING_FACTOR = 0.1
_MAX_FITTED_DEVIANCE = 200.0
_MAX_DEVIANCE = 1e100  # replaces infinity, so that tapered sums can be subtracted


class LocalAnalysis:
    """The analysis step of one filter run. It stores a moving average of each variable's innovation ratio."""

    def __init__(self, dimension: int, particle_count: int, is_deterministic: bool) -> None:
        self._relaxation = (
            min(_RELAXATION_COEFFICIENT / math.sqrt(particle_count), _MAX_RELAXATION)
            if is_deterministic
            else 0.0
        )
        self._smoothed_ratios = np.ones(dimension)
        self._smoothed_information = np.zeros((dimension, 2))

    def assimilate_innovations(
        self, taper: sparse.csr_array, states: Floats, whitened_innovations: Floats
    ) -> tuple[Floats, float]:
        """Return the analysis particles and the mean local ESS, for Gaussian errors.

        The ratio is the squared mean innovation over the value expected from the spread and the errors.
        """
        deviances = np.square(whitened_innovations.T, order="C")
        squared_means = whitened_innovations.mean(axis=0) ** 2
        actual, expected = (
            taper @ np.column_stack([squared_means, 1 + deviances.mean(axis=1) - squared_means])
        ).T
        ratios = np.divide(actual, expected, out=np.ones_like(actual), where=expected > 0)
        # If a variable's total taper weight is small, its update is scaled down and its ratio decays to 1.
        self._smoothed_ratios += (
            _SMOOTHING_FACTOR * np.minimum(expected, 1) * (ratios - self._smoothed_ratios)
        )
        self._smoothed_ratios += _SMOOTHING_FACTOR * np.maximum(1 - expected, 0) * (1 - self._smoothed_ratios)
        return self._update_particles(taper, states, deviances, self._smoothed_ratios)

    def assimilate_log_densities(
        self, taper: sparse.csr_array, states: Floats, innovations: Floats, log_densities: Floats
    ) -> tuple[Floats, float]:
        """Return the analysis particles and the mean local ESS, for any pointwise likelihood.

        The ratio is the squared slope of the log-likelihood over its curvature. Both estimate the Fisher
        information if the ensemble is calibrated, and for Gaussian errors this is the innovation ratio.
        """
        deviances = np.fmin(-2 * log_densities.T, _MAX_DEVIANCE, order="C")
        information = taper @ _estimate_information(deviances, innovations.T)
        self._smoothed_information += _INFORMATION_SMOOTHING_FACTOR * (
            information - self._smoothed_information
        )
        actual, expected = self._smoothed_information.T
        ratios = np.divide(
            actual, np.maximum(expected, actual / 10), out=np.ones_like(actual), where=actual > 0
        )
        # Where no observation is near, there is no analysis to offset the inflation.
        return self._update_particles(
            taper, states, deviances, 1 + (ratios - 1) * np.minimum(taper.sum(axis=1), 1)
        )

    def _update_particles(
        self, taper: sparse.csr_array, states: Floats, deviances: Floats, ratios: Floats
    ) -> tuple[Floats, float]:
        """`deviances` (observation, particle) are -2 log-likelihoods, and `ratios` set the inflation."""
        weights = taper @ deviances
        weights -= weights.min(axis=1, keepdims=True)
        weights *= -0.5
        np.exp(weights, out=weights)
        values = np.array(states.T, dtype=float, order="C")
        inflation = np.sqrt(np.clip(ratios / _INNOVATION_RATIO_THRESHOLD, 1, _MAX_INFLATION**2))
        local_ess = _apply_optimal_transport(
            values, weights, np.argsort(values, axis=1), self._relaxation, inflation
        )
        return np.ascontiguousarray(values.T), float(local_ess.mean())


def _estimate_information(deviances: Floats, innovations: Floats) -> Floats:
    """Return each row's squared slope and curvature, from a quadratic in its standardised innovations."""
    anomalies = innovations - innovations.mean(axis=1, keepdims=True)
    sd = anomalies.std(axis=1, keepdims=True)
    linear_terms = np.divide(anomalies, sd, out=np.zeros_like(anomalies), where=sd > 0)
    skewness = np.mean(linear_terms * linear_terms**2, axis=1, keepdims=True)
    quadratic_terms = linear_terms * (linear_terms - skewness) - 1
    costs = np.minimum(deviances - deviances.min(axis=1, keepdims=True), _MAX_FITTED_DEVIANCE) / 2
    # Where the particles have under three distinct predictions, the quadratic is not determined.
    quadratic_norms = np.maximum(np.vecdot(quadratic_terms, quadratic_terms), 1)
    curvatures = 2 * np.vecdot(costs, quadratic_terms) / quadratic_norms
    slopes = np.mean(costs * linear_terms, axis=1) - curvatures / 2 * skewness[:, 0]
    return np.column_stack([slopes**2 / (1 + np.abs(curvatures)), curvatures])


@compile_cached
def _apply_optimal_transport(
    values: Floats, weights: Floats, sort_orders: Integers, relaxation: float, inflation: Floats
) -> Floats:
    """Update `values`, of shape (variable, particle), in place and return each variable's ESS."""
    particle_count = values.shape[1]
    local_ess = np.empty(len(values))
    transported = np.empty(particle_count)
    for variable in range(len(values)):
        x = values[variable]
        w = weights[variable]
        order = sort_orders[variable]
        w *= particle_count / w.sum()  # so that each target particle receives unit mass

        source_rank = 0
        supply = w[order[0]]
        for rank in range(particle_count):
            demand = 1.0
            weighted_sum = 0.0
            while supply < demand and source_rank < particle_count - 1:
                weighted_sum += supply * x[order[source_rank]]
                demand -= supply
                source_rank += 1
                supply = w[order[source_rank]]
            transported[rank] = weighted_sum + demand * x[order[source_rank]]
            supply -= demand

        # Rescale to correct the variance for both the averaging and the bias of a small ESS.
        mean = transported.mean()
        weighted_scatter = 0.0
        transported_scatter = 0.0
        squared_weight_sum = 0.0
        for i in range(particle_count):
            weighted_scatter += w[i] * (x[i] - mean) ** 2
            transported_scatter += (transported[i] - mean) ** 2
            squared_weight_sum += w[i] ** 2
        local_ess[variable] = particle_count**2 / squared_weight_sum
        bias_correction = (1 - 1 / particle_count) / max(1 - 1 / local_ess[variable], 0.25)
        scale = (
            math.sqrt(bias_correction * weighted_scatter / transported_scatter)
            if transported_scatter > 1e-12 * weighted_scatter
            else 1.0
        )
        forecast_mean = x.mean()
        for rank in range(particle_count):
            i = order[rank]
            anomaly = (1 - relaxation) * scale * (transported[rank] - mean) + relaxation * (
                x[i] - forecast_mean
            )
            x[i] = mean + inflation[variable] * anomaly
    return local_ess
