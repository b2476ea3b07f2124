"""The independence sampler, on targets with known distributions."""

import math

import numpy as np
import pytest
from scipy import stats

from smoothda.mcmc import Convergence, Independence, sample


class TransformedNormalTarget:
    """`transform_to_normals` maps a position to independent standard normals, with a constant Jacobian."""

    names = ("x", "y", "z")
    mode = np.zeros(3)

    def __init__(self, transform_to_normals, lower_bound=-np.inf):
        self.transform_to_normals = transform_to_normals
        self.lower_bound = lower_bound
        self.settings = {}

    def log_density(self, position):
        return (
            -0.5 * np.sum(self.transform_to_normals(position) ** 2)
            if position[0] > self.lower_bound
            else -np.inf
        )

    def conditional_sd(self, position):
        return np.array([0.25, 0.125, 0.5])

    def start(self, stream):
        return 0.1 * np.abs(stream.draw_normals(3)), self.conditional_sd(self.mode)

    def values(self, position):
        return self.transform_to_normals(position).tolist()


def whiten_curved_ridge(position):
    x, y, z = position
    return np.array([x, 8 * (y - x / 2 - x**2 / 3), 2 * (z - y)])


@pytest.mark.parametrize("lower_bound", [-np.inf, -0.2])
@pytest.mark.parametrize("seed", range(3))
def test_draws_match_curved_ridge_with_lower_bound(lower_bound, seed):
    kernel = Independence(TransformedNormalTarget(whiten_curved_ridge, lower_bound), seed)
    result = sample(kernel, 1500, until=Convergence(ess=1500, max_iterations=20_000), seed=seed)
    distributions = stats.truncnorm(lower_bound, np.inf), stats.norm(), stats.norm()
    for draws, distribution in zip(result["posterior"].data_vars.values(), distributions, strict=True):
        assert stats.kstest(draws.to_numpy().ravel(), distribution.cdf).statistic < 0.04


class FunnelTarget(TransformedNormalTarget):
    """The last three coordinates widen thirtyfold along the first, like the drift at low autocorrelation."""

    names = tuple("vwxyz")
    mode = np.array([-1.0, 0, 0, 0, 0])

    def __init__(self):
        super().__init__(lambda position: np.r_[position[:2], position[2:] / self.compute_width(position)])

    def compute_width(self, position):
        return 1 + 29 / (1 + math.exp(min(5 - 3 * position[0], 50)))

    def log_density(self, position):
        width = self.compute_width(position)
        squares = position**2
        return -0.5 * (squares[:2].sum() + squares[2:].sum() / width**2) - 3 * math.log(width)

    def conditional_sd(self, position):
        return np.ones(5)

    def start(self, stream):
        return stream.draw_normals(5).copy(), np.ones(5)


def test_draws_from_refitted_mixture_match_funnel():
    kernel = Independence(FunnelTarget(), thorough=True)
    result = sample(kernel, 1500, until=Convergence(ess=1500, max_iterations=20_000))
    for draws in result["posterior"].data_vars.values():
        assert stats.kstest(draws.to_numpy().ravel(), "norm").statistic < 0.04
