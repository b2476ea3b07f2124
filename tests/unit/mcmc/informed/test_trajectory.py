"""Hamiltonian trajectories."""

import numpy as np
import pytest
from support.problems import DATA, EIGENVALUES, HYPERPRIORS, NOISE_VARIANCE, QuadraticModelWithAdjoint

from smoothda.mcmc import Informed, acceptance, sample
from smoothda.mcmc.informed.mixture import build_conditional_batch
from smoothda.mcmc.informed.trajectory import DivergenceLimits, Dynamics
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior, InverseGamma, PowerLawPrior
from smoothda.problem import InverseProblem

LIMITS = DivergenceLimits(20.0)


def test_hamiltonian_move_handles_subnormal_and_zero_prior_variances():
    prior = GaussianPrior(np.zeros(6), np.array([1, 1, 1, 1, 1e-310, 0]))
    problem = InverseProblem(QuadraticModelWithAdjoint(), Observations(np.ones(3), NOISE_VARIANCE), prior)
    result = sample(Informed(problem, starts=1), 200, chains=1)
    assert result["sample_stats"]["failed"].sum() == 0
    assert acceptance(result).sel(move="hamiltonian") > 0


@pytest.fixture(scope="module")
def dynamics_and_start():
    observations = Observations(DATA, InverseGamma(3, 1))
    problem = InverseProblem(
        QuadraticModelWithAdjoint(), observations, PowerLawPrior(EIGENVALUES, *HYPERPRIORS)
    )
    surrogate = Informed(problem, starts=1).search_result.modes[0].surrogate

    def condition(positions):
        batch = build_conditional_batch(problem, [surrogate], positions)
        return batch.log_prior, batch.conditionals[0]

    generator = np.random.default_rng(0)
    dynamics = Dynamics(problem, condition, 0.3 * np.tri(3))
    start = dynamics.build_point(
        0.5 * generator.normal(size=6 + len(surrogate.data)), np.array([0.2, 0.0, -1.0])
    )
    return dynamics, start, generator.normal(size=len(start.force))


def test_energy_error_of_a_joint_trajectory_is_second_order(dynamics_and_start):
    dynamics, start, velocity = dynamics_and_start
    ends = [dynamics.integrate(start, velocity, 1 / step_count, step_count, LIMITS) for step_count in (5, 10)]
    errors = [end.log_ratio + end.point.log_likelihood - start.log_likelihood for end in ends]
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.1)


def test_joint_trajectory_is_reversible(dynamics_and_start):
    dynamics, start, velocity = dynamics_and_start
    end = dynamics.integrate(start, velocity, 0.1, 10, LIMITS)
    reverse_end = dynamics.integrate(end.point, -end.velocity, 0.1, 10, LIMITS)
    assert np.abs(end.point.position - start.position).max() > 0.1
    np.testing.assert_allclose(reverse_end.point.position, start.position, atol=1e-8)
    np.testing.assert_allclose(reverse_end.point.coefficients, start.coefficients, atol=1e-8)
