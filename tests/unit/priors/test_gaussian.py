import numpy as np
import pytest

from smoothda.mcmc import posterior
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior
from smoothda.problem import InverseProblem
from smoothda.variational import four_d_var


@pytest.mark.parametrize("length_scale", [0.02, 0.5])
def test_posterior_matches_closed_form_for_full_rank_and_numerically_singular_covariance(length_scale):
    x = np.linspace(0, 1, 30)
    covariance = np.exp(-((x[:, None] - x) ** 2) / length_scale**2)
    gain = np.linalg.solve(covariance[::6, ::6] + 0.01 * np.eye(5), covariance[::6]).T
    problem = InverseProblem(
        lambda u: u[::6], Observations(np.sin(3 * x[::6]), 0.01), GaussianPrior(x, covariance)
    )
    mean, variance = x + gain @ (np.sin(3 * x[::6]) - x[::6]), np.diag(covariance - gain @ covariance[::6])
    field = posterior(problem)["field"]
    assert np.abs((field["mean"] - mean) / variance**0.5).max() < 0.15
    np.testing.assert_allclose(field["variance"], variance, rtol=0.2)
    np.testing.assert_allclose(four_d_var(problem).state, mean, atol=1e-6)
