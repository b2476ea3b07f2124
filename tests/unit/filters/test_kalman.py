"""The Kalman smoother, against conditioning the joint Gaussian distribution of the whole trajectory."""

import numpy as np
import pytest
from scipy import linalg

from smoothda.filters import LinearGaussian, kalman_smoother


@pytest.mark.parametrize("prior_variance", [1.0, 1e6])
@pytest.mark.parametrize("growth_factor", [1.0, 1.4])
def test_smoother_recovers_initial_state_of_deterministic_heat_equation(prior_variance, growth_factor):
    transition = growth_factor * linalg.expm(0.5 * linalg.toeplitz([-2, 1, 0, 0, 0, 0, 0, 0]))
    observation = np.eye(8)[::2]
    model = LinearGaussian(transition, 0 * transition, observation, np.zeros(8), prior_variance * np.eye(8))
    data = np.random.default_rng(0).normal(size=(30, 4))
    operator = np.vstack([observation @ np.linalg.matrix_power(transition, t + 1) for t in range(30)])
    pseudo_inverse = np.linalg.pinv(np.vstack([operator, np.eye(8) / prior_variance**0.5]))
    means, covariances = kalman_smoother(model, data, 1.0)
    np.testing.assert_allclose(means[0], pseudo_inverse[:, : data.size] @ data.ravel(), rtol=1e-6)
    np.testing.assert_allclose(covariances[0], pseudo_inverse @ pseudo_inverse.T, rtol=1e-6)
