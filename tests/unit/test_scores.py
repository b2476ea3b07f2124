import numpy as np
import pytest

from smoothda.scores import covers, score


def test_weighted_scores_match_their_definitions():
    generator = np.random.default_rng(0)
    members, truth = generator.normal(size=(9, 4)), generator.normal(size=4)
    weights = generator.dirichlet(np.ones(9))
    mean_pair_distance = np.einsum("i,j,ijk", weights, weights, np.abs(members[:, None] - members))
    scores = score(members, truth, 3 * weights)
    np.testing.assert_allclose(scores.crps, weights @ np.abs(members - truth) - mean_pair_distance / 2)
    np.testing.assert_allclose(scores.variance, np.diag(np.cov(members.T, aweights=weights, ddof=0)))
    np.testing.assert_allclose(scores.squared_error, (weights @ members - truth) ** 2)


def test_small_exchangeable_ensemble_has_nominal_coverage():
    draws = np.random.default_rng(0).normal(size=(40, 20000))
    assert covers(draws[1:], draws[0]).mean() == pytest.approx(0.9, abs=0.01)
