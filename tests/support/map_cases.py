"""Test problems for MAP estimation."""

import numpy as np

from smoothda.models import ConditionedDiffusion, NavierStokes
from smoothda.observations import Observations
from smoothda.priors import PowerLawPrior
from smoothda.problem import InverseProblem

OBSERVATION_TIMES, OBSERVED_VALUES = np.array([0.5, 1.5]), np.array([0.8, -0.4])


def build_ornstein_uhlenbeck_case(step_count):
    """Return the model for dx = -x dt + dW, and its posterior mean and variance from kriging."""
    model = ConditionedDiffusion(lambda x: -(x**2) / 2, 2.0, step_count).given(
        OBSERVATION_TIMES, OBSERVED_VALUES, 0.1
    )

    def compute_covariance(s, t):
        return (np.exp(-abs(s[:, None] - t)) - np.exp(-s[:, None] - t)) / 2

    gain = np.linalg.solve(
        compute_covariance(OBSERVATION_TIMES, OBSERVATION_TIMES) + 0.1 * np.eye(2),
        compute_covariance(OBSERVATION_TIMES, model.times),
    ).T
    variance = np.diag(
        compute_covariance(model.times, model.times)
        - gain @ compute_covariance(OBSERVATION_TIMES, model.times)
    )
    return model, -np.exp(-model.times) + gain @ (OBSERVED_VALUES + np.exp(-OBSERVATION_TIMES)), variance


def build_flow_problem(n=12, noise_divisor=1.0, seed=0):
    """Return a Navier-Stokes problem, its whitened true state, which lies in E, and its whitened errors."""
    flow, generator = NavierStokes(n, 0.02, 0.02), np.random.default_rng(seed)
    forward = flow.observe([0.1, 0.3], generator.uniform(0, 6.28, (4, 2)))
    prior = PowerLawPrior(flow.eigenvalues, 2.2, 1.2, 0.5)
    errors = generator.standard_normal((2, 4, 2))
    whitened_truth = np.cos(flow.wavenumbers @ [[1.0, 3.0], [2.0, 5.0]]).T.ravel() / flow.eigenvalues
    data = forward(prior.std(2.2, 1.2) * whitened_truth) + 0.4 * errors / noise_divisor
    return (
        InverseProblem(forward, Observations(data, (0.4 / noise_divisor) ** 2), prior),
        whitened_truth,
        errors,
    )
