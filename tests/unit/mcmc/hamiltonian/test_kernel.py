"""Exactness, adaptation and selection of the Hamiltonian kernel."""

import json
from functools import partial

import numpy as np
import pytest
from scipy import stats
from support.mcmc_kernels import compute_geweke_p_value
from support.problems import QuadraticModelWithAdjoint, build_darcy_problem

from smoothda.errors import NotConvergedError
from smoothda.mcmc import Convergence, Hamiltonian, acceptance, posterior, sample
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior
from smoothda.problem import InverseProblem


class LongStepKernel(Hamiltonian):
    """Many of its trajectories diverge, and are refined."""

    def start_chain(self, index):
        state = super().start_chain(index)
        state.step_sizes[0].value = 1.5
        return state


@pytest.mark.parametrize("kernel_class", [Hamiltonian, LongStepKernel])
def test_joint_trajectories_preserve_joint_distribution(kernel_class):
    build_kernel = partial(kernel_class, starts=1, max_window=8)
    assert compute_geweke_p_value(build_kernel, QuadraticModelWithAdjoint(), 400, step_count=3) > 1e-3


def build_skewed_problem(dimension):
    """Each coordinate's posterior is flat on the left and has a steep wall on the right."""

    def forward(state):
        return np.exp(3 * state)

    forward.linearise = lambda state: (forward(state), lambda cotangent: 3 * forward(state) * cotangent)
    observations = Observations(np.full(dimension, 0.5), 0.3**2)
    return InverseProblem(forward, observations, GaussianPrior(np.zeros(dimension), 1.0))


def compute_skewed_ks_distance(draws):
    grid = np.linspace(-6, 2, 8001)
    cdf = np.cumsum(stats.norm.pdf(grid) * stats.norm.pdf(np.exp(3 * grid), 0.5, 0.3))
    return stats.kstest(np.interp(np.ravel(draws), grid, cdf / cdf[-1]), "uniform").statistic


def test_refined_trajectories_sample_a_region_of_high_curvature():
    result = sample(LongStepKernel(build_skewed_problem(1), starts=1, max_window=8), 1000, burn_in=0)
    assert result["sample_stats"]["accepted"].sel(move="refined")[:, -1].sum() > 250
    assert compute_skewed_ks_distance(result["posterior"]["u0"]) < 0.04


def test_posterior_samples_a_skewed_posterior_without_tempering():
    result = posterior(build_skewed_problem(12), starts=8, iterations=200, until=Convergence(1.05, 100))
    assert json.loads(result.attrs["settings"])["sampler"] == "Hamiltonian"
    assert compute_skewed_ks_distance([result["posterior"][f"u{index}"] for index in range(12)]) < 0.025


def test_warm_up_reaches_the_target_acceptance_rate_with_long_steps():
    kernel = Hamiltonian(build_darcy_problem((100,), 0.01, 4, has_free_hyperparameters=False), starts=1)
    assert 0.65 < acceptance(sample(kernel, 100, burn_in=0)).sel(move="hamiltonian") < 0.95
    assert kernel.start_chain(0).step_sizes[0].value > 0.2


@pytest.mark.parametrize("shape", [(100,), (6, 6)])
def test_model_never_receives_a_state_far_outside_the_prior(shape):
    problem = build_darcy_problem(shape, 0.002, 0)
    model = problem.forward

    def check_state(function, state):
        assert np.abs(state).max() < 40
        return function(state)

    problem.forward = partial(check_state, model)
    if hasattr(model, "linearise"):
        problem.forward.linearise = partial(check_state, model.linearise)
    with pytest.raises(NotConvergedError, match="max_solves=10000"):
        posterior(problem, max_solves=10_000)


def test_separated_chains_stop_early():
    problem = InverseProblem(np.square, Observations([4.0], 1e-4), GaussianPrior([0.0], 1.0))
    kernel = Hamiltonian(problem, starts=16, max_window=8)
    kernel.mixing_draw_count = 20
    with pytest.raises(NotConvergedError, match="stay apart"):
        sample(kernel, 30, until=Convergence())
    assert kernel.separation > 100
