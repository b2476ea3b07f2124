"""Posteriors of free hyperparameters, against quadrature, closed forms and simulation-based calibration."""

import numpy as np
import pytest
from scipy import special, stats
from scipy.spatial.distance import cdist
from support.matern import compute_matern_correlation, get_grid_points
from support.problems import compute_z_score

from smoothda.mcmc import Informed, posterior, sample, summarise
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior, InverseGamma, MaternPrior, Uniform
from smoothda.problem import InverseProblem


def test_posterior_of_four_free_hyperparameters_matches_quadrature():
    hyperpriors = (
        stats.uniform(0.7, 2),
        stats.lognorm(0.7, scale=0.2),
        stats.gamma(3, scale=0.4),
        stats.invgamma(3, scale=0.1),
    )
    prior, generator = MaternPrior((24,), *hyperpriors[:3]), np.random.default_rng(0)
    blur_matrix = np.exp(-((np.arange(24) - np.arange(0, 24, 1.2)[:, None]) ** 2) / 2) / 2.5
    data = generator.normal(blur_matrix @ prior.given(1.5, 0.15, 1.0).draw(generator), 0.15)
    result = posterior(
        InverseProblem(blur_matrix.dot, Observations(data, InverseGamma(3, 0.1)), prior), iterations=1500
    )

    nodes = [
        hyperprior.ppf((np.arange(node_count) + 0.5) / node_count)
        for hyperprior, node_count in zip(hyperpriors, (20, 30, 40, 120), strict=True)
    ]
    log_likelihoods, conditional_means = np.empty([len(x) for x in nodes]), np.empty([len(x) for x in nodes])
    for i, j in np.ndindex(log_likelihoods.shape[:2]):
        covariance = compute_matern_correlation(
            cdist(get_grid_points(prior), get_grid_points(prior)), nodes[0][i] - 0.5, nodes[1][j]
        )
        eigenvalues, eigenvectors = np.linalg.eigh(blur_matrix @ covariance @ blur_matrix.T)
        variances = nodes[2][:, None, None] * eigenvalues + nodes[3][:, None]
        log_likelihoods[i, j] = -0.5 * (np.log(variances) + (data @ eigenvectors) ** 2 / variances).sum(
            axis=-1
        )
        conditional_means[i, j] = nodes[2][:, None] * (
            (data @ eigenvectors) / variances @ (covariance[1] @ blur_matrix.T @ eigenvectors)
        )
    weights, summary = special.softmax(log_likelihoods), summarise(result)
    for name, values in zip(
        ("alpha", "range", "variance", "noise"), np.meshgrid(*nodes, indexing="ij"), strict=True
    ):
        assert compute_z_score(summary.loc[name], np.vdot(weights, values)) < 4, name
        assert summary.sd[name] == pytest.approx(
            np.cov(values.ravel(), aweights=weights.ravel()) ** 0.5, rel=0.15
        )
    assert compute_z_score(summary.loc["u1"], np.vdot(weights, conditional_means)) < 4


def test_calibration_ranks_are_uniform_for_nonlinear_model_with_four_free_hyperparameters():
    prior = MaternPrior((12,), Uniform(0.8, 3), Uniform(0.05, 0.5), InverseGamma(6, 3))
    noise, generator, ranks = InverseGamma(4, 0.3), np.random.default_rng(0), []

    def apply_sinh(field):
        return np.sinh(0.8 * field)

    apply_sinh.linearise = lambda u: (apply_sinh(u), *[lambda v: 0.8 * np.cosh(0.8 * u) * v] * 2)
    for seed in range(40):
        template_problem = InverseProblem(apply_sinh, Observations(np.zeros(12), noise), prior)
        theta = template_problem.hierarchy.draw(generator)
        truth = prior.given(*theta[:3]).draw(generator)
        problem = InverseProblem(
            apply_sinh, Observations(generator.normal(apply_sinh(truth), theta.noise**0.5), noise), prior
        )
        result = sample(
            Informed(problem, starts=1, track={"u": 0}), 120, chains=1, burn_in=30, thin=10, seed=seed
        )
        true_values = [*theta, problem.log_likelihood(truth, theta.noise), truth[0]]
        ranks.append(
            [
                (draws < true_value).sum()
                for draws, true_value in zip(result["posterior"].values(), true_values, strict=True)
            ]
        )
    for quantity_ranks in np.transpose(ranks):
        assert stats.chisquare(np.bincount(quantity_ranks // 2, minlength=5)).pvalue > 1e-3
    assert np.var(ranks) == pytest.approx(99 / 12, rel=0.2)


def test_noise_variance_far_in_hyperprior_tail_matches_conjugate_posterior():
    data = np.random.default_rng(0).normal(0, 1e-3, 4000)
    problem = InverseProblem(
        lambda u: np.full(4000, u[0]), Observations(data, InverseGamma(2, 1)), GaussianPrior([0], 1)
    )
    noise_summary = summarise(posterior(problem)).loc["noise"]
    assert compute_z_score(noise_summary, stats.invgamma.mean(2 + 3999 / 2, scale=1 + 2000 * data.var())) < 4
