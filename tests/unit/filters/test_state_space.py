"""The model interface of the filters: time-varying models, and states that are not float arrays."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import linalg

from smoothda.filters import LinearGaussian, StateSpace, kalman_filter, kalman_smoother, particle_filter

pytestmark = pytest.mark.filterwarnings("error::smoothda.errors.CollapseWarning")

TIME_STEPS = np.array([0.1, 1.5, 0.3, 2.0, 0.05, 0.7])


def build_time_varying_model(cycle):
    """Return the model of `cycle`, with nonuniform time steps and one or two moving stations."""
    decay, angles = np.exp(-TIME_STEPS[cycle]), cycle + np.arange(1 + cycle % 2)
    observation_operator = np.c_[np.cos(angles), np.sin(angles)]
    return LinearGaussian(
        decay * np.eye(2), (1 - decay**2) * np.eye(2), observation_operator, np.zeros(2), np.eye(2)
    )


@pytest.mark.parametrize("proposal", ["standard", "optimal"])
def test_time_varying_model_and_noise_match_kriging(proposal):
    data = [np.cos(cycle + np.arange(1.0 + cycle % 2)) for cycle in range(6)]
    times, h = (
        np.cumsum(TIME_STEPS),
        linalg.block_diag(*(build_time_varying_model(cycle).observation for cycle in range(6))),
    )
    prior_covariance = np.kron(np.exp(-abs(times[:, None] - times)), np.eye(2))
    r = np.diag(np.concatenate([np.full(len(row), 0.2 * (1 + cycle)) for cycle, row in enumerate(data)]))
    kriging_means = (
        prior_covariance @ h.T @ np.linalg.solve(h @ prior_covariance @ h.T + r, np.concatenate(data))
    ).reshape(6, 2)

    def get_error_variance(cycle):
        return 0.2 * (1 + cycle)

    np.testing.assert_allclose(
        kalman_smoother(build_time_varying_model, data, get_error_variance)[0][1:], kriging_means, atol=1e-12
    )
    particle_means = particle_filter(
        build_time_varying_model, data, get_error_variance, 40000, proposal=proposal
    )["mean"]
    np.testing.assert_allclose(
        particle_means, kalman_filter(build_time_varying_model, data, get_error_variance)[0], atol=0.025
    )


def test_filter_preserves_integer_states_and_accepts_array_like_model_output():
    state_values = np.array([-1.0, 1.0])
    model = StateSpace(
        lambda generator, count: generator.integers(2, size=(count, 1)),
        lambda generator, x: pd.DataFrame(np.where(generator.random(x.shape) < 0.1, 1 - x, x)),
        lambda x: state_values[x].tolist(),
    )
    with warnings.catch_warnings(action="error"):
        result = particle_filter(model, [[0.5]] * 12, 1.0, 20000)
    assert result["mean"][0, 0] == pytest.approx(1 / (1 + np.exp(-1)), abs=0.02)
