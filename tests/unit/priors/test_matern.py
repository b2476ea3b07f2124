"""The Matérn prior against its closed-form covariance, and its grid in results."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from support.matern import compute_matern_correlation, get_grid_points

from smoothda import results
from smoothda.mcmc import PCN, posterior, sample
from smoothda.observations import Observations
from smoothda.plots import posterior_figure
from smoothda.priors import MaternPrior, Uniform
from smoothda.priors.hierarchy import Theta
from smoothda.problem import InverseProblem
from smoothda.variational import Laplace, four_d_var


def compute_dense_covariance(prior, alpha, length_scale):
    square_root = prior.apply_synthesis_transpose(np.eye(prior.dimension)) * prior.compute_coefficient_sd(
        Theta(alpha, length_scale)
    )
    return square_root @ square_root.T


@pytest.mark.parametrize("grid", [(60,), (12, 17), [np.linspace(3, 0, 9), np.linspace(0, 2, 8)], (5, 6, 4)])
@pytest.mark.parametrize("nu", [0.3, 1.0, 3.0])
def test_covariance_matches_closed_form_at_all_ranges_including_boundaries(grid, nu):
    prior = MaternPrior(grid, 3.0, stats.loguniform(0.01, 30), 1.0)
    distances = cdist(get_grid_points(prior), get_grid_points(prior))
    for length_scale in (0.03, 0.2, 1.0, 25.0):
        covariance = compute_dense_covariance(prior, nu + len(prior.shape) / 2, length_scale)
        np.testing.assert_allclose(np.diag(covariance), 1, rtol=1e-12)
        np.testing.assert_allclose(
            covariance, compute_matern_correlation(distances, nu, length_scale), atol=0.002
        )


@pytest.mark.parametrize("spacings", [(1, 1e-3), (1e-6, 0.03), (1, 0.02, 1e-4), (0.03, 1e-10)])
@pytest.mark.parametrize("nu", [0.3, 1.0, 2.0])
def test_variogram_is_accurate_for_any_ratio_of_spacings(spacings, nu):
    prior = MaternPrior([spacing * np.arange(5) for spacing in spacings], nu + len(spacings) / 2, 0.05, 1.0)
    distances = cdist(get_grid_points(prior), get_grid_points(prior))
    covariance = compute_dense_covariance(prior, nu + len(spacings) / 2, 0.05)
    expected = 1 - compute_matern_correlation(distances, nu, 0.05)
    np.testing.assert_allclose(1 - covariance, expected, rtol=0.01, atol=1e-13)


def test_periodic_covariance_is_sum_over_periodic_images():
    prior = MaternPrior((10, 9), 2.0, 0.3, 1.0, periodic=(True, False))
    points = get_grid_points(prior)
    image_sum = sum(
        compute_matern_correlation(cdist(points, points + np.array([shift, 0])), 1.0, 0.3)
        for shift in range(-8, 9)
    )
    np.testing.assert_allclose(
        compute_dense_covariance(prior, 2.0, 0.3), image_sum / image_sum[0, 0], atol=2e-3
    )


def test_synthesis_transpose_passes_dot_product_test():
    prior, generator = MaternPrior((4, 5, 3), 2.0, 0.3, 1.0), np.random.default_rng(0)
    x, cotangent = (
        generator.normal(size=(2, prior.coefficient_count)),
        generator.normal(size=(2, prior.dimension)),
    )
    assert np.vdot(prior.apply_synthesis(x), cotangent) == pytest.approx(
        np.vdot(x, prior.apply_synthesis_transpose(cotangent))
    )


def test_grid_shape_and_coordinates_are_preserved_in_model_input_and_results(tmp_path):
    axes = {"east": np.linspace(0, 5, 6), "north": np.linspace(10, 13, 4)}
    prior = MaternPrior(axes, 2.0, Uniform(0.5, 3), 1.0, mean=7.0)
    problem = InverseProblem(lambda field: field[4, 1:3], Observations([9.0, 9.0], 1e-4), prior)
    results.save(posterior(problem), tmp_path / "result.nc")
    result = results.load(tmp_path / "result.nc")
    assert result["field"]["states"].dims == ("chain", "kept", "east", "north")
    assert result["field"]["mean"].sel(east=4, north=11) == pytest.approx(9, abs=0.01)
    assert sample(PCN(problem), 20)["field"]["variance"].shape == (6, 4)
    panels = posterior_figure(result).axes
    np.testing.assert_array_equal(panels[0].collections[0].get_array(), result["field"]["mean"].T)
    assert panels[-1].get_xlabel() == "range"

    fixed_problem = InverseProblem(problem.forward, problem.observations, prior.given(2.0, 1.0, 1.0))
    estimate = four_d_var(fixed_problem)
    assert four_d_var(fixed_problem, start=estimate.state).iterations <= 1
    assert Laplace(fixed_problem, estimate.state).variance()[4, 1] == pytest.approx(1e-4, rel=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (((8, 8), Uniform(0.5, 3), 0.1, 1), "alpha must exceed 1"),
        (((8, 8), 2, -0.1, 1), "range must exceed 0"),
        (((8, 8), 2, 0.1, stats.norm(-1, 1)), "most of its hyperprior"),
        (((8, 8), 2, 0.1, stats.poisson(3)), "continuous"),
        (([[0, 1, 3]], 2, 0.1, 1), "uniformly spaced"),
        ((np.arange(8), 2, 0.1, 1), "grid must list"),
        (((10**9,), 2, 0.1, 1), "from 2 to 2048"),
        (((200, 200, 200), 2, 0.1, 1), "over the limit"),
    ],
)
def test_invalid_arguments_raise_descriptive_errors(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        MaternPrior(*arguments)
