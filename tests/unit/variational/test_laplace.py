import numpy as np

from smoothda.observations import Observations
from smoothda.priors import GaussianPrior
from smoothda.problem import InverseProblem
from smoothda.variational import Laplace, four_d_var


def test_laplace_updates_every_observed_direction():
    problem = InverseProblem(
        lambda u: u, Observations(np.zeros(450), 0.01), GaussianPrior(np.zeros(450), 1.0)
    )
    np.testing.assert_allclose(Laplace(problem, np.zeros(450)).variance(), 1 / 101)


def test_laplace_is_accurate_for_low_noise_data():
    problem = InverseProblem(
        lambda u: u[:1], Observations([1.0], 1e-4), GaussianPrior([0, 0], [[1e12, 1e5], [1e5, 1]])
    )
    laplace = Laplace(problem, four_d_var(problem).state)
    np.testing.assert_allclose(laplace.variance(), [1e-4, 0.99])
    np.testing.assert_allclose(np.diag(laplace.covariance_product(np.eye(2))), [1e-4, 0.99])
    np.testing.assert_allclose(
        laplace.draw(np.random.default_rng(0), 20000).var(axis=0), [1e-4, 0.99], rtol=0.05
    )
