"""The discretisation of the generalized covariance on grids and at scattered stations."""

import weakref

import numpy as np
import pytest
from scipy import linalg
from support.covariances import GENERALIZED_COVARIANCES, NONUNIFORM_AXIS, UNIFORM_AXIS

from smoothda import generalized
from smoothda.generalized import Generalized
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior
from smoothda.problem import InverseProblem
from smoothda.variational import Laplace, four_d_var


def test_laplacian_on_uniform_grid_is_second_difference():
    second_difference = linalg.circulant([-2, 1, 0, 0, 0, 0, 1]) / UNIFORM_AXIS[1] ** 2
    np.testing.assert_allclose(
        GENERALIZED_COVARIANCES["uniform"].matrix.toarray(),
        0.4 * (np.eye(7) - 0.7 * second_difference),
        atol=1e-12,
    )


@pytest.mark.parametrize("name", GENERALIZED_COVARIANCES)
def test_white_misfit_of_smoothed_values_equals_generalized_misfit(name):
    covariance = GENERALIZED_COVARIANCES[name]
    y = np.random.default_rng(0).normal(size=covariance.size)
    assert np.sum(covariance.smooth(y) ** 2) / 0.4 == pytest.approx(
        y @ np.linalg.solve(covariance.matrix.toarray(), y)
    )


def test_laplacian_converges_at_second_order_on_nonuniform_grid():
    """L converges to -(p y')' / p, minus the Laplacian weighted by the point density p."""
    errors = []
    for point_count in (64, 128, 256):
        s = np.arange(point_count) * 2 * np.pi / point_count
        x, log_density_slope = s + 0.5 * np.sin(s), 0.5 * np.sin(s) / (1 + 0.5 * np.cos(s)) ** 2
        expected = (1 + 0.5 * 4) * np.sin(2 * x) - 0.5 * log_density_slope * 2 * np.cos(2 * x)
        errors.append(
            np.abs(Generalized(1.0, 0.5, x, period=2 * np.pi).matrix @ np.sin(2 * x) - expected).max()
        )
    np.testing.assert_allclose(-np.diff(np.log2(errors)), 2, atol=0.15)


def test_missing_values_rediscretise_covariance_on_present_points():
    axis = np.arange(40.0)
    data = np.where(axis % 2, np.nan, 1.0)
    problem = InverseProblem(
        lambda u: np.full(40, u[0]),
        Observations(data, Generalized(1, 4, axis, period=40)),
        GaussianPrior([0], 1),
    )
    state = four_d_var(problem).state
    np.testing.assert_allclose([state, Laplace(problem, state).variance()], [[20 / 21], [1 / 21]])
    present = np.random.default_rng(0).random(40) < 0.6
    expected = Generalized(1, 4, axis[present], period=40).matrix.toarray()
    np.testing.assert_allclose(
        Generalized(1, 4, axis, period=40).restrict(present).matrix.toarray(), expected
    )


@pytest.mark.parametrize("period", [None, (2 * np.pi, None), (2 * np.pi, 6.5)])
@pytest.mark.parametrize("y_axis", [0.5 * np.arange(5), NONUNIFORM_AXIS])
def test_scattered_on_permuted_grid_points_matches_grid_covariance(y_axis, period):
    points = np.stack(np.meshgrid(UNIFORM_AXIS, y_axis, indexing="ij"), axis=-1).reshape(-1, 2)
    permutation = np.random.default_rng(0).permutation(len(points))
    grid_matrix = Generalized(0.4, 0.7, UNIFORM_AXIS, y_axis, period=period).matrix.toarray()
    scattered_matrix = Generalized.scattered(0.4, 0.7, points[permutation], period).matrix.toarray()
    np.testing.assert_allclose(scattered_matrix, grid_matrix[np.ix_(permutation, permutation)], atol=1e-9)


def generate_degenerate_stations(seed):
    """Return clustered and duplicated points. `seed` % 6 selects 2-D, 1-D, collinear or very small sets."""
    generator = np.random.default_rng(seed)
    uniform_points = generator.random((60, 2))
    cluster = uniform_points[0] + 10.0 ** -generator.uniform(1, 9) * generator.normal(size=(40, 2))
    near_duplicates = uniform_points[:10] + 10.0 ** -generator.uniform(4, 17, (10, 1))
    points = np.r_[uniform_points, cluster, near_duplicates, uniform_points[:3]]
    return [points, points[:, 0], points[:, :1] * [1, 2], points * [1, 0], points[:1], points[:2] + 1e6][
        seed % 6
    ]


@pytest.mark.parametrize("seed", range(18))
def test_degenerate_stations_give_positive_definite_covariance_with_white_large_scales(seed):
    points = generate_degenerate_stations(seed)
    covariance = Generalized.scattered(0.4, 0.003, points)
    assert np.linalg.eigvalsh(covariance.matrix.toarray())[0] == pytest.approx(0.4)
    assert covariance.matrix.diagonal().max() < 1e6
    wave = np.cos(points.reshape(len(points), -1)[:, 0])
    assert np.sum(covariance.whiten(wave) ** 2) == pytest.approx(wave @ wave / 0.4, rel=0.01)


def test_scattered_precision_of_plane_wave_matches_fourier_symbol():
    points = np.random.default_rng(0).uniform(0, 2 * np.pi, (6000, 2))
    wave = np.sin(points @ [3, 1])
    precision = np.sum(Generalized.scattered(1, 0.3, points, 2 * np.pi).whiten(wave) ** 2) / (wave @ wave)
    # The cell volumes of random stations vary, which reduces the effective ℓ by about 10%.
    assert ((1 / precision - 1) / 10) ** 0.5 == pytest.approx(0.3**0.5, rel=0.12)


@pytest.mark.parametrize(
    ("arguments", "period", "message"),
    [
        ((1, 1, [0, 2, 1]), None, "increasing"),
        ((1, -1, UNIFORM_AXIS), None, "length2"),
        ((1, 1, [0, 1]), 1, "period"),
    ],
)
def test_invalid_arguments_raise_descriptive_errors(arguments, period, message):
    with pytest.raises(ValueError, match=message):
        Generalized(*arguments, period=period)


def test_smoothing_retains_a_bounded_number_of_factorisations(monkeypatch):
    points = np.random.default_rng(0).random((50, 2))
    expected = Generalized.scattered(1.0, 0.1, points).smooth(points[:, 0])
    monkeypatch.setattr(generalized, "_MAX_RETAINED_ROW_COUNT", 2 * len(points))
    live_factorisations = weakref.WeakSet()
    live_counts = []
    factorise = generalized._compute_sparse_lu

    class TrackedFactorisation:
        def __init__(self, matrix):
            self.solve = factorise(matrix).solve
            live_factorisations.add(self)
            live_counts.append(len(live_factorisations))

    monkeypatch.setattr(generalized, "_compute_sparse_lu", TrackedFactorisation)
    np.testing.assert_array_equal(Generalized.scattered(1.0, 0.1, points).smooth(points[:, 0]), expected)
    assert max(live_counts) == 3 < len(live_counts)
