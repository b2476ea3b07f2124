import numpy as np
import pytest
from support.map_cases import OBSERVED_VALUES, build_ornstein_uhlenbeck_case

from smoothda.filters.transfer import log_ball_mass, posterior_paths
from smoothda.models import ConditionedDiffusion


def test_posterior_paths_match_kriging_moments():
    model, mean, variance = build_ornstein_uhlenbeck_case(40)
    paths = posterior_paths(model, 4000, np.random.default_rng(0))
    np.testing.assert_allclose(paths.mean(axis=0), mean, atol=0.035)
    np.testing.assert_allclose(paths.var(axis=0), variance, rtol=0.1, atol=1e-12)


@pytest.mark.parametrize("variance", [0.3, 2e-7])
def test_gradient_and_hessian_pass_taylor_test(variance):
    model = ConditionedDiffusion(duration=2, steps=50).given([0.51, 2.0], OBSERVED_VALUES, variance)
    path, direction = -np.cos(2 * model.times), np.sin(3 * model.times)
    hessian, slope = model.hessian(path), model.gradient(path) @ direction[1:]
    second_derivative = (hessian.diagonal + hessian.curvature) @ direction[1:] ** 2
    second_derivative += 2 * hessian.off_diagonal @ (direction[1:-1] * direction[2:])
    step_sizes = 0.02 / 2.0 ** np.arange(3)
    differences = np.array(
        [model.functional(path + h * direction) - model.functional(path) for h in step_sizes]
    )
    np.testing.assert_allclose(np.diff(np.log2(abs(differences - step_sizes * slope))), -2, atol=0.1)
    np.testing.assert_allclose(
        np.diff(np.log2(abs(differences - step_sizes * slope - step_sizes**2 * second_derivative / 2))),
        -3,
        atol=0.3,
    )


def test_ball_mass_ratio_matches_brownian_monte_carlo():
    model = ConditionedDiffusion(lambda x: 0 * x, 1.0, 400, 0.0)
    generator = np.random.default_rng(0)
    paths, centre = model.simulate(generator, 20000), 0.6 * model.times**2
    # Discrete monitoring misses excursions; reducing the radius by 0.5826 √dt corrects for this.
    inside_fractions = [np.mean(abs(paths - x).max(axis=1) < 1 - 0.5826 * 0.05) for x in (centre, 0)]
    ratio = np.exp(log_ball_mass(model, centre, 1.0) - log_ball_mass(model, 0 * centre, 1.0))
    assert ratio == pytest.approx(inside_fractions[0] / inside_fractions[1], rel=0.03)


def test_low_noise_data_are_resolved_or_raise_error():
    unconditioned_model = ConditionedDiffusion(steps=200)
    model = unconditioned_model.given([0.5], [-0.8], 1e-5)
    log_masses = [
        log_ball_mass(model, -1 + shift * np.minimum(4 * model.times, 1), 1.0) for shift in (0, 0.016)
    ]
    assert log_masses[0] == pytest.approx(log_masses[1], abs=0.05)
    with pytest.raises(FloatingPointError, match="too far"):
        posterior_paths(unconditioned_model.given([0.01], [2.0], 1e-3), 5, np.random.default_rng(0))
