"""The Matérn prior at arbitrary points, against the closed-form covariance."""

import numpy as np
import pytest
from scipy import special, stats
from scipy.spatial.distance import cdist
from support.quadrature import assert_matches_quadrature

from smoothda.mcmc import Convergence, posterior
from smoothda.observations import Observations
from smoothda.priors import ScatteredMaternPrior, Uniform
from smoothda.problem import InverseProblem


def compute_correlation(points, nu, length):
    distances = np.maximum(cdist(points, points) / length, 1e-12)
    return 2 * (distances / 2) ** nu * special.kv(nu, distances) / special.gamma(nu)


@pytest.mark.parametrize("axis_count", [1, 2, 3])
@pytest.mark.parametrize(("nu", "length"), [(0.5, 0.02), (0.5, 0.3), (1.5, 0.01), (3, 0.1), (1, 5)])
def test_covariance_on_a_graded_mesh_matches_closed_form(axis_count, nu, length):
    points = np.random.default_rng(0).random((100, axis_count)) ** 4
    points[1] = points[0]
    prior = ScatteredMaternPrior(1e3 * points + 5e6, nu + axis_count / 2, 1e3 * length, 2.0)
    root = prior.apply_synthesis_transpose(np.eye(100)) * prior.compute_coefficient_sd(prior.theta_spec)
    np.testing.assert_allclose(np.sum(root**2, axis=1), 2)
    np.testing.assert_allclose(root @ root.T / 2, compute_correlation(points, nu, length), atol=0.05)
    np.testing.assert_allclose(root[0], root[1])


def test_smoothness_and_range_match_quadrature_with_the_exact_covariance():
    generator = np.random.default_rng(0)
    points = generator.random((25, 2))
    data = generator.multivariate_normal(
        np.zeros(25), compute_correlation(points, 1, 0.15) + 0.04 * np.eye(25)
    )

    @np.vectorize
    def compute_log_posterior(alpha, length):
        covariance = compute_correlation(points, alpha - 1, length) + 0.04 * np.eye(25)
        return stats.multivariate_normal.logpdf(data, cov=covariance) - np.log(length)

    prior = ScatteredMaternPrior(points, Uniform(1.3, 3), stats.loguniform(0.03, 1), 1.0)
    result = posterior(
        InverseProblem(np.copy, Observations(data, 0.04), prior), starts=2, until=Convergence(ess=1000)
    )
    cell_centres = (np.arange(30) + 0.5) / 30
    axes = 1.3 + 1.7 * cell_centres, 0.03 ** (1 - cell_centres)
    assert_matches_quadrature(result, ["alpha", "range"], compute_log_posterior, axes)


@pytest.mark.parametrize("points", [[], np.ones((5, 2)), np.eye(4), [[0, np.nan], [1, 1]]])
def test_invalid_points_are_rejected(points):
    with pytest.raises(ValueError, match="points"):
        ScatteredMaternPrior(points, 2.5, 1.0, 1.0)
