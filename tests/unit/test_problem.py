"""The checks of a user's forward model, and the failures that count as failed solves."""

import numpy as np
import pytest
from scipy import stats

from smoothda.mcmc import PCN, posterior, sample
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior, InverseGamma
from smoothda.problem import InverseProblem
from smoothda.variational import four_d_var, multistart


def build_problem(predict=np.sinh, differentiate=np.cosh, attribute="linearise", noise=0.1):
    """Return a problem for sinh, whose `linearise` uses `predict` and `differentiate`."""

    def forward(state):
        return np.sinh(state)

    def linearise(state):
        slope = differentiate(state)
        return predict(state), lambda change: slope * change, lambda dual: slope * dual

    setattr(forward, attribute, linearise)
    return InverseProblem(forward, Observations([1.0, 3.0], noise), GaussianPrior(np.zeros(2), 1.0))


@pytest.mark.parametrize("solve", [four_d_var, multistart, posterior])
@pytest.mark.parametrize(
    "predict", [lambda state: np.sinh(state) + 0.5, lambda state: np.sinh(state) + state**4]
)
def test_prediction_of_linearise_must_match_forward(solve, predict):
    def differentiate(state):
        return np.imag(predict(state + 1e-30j)) * 1e30

    with pytest.raises(ValueError, match="the prediction from linearise differs"):
        solve(build_problem(predict, differentiate))


def test_prediction_is_checked_if_the_noise_is_unknown():
    with pytest.raises(ValueError, match="the prediction from linearise differs"):
        posterior(build_problem(lambda state: np.sinh(state) + 0.01, noise=InverseGamma(2, 1e-4)))


def test_linearize_is_the_same_method_as_linearise():
    problems = build_problem(), build_problem(attribute="linearize")
    np.testing.assert_array_equal(*(four_d_var(problem).state for problem in problems))
    assert problems[0].solves == problems[1].solves
    with pytest.raises(ValueError, match="tangent disagrees"):
        four_d_var(build_problem(differentiate=lambda state: 2.0, attribute="linearize"))


@pytest.mark.parametrize("has_derivatives", [False, True])
@pytest.mark.parametrize("error_type", [np.linalg.LinAlgError, ZeroDivisionError])
def test_solver_error_truncates_the_posterior(error_type, has_derivatives):
    def forward(state):
        if state[0] < -1:
            raise error_type("singular matrix")
        return state

    if has_derivatives:
        forward.linearise = lambda state: (forward(state), np.copy, np.copy)
    result = posterior(InverseProblem(forward, Observations([0.0], 1.0), GaussianPrior([0.0], 1.0)))
    draws = result["posterior"]["u0"].to_numpy().ravel()
    assert draws.min() >= -1
    assert stats.kstest(draws, stats.truncnorm(-(2**0.5), np.inf, scale=0.5**0.5).cdf).statistic < 0.06


def test_model_that_always_fails_reports_its_error():
    problem = InverseProblem(np.linalg.inv, Observations([0.0], 1.0), GaussianPrior([0.0], 1.0))
    with pytest.raises(FloatingPointError, match="LinAlgError: 1-dimensional array"):
        sample(PCN(problem), 10)


@pytest.mark.parametrize(
    "distribution", [stats.t(3), stats.laplace(0, 0.1), stats.norm(0.1, 1), stats.gumbel_r()]
)
def test_error_distribution_is_not_taken_for_a_hyperprior(distribution):
    with pytest.raises(ValueError, match="noise must be a hyperprior of the variance"):
        Observations([1.0], distribution)


def build_pointwise_problem(function, differentiate, data, prior_mean=0.0):
    def forward(state):
        return function(state)

    def linearise(state):
        slope = differentiate(state)
        return function(state), lambda change: slope * change, lambda dual: slope * dual

    forward.linearise = linearise
    return InverseProblem(
        forward, Observations(data, 0.01), GaussianPrior(np.full(len(data), prior_mean), 1.0)
    )


@pytest.mark.parametrize("start", [None, np.zeros(3)])
def test_correct_derivatives_are_accepted_at_a_kink(start):
    problem = build_pointwise_problem(np.abs, lambda state: np.copysign(1, state), np.zeros(3))
    np.testing.assert_allclose(four_d_var(problem, start).state, 0, atol=1e-6)


def test_single_precision_model_with_derivatives_converges():
    problem = build_pointwise_problem(np.float32, np.ones_like, np.full(50, 289.0), prior_mean=288.0)
    np.testing.assert_allclose(four_d_var(problem).state, 288 + 1 / 1.01, atol=1e-3)


def test_multistart_survives_a_failed_solve_at_the_prior_mean():
    def fail_near_zero(state):
        if state[0] < 0.5:
            raise np.linalg.LinAlgError("singular")
        return state

    minima = multistart(build_pointwise_problem(fail_near_zero, np.ones_like, [1.0]), 20)
    assert minima[0].state == pytest.approx(1 / 1.01)
