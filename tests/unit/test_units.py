"""A change of units changes no answer. Each state variable and each observation gets its own unit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

from smoothda.filters import (
    LinearGaussian,
    Localisation,
    ensemble_kalman_filter,
    kalman_filter,
    kalman_smoother,
    particle_filter,
)
from smoothda.generalized import Generalized, SparseCovariance
from smoothda.mcmc import PCN, posterior, sample
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior, InverseGamma, MaternPrior, PowerLawPrior, Uniform
from smoothda.problem import InverseProblem
from smoothda.scores import covers, score
from smoothda.variational import Laplace, four_d_var

SIZE = 3
CORRELATION = np.array([[1.0, 0.5, 0.3], [0.5, 1.0, 0.5], [0.3, 0.5, 1.0]])
SINGULAR_CORRELATION = np.array([[1.0, 1.0, 0.3], [1.0, 1.0, 0.3], [0.3, 0.3, 1.0]])
MATRIX = np.array([[0.8, 0.2, 0.0], [-0.1, 0.7, 0.3], [0.2, 0.0, 0.6]])
DATA = np.random.default_rng(0).normal(size=(6, SIZE))
POINTS = np.array([0.0, 1.0, 2.5])
UNITS = st.lists(st.floats(-9, 9), min_size=SIZE, max_size=SIZE).map(
    lambda exponents: 10 ** np.array(exponents)
)


def scale_covariance(covariance, units):
    return covariance * np.outer(units, units)


def build_state_space(state_units, data_units, covariance=CORRELATION):
    """Return a filter's model, data and noise."""
    model = LinearGaussian(
        state_units[:, None] * MATRIX / state_units,
        scale_covariance(0.3 * covariance, state_units),
        data_units[:, None] * MATRIX.T / state_units,
        0.5 * state_units,
        scale_covariance(covariance, state_units),
    )
    return model, DATA * data_units, scale_covariance(CORRELATION, data_units)


def build_problem(state_units, data_units, covariance=CORRELATION, convert_noise=np.asarray):
    return InverseProblem(
        lambda state: data_units * np.arcsinh(MATRIX @ (state / state_units)),
        Observations(data_units * DATA[0], convert_noise(scale_covariance(0.01 * CORRELATION, data_units))),
        GaussianPrior(0.5 * state_units, scale_covariance(covariance, state_units)),
    )


def run_kalman(function, covariance, state_units, data_units):
    means, covariances = function(*build_state_space(state_units, data_units, covariance))
    return means / state_units, scale_covariance(covariances, 1 / state_units)


def run_particle_filter(options, state_units, data_units):
    result = particle_filter(*build_state_space(state_units, data_units), 100, **options)
    return result["mean"] / state_units, result["variance"] / state_units**2, result["ess"]


def run_ensemble_kalman_filter(options, state_units, data_units):
    result = ensemble_kalman_filter(*build_state_space(state_units, data_units), 10, lag=1, **options)
    return result["mean"] / state_units, result["smoothed_variance"] / state_units**2, result["inflation"]


def run_variational(options, state_units, data_units):
    problem = build_problem(state_units, data_units, **options)
    state = four_d_var(problem).state
    return state / state_units, Laplace(problem, state).variance() / state_units**2


def run_sampler(run_chains, state_units, data_units):
    field = run_chains(build_problem(state_units, data_units))["field"]
    return field["mean"] / state_units, field["variance"] / state_units**2


def run_hierarchical_posterior(state_units, data_units):
    state_unit, data_unit = state_units[0], data_units[0]
    prior = PowerLawPrior([1.0, 4.0, 9.0], Uniform(0.5, 2), InverseGamma(2, state_unit**2))
    observations = Observations(data_unit * DATA[0], InverseGamma(3, 0.1 * data_unit**2))
    problem = InverseProblem(lambda state: data_unit / state_unit * MATRIX @ state, observations, prior)
    draws = posterior(problem, starts=4, iterations=50, until=None)["posterior"]
    return draws["alpha"], draws["beta2"] / state_unit**2, draws["noise"] / data_unit**2


def draw_matern_field(units, _):
    length_unit, field_unit = units[:2]
    grid = [length_unit * np.arange(4.0), 0.01 * length_unit * np.arange(5.0)]
    prior = MaternPrior(grid, 1.7, stats.loguniform(0.1 * length_unit, length_unit), field_unit**2)
    return (prior.draw(np.random.default_rng(0)) / field_unit,)


def smooth_values(units, _):
    covariance = Generalized.scattered(units[1] ** 2, 0.5 * units[0] ** 2, units[0] * DATA[:, :2])
    return (covariance.smooth(units[1] * DATA[:, 2]) / units[1],)


def compute_scores(units, _):
    scores = score(DATA[1:] * units, DATA[0] * units)
    return scores.crps / units, scores.variance / units**2, covers(DATA[1:] * units, DATA[0] * units, 0.5)


LOCALISATION = Localisation(radius=2, states=POINTS)
#: A function, and its arguments before the units of the state and of the data.
COMPUTATIONS = {
    "kalman filter": (run_kalman, kalman_filter, CORRELATION),
    "kalman smoother": (run_kalman, kalman_smoother, CORRELATION),
    "singular kalman smoother": (run_kalman, kalman_smoother, SINGULAR_CORRELATION),
    "particle filter": (run_particle_filter, {}),
    "jitter": (run_particle_filter, {"jitter": 0.3}),
    "optimal proposal": (run_particle_filter, {"proposal": "optimal"}),
    "local filter": (run_particle_filter, {"localisation": LOCALISATION}),
    "local optimal proposal": (run_particle_filter, {"localisation": LOCALISATION, "proposal": "optimal"}),
    "implicit proposal": (run_particle_filter, {"proposal": "implicit"}),
    "ensemble Kalman filter": (run_ensemble_kalman_filter, {}),
    "local ensemble Kalman filter": (run_ensemble_kalman_filter, {"localisation": LOCALISATION}),
    "4D-Var": (run_variational, {}),
    "singular prior": (run_variational, {"covariance": SINGULAR_CORRELATION}),
    "sparse noise": (
        run_variational,
        {"convert_noise": lambda matrix: SparseCovariance(sparse.csr_array(matrix))},
    ),
    "pCN": (run_sampler, lambda problem: sample(PCN(problem), 100)),
    "posterior": (run_sampler, lambda problem: posterior(problem, starts=4, iterations=50, until=None)),
    "hierarchical posterior": (run_hierarchical_posterior,),
    "matern": (draw_matern_field,),
    "generalized": (smooth_values,),
    "scores": (compute_scores,),
}


@pytest.mark.filterwarnings("ignore::smoothda.errors.CollapseWarning")
@pytest.mark.parametrize("name", COMPUTATIONS)
@settings(max_examples=6)
@given(state_units=UNITS, data_units=UNITS)
def test_result_is_independent_of_units(name, state_units, data_units):
    function, *arguments = COMPUTATIONS[name]
    expected = function(*arguments, np.ones(SIZE), np.ones(SIZE))
    for actual_values, expected_values in zip(
        function(*arguments, state_units, data_units), expected, strict=True
    ):
        np.testing.assert_allclose(actual_values, expected_values, rtol=1e-3, atol=1e-5)
