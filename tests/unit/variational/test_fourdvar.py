import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support.map_cases import build_flow_problem

from smoothda.errors import NotConvergedError
from smoothda.filters.kalman import kalman_smoother
from smoothda.filters.state_space import LinearGaussian
from smoothda.mcmc import posterior
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior, PowerLawPrior
from smoothda.problem import InverseProblem
from smoothda.variational import Laplace, four_d_var, multistart
from smoothda.variational.cost import CostFunction

METHODS = ["l-bfgs", "gauss-newton"]


@pytest.mark.parametrize("method", METHODS)
def test_linear_case_matches_kalman_smoother(method):
    generator = np.random.default_rng(0)
    transition, covariance_root, observation = generator.normal(size=(3, 4, 4)) * 0.5
    model = LinearGaussian(
        transition,
        np.zeros((4, 4)),
        observation[:2],
        np.arange(4),
        covariance_root @ covariance_root.T + np.eye(4),
    )
    noise_covariance, data = np.array([[0.5, 0.3], [0.3, 0.4]]), generator.normal(size=(5, 2))
    data[2, 1] = np.nan
    forward_matrices = np.array(
        [model.observation @ np.linalg.matrix_power(transition, t + 1) for t in range(5)]
    )
    problem = InverseProblem(
        forward_matrices.dot,
        Observations(data, np.kron(np.eye(5), noise_covariance)),
        GaussianPrior(model.mean, model.covariance),
    )
    means, covariances = kalman_smoother(model, data, noise_covariance)
    minimum = four_d_var(problem, method=method)
    laplace = Laplace(problem, minimum.state)
    np.testing.assert_allclose(minimum.state, means[0], atol=1e-4)
    np.testing.assert_allclose(laplace.covariance_product(np.eye(4)), covariances[0], atol=1e-7)
    np.testing.assert_allclose(laplace.variance(), np.diag(covariances[0]), atol=1e-7)
    np.testing.assert_allclose(np.cov(laplace.draw(generator, 50000).T), covariances[0], atol=0.03)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("noise_divisor", [1, 32, 1024])
def test_minimisers_satisfy_consistency_bound(noise_divisor, seed):
    problem, whitened_truth, errors = build_flow_problem(noise_divisor=noise_divisor, seed=seed)
    minimum = four_d_var(problem, method="gauss-newton", tolerance=1e-6)
    prediction_error = (
        np.linalg.norm(
            problem.forward(minimum.state)
            - problem.forward(CostFunction(problem).compute_state(whitened_truth))
        )
        / 0.4
    )
    assert prediction_error <= (2 * np.linalg.norm(errors) + np.linalg.norm(whitened_truth)) / noise_divisor


def test_methods_agree_and_iteration_count_is_mesh_independent():
    coarse_minima, fine_minima = (
        [four_d_var(build_flow_problem(n)[0], method=method) for method in METHODS] for n in (16, 48)
    )
    assert fine_minima[0].cost == pytest.approx(fine_minima[1].cost, abs=1e-7)
    assert all(
        b.iterations <= 1.3 * a.iterations + 2 for a, b in zip(coarse_minima, fine_minima, strict=True)
    )


@pytest.mark.parametrize("method", METHODS)
def test_iteration_limit_raises_not_converged_error(method):
    with pytest.raises(NotConvergedError, match="did not converge"):
        four_d_var(build_flow_problem(noise_divisor=100)[0], method=method, max_iterations=2)


@pytest.mark.parametrize("dimension", [1, 2])
def test_stationary_prior_mean_is_not_returned_as_minimum(dimension):
    problem = InverseProblem(
        np.square, Observations(np.ones(dimension), 0.01), GaussianPrior(np.zeros(dimension), 1.0)
    )
    np.testing.assert_allclose(four_d_var(problem).state ** 2, 0.995, atol=1e-5)
    assert len(multistart(problem, 20)) == 2**dimension


@pytest.mark.parametrize("solve_problem", [four_d_var, posterior])
@pytest.mark.parametrize(
    ("tangent", "adjoint", "message"),
    [
        (lambda v: 2 * v, lambda w: 3 * w, "adjoint is not the tangent's transpose"),
        (lambda v: 3 * v, lambda w: 3 * w, "tangent disagrees"),
        (lambda v: 2 * v, lambda w: w[:2], "adjoint's output must have shape"),
    ],
)
def test_incorrect_derivatives_raise_descriptive_error(solve_problem, tangent, adjoint, message):
    def forward(state):
        return 2 * state

    forward.linearise = lambda state: (forward(state), tangent, adjoint)
    with pytest.raises(ValueError, match=message):
        solve_problem(InverseProblem(forward, Observations(np.ones(3), 1.0), PowerLawPrior([1, 2, 3], 2, 1)))


@pytest.mark.parametrize("solve_problem", [four_d_var, posterior])
def test_prediction_shape_mismatch_raises_error_with_both_shapes(solve_problem):
    with pytest.raises(ValueError, match=r"predicts shape \(3,\), but the observations have \(2,\)"):
        solve_problem(InverseProblem(np.sin, Observations(np.ones(2), 1.0), PowerLawPrior([1, 2, 3], 2, 1)))


def cast_to_float32(u):
    return u.astype("f4")


@pytest.mark.parametrize(
    "forward",
    [cast_to_float32, lambda u: u.round(4), lambda u: u.round(3), lambda u: u + 1e-4 * np.sin(1e9 * u**2)],
)
@pytest.mark.parametrize("dimension", [1, 5])
def test_finite_difference_step_adapts_to_model_precision(forward, dimension):
    problem = InverseProblem(
        forward, Observations(np.full(dimension, 1014), 0.01), GaussianPrior([1013] * dimension, 1)
    )
    state = four_d_var(problem).state
    np.testing.assert_allclose(state, 1013 + 1 / 1.01, atol=0.005)
    np.testing.assert_allclose(Laplace(problem, state).variance(), 1 / 101, rtol=0.02)


@pytest.mark.parametrize(
    ("forward", "exact_forward"),
    [
        (lambda u: u[:1] + u[1:].round(4), lambda u: u[:1] + u[1:]),
        (lambda u: np.exp(cast_to_float32(u)), np.exp),
        (lambda u: np.clip(u, -0.5, 0.5) + np.abs(u - 0.9), lambda u: 0.9 + 0 * u),
    ],
)
def test_rounded_and_non_smooth_models_match_exact_estimate(forward, exact_forward):
    data, prior = exact_forward(np.array([0.3, 0.4])), GaussianPrior([0, 0], 1)
    actual, expected = (
        four_d_var(InverseProblem(f, Observations(data, 1e-3), prior)) for f in (forward, exact_forward)
    )
    np.testing.assert_allclose(actual.state, expected.state, atol=2e-3)


@pytest.mark.parametrize("digits", [0, 1])
def test_coarsely_rounded_model_raises_precision_error(digits):
    problem = InverseProblem(lambda u: u.round(digits), Observations([1014], 0.01), GaussianPrior([1013], 1))
    with pytest.raises(ValueError, match="precision is too coarse"):
        four_d_var(problem)


@pytest.mark.parametrize("seed", range(4))
def test_estimate_and_variance_are_invariant_to_coordinate_units(seed):
    generator = np.random.default_rng(seed)
    matrix, units = generator.normal(size=(3, 4)), 10 ** generator.uniform(-9, 9, 4)
    covariance, data = 0.5 + 0.5 * np.eye(4), Observations([0.5, -1, 0.2], 0.01)
    unscaled_problem = InverseProblem(
        lambda u: np.arcsinh(matrix @ u), data, GaussianPrior(np.ones(4), covariance)
    )
    scaled_problem = InverseProblem(
        lambda u: unscaled_problem.forward(u / units),
        data,
        GaussianPrior(units, covariance * np.outer(units, units)),
    )
    expected, actual = four_d_var(unscaled_problem).state, four_d_var(scaled_problem).state
    np.testing.assert_allclose(actual / units, expected, atol=1e-5)
    np.testing.assert_allclose(
        Laplace(scaled_problem, actual).variance() / units**2,
        Laplace(unscaled_problem, expected).variance(),
        rtol=1e-4,
    )


def test_diffuse_prior_with_unit_scale_nonlinearity_gives_exact_estimate():
    problem = InverseProblem(np.arcsinh, Observations([2.0], 1e-4), GaussianPrior([0], 1e16))
    state = four_d_var(problem).state
    np.testing.assert_allclose(
        [state, Laplace(problem, state).variance()], [[np.sinh(2)], [1e-4 * np.cosh(2) ** 2]], rtol=1e-4
    )


@pytest.mark.parametrize("method", [None, *METHODS])
def test_start_is_interpreted_in_state_coordinates(method):
    problem = InverseProblem(np.sin, Observations([0.5], 0.01), GaussianPrior([20], 100))
    for minimum in multistart(problem):
        np.testing.assert_allclose(four_d_var(problem, minimum.state, method).state, minimum.state, atol=1e-4)


def test_four_d_var_converges_on_ill_conditioned_rosenbrock_problem():
    def forward(u):
        return u[1:] - u[:1] ** 2

    minimum = four_d_var(InverseProblem(forward, Observations([-2], 1e-12), GaussianPrior([0, 0], 1)), [3, 7])
    np.testing.assert_allclose(minimum.state, [1.5**0.5, -0.5], atol=1e-3)


def test_multistart_distinguishes_minima_in_posterior_sd():
    problem = InverseProblem(np.square, Observations([1e-4], 1e-12), GaussianPrior([0], 100))
    np.testing.assert_allclose(
        sorted(minimum.state[0] for minimum in multistart(problem)), [-0.01, 0.01], rtol=1e-5
    )


@pytest.mark.parametrize("array_type", [list, pd.Series, xr.DataArray])
def test_array_like_predictions_and_nan_variance_of_missing_data_are_accepted(array_type):
    data = Observations([1.0, np.nan], [1.0, np.nan])
    problem = InverseProblem(lambda u: array_type(2 * u), data, GaussianPrior([0, 0], 1))
    np.testing.assert_allclose(four_d_var(problem).state, [0.4, 0], atol=1e-5)
    assert posterior(problem)["field"]["mean"][0] == pytest.approx(0.4, abs=0.05)
