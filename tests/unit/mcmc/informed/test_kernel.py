"""Exactness and failure handling of the informed kernel."""

from functools import partial

import numpy as np
import pytest
from scipy import stats
from support.known_posteriors import KNOWN_POSTERIORS
from support.mcmc_kernels import compute_geweke_p_value
from support.problems import HYPERPRIORS, QuadraticModelWithAdjoint, compute_z_score, observe_quadratic

from smoothda.errors import NotConvergedError
from smoothda.mcmc import Informed, sample, summarise
from smoothda.models import NavierStokes
from smoothda.observations import Observations
from smoothda.priors import PowerLawPrior
from smoothda.problem import InverseProblem


def test_unconverged_mode_search_raises_error_with_minima():
    with pytest.raises(NotConvergedError, match="mode search did not converge") as exception_info:
        sample(Informed(KNOWN_POSTERIORS["very fast sine"].build_problem()), 100)
    minima = exception_info.value.result
    np.testing.assert_allclose([np.sin(60 * minimum.state) for minimum in minima], 0.5, atol=0.01)


@pytest.mark.parametrize("forward", [observe_quadratic, QuadraticModelWithAdjoint()])
def test_local_moves_preserve_joint_distribution(forward):
    class LocalMovesOnlyKernel(Informed):
        def _propose_independent(self, stream, state):
            return state.accepted_proposal, -np.inf

    assert compute_geweke_p_value(partial(LocalMovesOnlyKernel, starts=1), forward, 1000, step_count=8) > 1e-3


@pytest.mark.parametrize("start_count", [1, 6])
def test_bimodal_mean_is_correct_even_if_search_misses_mode(start_count):
    def forward(state):
        return state[:1] ** 2 + 0.4 * state[:1]

    problem = InverseProblem(forward, Observations([1.5], 0.1), PowerLawPrior([1.0, 4.0], 2.0, 1.0))
    grid = np.linspace(-4, 4, 4001)
    density = stats.norm.pdf(grid) * stats.norm.pdf(grid**2 + 0.4 * grid, 1.5, 0.1**0.5)
    kernel = Informed(problem, starts=start_count)
    summary = summarise(sample(kernel, 10000 if start_count == 1 else 1500))
    assert len(kernel.search_result.modes) == min(start_count, 2)
    assert summary.ess_bulk["u0"] > 20
    assert compute_z_score(summary.loc["u0"], grid @ density / density.sum()) < 4


def test_calibration_ranks_are_uniform_for_navier_stokes():
    flow, generator = NavierStokes(6, 0.02, 0.1, forcing=None), np.random.default_rng(0)
    forward = flow.observe([0.3, 0.6], generator.uniform(0, 6.28, (5, 2)))
    prior, ranks = PowerLawPrior(flow.eigenvalues, *HYPERPRIORS, weight=5.0), []
    for seed in range(100):
        alpha, beta2 = prior.hyperparameters(*generator.random(2))
        truth = prior.given(alpha, beta2).draw(generator)
        observations = Observations(forward(truth) + generator.normal(0, 0.2, (2, 5, 2)), 0.04)
        kernel = Informed(InverseProblem(forward, observations, prior), starts=1)
        draws = sample(kernel, 100, chains=1, burn_in=10, thin=10, seed=seed)["posterior"]
        true_values = {"alpha": alpha, "beta2": beta2, "u0": truth[0]}
        ranks.append([(draws[name] < true_value).sum() for name, true_value in true_values.items()])
    for quantity_ranks in np.transpose(ranks):
        assert stats.chisquare(np.bincount(quantity_ranks // 2, minlength=5)).pvalue > 1e-3
