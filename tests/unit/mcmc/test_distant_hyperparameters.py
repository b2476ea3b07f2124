"""Data in other units than the hyperpriors expect, against quadrature and conjugate posteriors."""

import numpy as np
import pytest
from scipy import special, stats

from smoothda.mcmc import PCN, Tempered, posterior, sample
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior, InverseGamma, MaternPrior, PowerLawPrior
from smoothda.problem import InverseProblem

HYPERPRIOR = InverseGamma(2, 1)


def compute_log_hyperprior(log_values):
    return -2 * log_values - np.exp(-log_values)


def assert_log_means_match(draws, axes, log_density):
    """Compare each hyperparameter's mean logarithm with that of the 2-D `log_density` on `axes`."""
    masses = special.softmax(log_density)
    for (name, axis), marginal in zip(axes.items(), (masses.sum(axis=1), masses.sum(axis=0)), strict=True):
        mean = marginal @ axis
        sd = np.sqrt(marginal @ (axis - mean) ** 2)
        assert np.log(draws[name]).mean() == pytest.approx(mean, abs=0.25 * sd)


@pytest.mark.parametrize(("signal_sd", "size"), [(1e3, 40), (1e6, 20), (100, 8)])
def test_posterior_locates_dominant_mode_of_amplitude_and_noise(signal_sd, size):
    """In the last case the noise explains the data."""
    generator = np.random.default_rng(1)
    k = np.arange(1.0, size + 1)
    data = signal_sd * generator.normal(size=size) / k + generator.normal(size=size)
    axis = np.linspace(-6, 32, 381)
    variances = np.exp(axis)[:, None, None] / k**2 + np.exp(axis)[:, None]
    log_density = -0.5 * (np.log(variances) + data**2 / variances).sum(axis=-1)
    log_density += np.add.outer(compute_log_hyperprior(axis), compute_log_hyperprior(axis))
    problem = InverseProblem(np.copy, Observations(data, HYPERPRIOR), PowerLawPrior(k**2, 1.0, HYPERPRIOR))
    assert_log_means_match(posterior(problem)["posterior"], {"beta2": axis, "noise": axis}, log_density)


def test_posterior_locates_range_if_coordinates_are_in_metres():
    x = 1000.0 * np.arange(40)
    generator = np.random.default_rng(0)

    def compute_correlation(range_):
        distances = abs(x[:, None] - x) / range_
        return (1 + distances) * np.exp(-distances)

    data = generator.multivariate_normal(0 * x, 300**2 * compute_correlation(6000) + 9 * np.eye(len(x)))
    axes = {"range": np.linspace(-3, 13, 161), "variance": np.linspace(-3, 22, 251)}
    log_density = np.add.outer(*map(compute_log_hyperprior, axes.values()))
    for row, log_range in zip(log_density, axes["range"], strict=True):
        eigenvalues, eigenvectors = np.linalg.eigh(compute_correlation(np.exp(log_range)))
        variances = np.outer(np.exp(axes["variance"]), np.maximum(eigenvalues, 0)) + 9
        row -= 0.5 * (np.log(variances) + (data @ eigenvectors) ** 2 / variances).sum(axis=1)
    problem = InverseProblem(np.copy, Observations(data, 9.0), MaternPrior([x], 2.0, HYPERPRIOR, HYPERPRIOR))
    assert_log_means_match(posterior(problem)["posterior"], axes, log_density)


@pytest.mark.parametrize(("kernel_class", "iteration_count"), [(Tempered, 120), (PCN, 4000)])
@pytest.mark.parametrize("data_sd", [12, 1e9])
def test_kernel_reaches_beyond_any_representable_quantile(kernel_class, iteration_count, data_sd):
    data = np.random.default_rng(0).normal(0, data_sd, size=50)
    observations = Observations(data, InverseGamma(20, 20))
    problem = InverseProblem(lambda state: np.zeros(50), observations, GaussianPrior([0.0], 1.0))
    result = sample(kernel_class(problem), iteration_count, chains=2, burn_in=iteration_count // 2)
    expected = stats.invgamma(20 + len(data) / 2, scale=20 + data @ data / 2)
    assert stats.kstest(result["posterior"]["noise"].to_numpy().ravel(), expected.cdf).statistic < 0.2


def test_vague_hyperprior_whose_median_overflows_matches_quadrature():
    k = np.arange(1.0, 7)
    data = np.random.default_rng(1).normal(size=6)
    axis = np.linspace(-10, 20, 601)
    variances = np.exp(axis)[:, None] / k**2 + 0.09
    log_density = -0.5 * (np.log(variances) + data**2 / variances).sum(axis=1) - 0.001 * (
        axis + np.exp(-axis)
    )
    prior = PowerLawPrior(k**2, 1.0, InverseGamma(0.001, 0.001))
    draws = posterior(InverseProblem(np.copy, Observations(data, 0.09), prior))["posterior"]["beta2"]
    assert np.log(draws).mean() == pytest.approx(special.softmax(log_density) @ axis, abs=0.12)
