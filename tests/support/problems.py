"""Small inverse problems whose posteriors are known."""

from functools import cache

import numpy as np
from scipy import stats
from support.elliptic import PlateModel, RodModel

from smoothda.observations import Observations
from smoothda.priors import InverseGamma, MaternPrior, PowerLawPrior, Uniform
from smoothda.problem import InverseProblem

EIGENVALUES = np.array([1.0, 1, 2, 4, 5, 9])
OBSERVATION_MATRIX = np.random.default_rng(1).normal(size=(3, 6))
DATA = np.array([1.0, -0.6, 0.4])
NOISE_VARIANCE = 0.3
HYPERPRIORS = Uniform(1, 4), InverseGamma(3, 2)


def observe_quadratic(state):
    linear_prediction = OBSERVATION_MATRIX @ state
    return linear_prediction + 0.5 * linear_prediction[::-1] ** 2


class QuadraticModelWithAdjoint:
    __call__ = staticmethod(observe_quadratic)

    def linearise(self, state):
        jacobian = OBSERVATION_MATRIX + (OBSERVATION_MATRIX @ state)[::-1, None] * OBSERVATION_MATRIX[::-1]
        return observe_quadratic(state), jacobian.dot, jacobian.T.dot


def build_linear_problem(alpha=2.0, beta2=1.2, data=DATA):
    prior = PowerLawPrior(EIGENVALUES, alpha, beta2)
    return InverseProblem(lambda state: OBSERVATION_MATRIX @ state, Observations(data, NOISE_VARIANCE), prior)


def compute_linear_posterior(alpha=2.0, beta2=1.2):
    """Return the posterior mean and covariance of the linear problem."""
    covariance = np.linalg.inv(
        np.diag(EIGENVALUES**alpha / beta2) + OBSERVATION_MATRIX.T @ OBSERVATION_MATRIX / NOISE_VARIANCE
    )
    return covariance @ OBSERVATION_MATRIX.T @ DATA / NOISE_VARIANCE, covariance


@cache
def compute_hierarchical_means():
    """Return the posterior means of α, β² and the first coordinate, by quadrature."""
    alphas, beta2s = np.linspace(1.025, 3.975, 60), np.geomspace(0.02, 200, 70)
    rows = []
    for alpha in alphas:
        for beta2 in beta2s:
            data_covariance = OBSERVATION_MATRIX * (
                beta2 * EIGENVALUES**-alpha
            ) @ OBSERVATION_MATRIX.T + NOISE_VARIANCE * np.eye(3)
            evidence = (
                np.exp(-0.5 * DATA @ np.linalg.solve(data_covariance, DATA))
                / np.linalg.det(data_covariance) ** 0.5
            )
            rows.append([evidence * beta2, alpha, beta2, compute_linear_posterior(alpha, beta2)[0][0]])
    rows = np.array(rows)
    weights = rows[:, 0] * stats.invgamma.pdf(rows[:, 2], 3, scale=2)
    return dict(zip(["alpha", "beta2", "u0"], weights @ rows[:, 1:] / weights.sum(), strict=True))


def compute_z_score(summary_row, expected_mean):
    """Return the absolute error of a posterior mean, in Monte Carlo standard errors."""
    return abs(summary_row["mean"] - expected_mean) / (summary_row["sd"] / summary_row["ess_bulk"] ** 0.5)


def build_darcy_problem(shape, relative_noise, seed, has_free_hyperparameters=True):
    """Return Darcy flow with 20 sensors in one dimension or 36 in two, and a Matérn log-permeability."""
    side = shape[0]
    if len(shape) == 1:
        forward, alpha_prior, truth = (
            RodModel(side, np.arange(side // 50, side, side // 20)),
            Uniform(0.6, 3),
            (1.5, 0.1),
        )
    else:
        forward, alpha_prior, truth = PlateModel(side, side // 6), Uniform(1.2, 4), (2, 0.15)
    prior = MaternPrior(shape, alpha_prior, stats.loguniform(0.02, 0.5), 1.0)
    true_prior, generator = prior.given(*truth, 1.0), np.random.default_rng(seed)
    signal = forward(true_prior.draw(generator))
    noise_sd = relative_noise * signal.max()
    observations = Observations(generator.normal(signal, noise_sd), noise_sd**2)
    return InverseProblem(forward, observations, prior if has_free_hyperparameters else true_prior)
