"""A mode with a very small basin, beside accurate observations of other coordinates."""

import numpy as np
import pytest
from scipy import stats

from smoothda.errors import NotConvergedError
from smoothda.mcmc import PCN, Convergence, Informed, Tempered, posterior, sample
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior
from smoothda.problem import InverseProblem


def compute_response(x):
    return x / 3.3 + 0.85 * np.exp(-(((x - 0.5) / 0.002) ** 2))


def build_problem(other_count=3, observe_others=np.copy, has_adjoint=False):
    def forward(state):
        return np.append(compute_response(state[0]), observe_others(state[1:]))

    def linearise(state):
        slopes = np.imag(forward(state + 1e-30j)) * 1e30
        return forward(state), lambda change: slopes * change, lambda dual: slopes * dual

    if has_adjoint:
        forward.linearise = linearise
    observations = Observations([1.0] + [0.5] * other_count, 0.05**2)
    return InverseProblem(forward, observations, GaussianPrior(np.zeros(1 + other_count), 1.0))


def assert_mass_is_correct(result):
    grid = np.union1d(np.linspace(-6, 6, 12_001), np.linspace(0.49, 0.51, 4001))
    density = stats.norm.pdf(grid) * stats.norm.pdf(1.0, compute_response(grid), 0.05)
    expected = np.trapezoid(density * (grid < 2), grid) / np.trapezoid(density, grid)
    assert (result["posterior"]["u0"] < 2).mean() == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    ("other_count", "observe_others", "has_adjoint"),
    [(3, np.copy, False), (40, np.copy, True), (6, np.sinh, True)],
)
def test_informative_coordinates_do_not_hide_a_small_basin(other_count, observe_others, has_adjoint):
    assert_mass_is_correct(posterior(build_problem(other_count, observe_others, has_adjoint)))


def test_tempering_visits_the_modes_that_it_is_given():
    problem = build_problem()
    assert_mass_is_correct(
        sample(Tempered(problem, modes=Informed(problem).search_result.modes), 200, chains=2)
    )


def test_converged_chains_that_lack_a_known_mode_are_rejected():
    problem = build_problem()
    modes = Informed(problem).search_result.modes
    kernel = PCN(problem, start=modes[0].minimum.state)
    kernel.describe_missing_mass = Tempered(problem, modes=modes).describe_missing_mass
    assert kernel.describe_missing_mass(np.array([mode.minimum.state for mode in modes] * 200)) == ""
    with pytest.raises(NotConvergedError, match="never visited 1 of the 2 modes"):
        sample(kernel, 500, keep=0, until=Convergence(rhat=10, ess=0))
