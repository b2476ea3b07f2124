"""A small linear state-space model, with simulated data and their exact marginal likelihood."""

import numpy as np
from scipy import stats

from smoothda.filters import LinearGaussian, kalman_filter, simulate

LINEAR_MODEL = LinearGaussian(
    [[0.8, 0.3], [-0.3, 0.8]], [[0.3, 0.1], [0.1, 0.2]], [[1, 0], [1, 1]], [0.5, 0], np.eye(2)
)
ERROR_COVARIANCE = np.array([[0.5, 0.2], [0.2, 0.8]])


def simulate_observations(seed=0, cycle_count=15):
    """Return data from `LINEAR_MODEL`. Cycle 3 is missing, and cycle 7 partly missing."""
    generator = np.random.default_rng(seed)
    data = LINEAR_MODEL.observe(simulate(LINEAR_MODEL, cycle_count, generator))
    data += generator.multivariate_normal([0, 0], ERROR_COVARIANCE, cycle_count)
    data[3], data[7, 0] = np.nan, np.nan
    return data


def compute_log_marginal_likelihood(data, model=LINEAR_MODEL, noise=ERROR_COVARIANCE):
    """Return the sum of the Kalman filter's predictive log densities."""
    means, covariances = kalman_filter(model, data, noise)
    total = 0.0
    for y, mean, covariance in zip(
        data, [model.mean, *means], [model.covariance, *covariances], strict=False
    ):
        if (present := ~np.isnan(y)).any():
            operator = model.observation[present]
            forecast_covariance = model.transition @ covariance @ model.transition.T + model.innovation
            total += stats.multivariate_normal.logpdf(
                y[present],
                operator @ model.transition @ mean,
                operator @ forecast_covariance @ operator.T + noise[np.ix_(present, present)],
            )
    return total
