import numpy as np
import pytest
from scipy import stats
from support.spde import TRUE_PARAMETERS, build_dense_covariance

from smoothda.models import AdvectionDiffusion
from smoothda.models.advection_diffusion.modal import apply_data_precision

ALTERNATIVE_PARAMETERS = TRUE_PARAMETERS | {"alpha": 1.4, "rho1": 0.02, "psi": 0.3, "mu1": 0.11, "mu2": 0.37}


@pytest.mark.parametrize(
    ("n", "time_count", "parameters", "expected"),
    [
        (32, 20, TRUE_PARAMETERS, 19423.863662563803),
        (32, 20, TRUE_PARAMETERS | {"alpha": 1.5}, 18900.382916223796),
        (8, 5, ALTERNATIVE_PARAMETERS, -5.061093917636),
    ],
)
def test_log_likelihood_matches_spate(n, time_count, parameters, expected):
    """The expected values are from spate 1.7.5, by Sigrist, Künsch and Stahel."""
    t, i, j = np.mgrid[:time_count, :n, :n]
    y = 0.3 * np.sin(2 * np.pi * (i + 2 * j) / n - 0.7 * t) + 0.2 * np.cos(
        2 * np.pi * (3 * i - j) / n + 0.4 * t
    )
    y += 0.1 * np.sin(1.3 * i**2 + 2.1 * j**3 + 0.9 * i * j + 1.7 * t**2)
    assert AdvectionDiffusion(n).likelihood(y)(**parameters) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("stationary", [False, True])
@pytest.mark.parametrize("shape", [(4, 4), (3, 5), (4, 3), (5, 6)])
def test_likelihood_filter_smoother_and_forecast_match_dense_algebra(shape, stationary):
    model = AdvectionDiffusion(shape, (1, 1.5), stationary)
    cell_count = np.prod(shape)
    prior_covariance = build_dense_covariance(shape, 6, ALTERNATIVE_PARAMETERS, (1, 1.5), stationary)
    observed = slice(4 * cell_count)
    y = np.random.default_rng(0).normal(0, 0.3, (4, *shape))
    data_covariance = prior_covariance[observed, observed] + ALTERNATIVE_PARAMETERS["tau2"] * np.eye(y.size)
    assert model.likelihood(y)(**ALTERNATIVE_PARAMETERS) == pytest.approx(
        stats.multivariate_normal(cov=data_covariance).logpdf(y.ravel())
    )
    product = model.transform_to_grid(
        apply_data_precision(model.compute_dynamics(**ALTERNATIVE_PARAMETERS), model.transform_to_modes(y))
    )
    np.testing.assert_allclose(product.ravel(), np.linalg.solve(data_covariance, y.ravel()), atol=1e-9)

    gain = np.linalg.solve(data_covariance, prior_covariance[observed]).T
    mean = (gain @ y.ravel()).reshape(6, *shape)
    variance = np.diag(prior_covariance - gain @ prior_covariance[observed])[::cell_count]
    smoothed = model.smooth(y, **ALTERNATIVE_PARAMETERS)
    forecast = model.forecast(y, 2, **ALTERNATIVE_PARAMETERS)
    filtered = model.filter(y, **ALTERNATIVE_PARAMETERS)
    np.testing.assert_allclose(np.r_[smoothed.mean, forecast.mean], mean, atol=1e-10)
    np.testing.assert_allclose(np.r_[smoothed.variance, forecast.variance], variance)
    np.testing.assert_allclose(
        filtered.mean[1], model.smooth(y[:2], **ALTERNATIVE_PARAMETERS).mean[-1], atol=1e-12
    )
    np.testing.assert_allclose(filtered.variance[-1], variance[3])


def test_simulations_and_path_draws_match_dense_moments():
    model = AdvectionDiffusion((4, 3))
    generator = np.random.default_rng(0)
    noisy_parameters = ALTERNATIVE_PARAMETERS | {"tau2": 0.1}
    prior_covariance = build_dense_covariance((4, 3), 3, noisy_parameters)
    _, y = model.simulate(3, generator, **noisy_parameters)
    gain = np.linalg.solve(prior_covariance + 0.1 * np.eye(36), prior_covariance).T
    for draw_field, mean, covariance in (
        (lambda: model.simulate(3, generator, **noisy_parameters)[0], 0, prior_covariance),
        (
            lambda: model.draw_path(y, generator, **noisy_parameters),
            gain @ y.ravel(),
            prior_covariance - gain @ prior_covariance,
        ),
    ):
        whitened_draws = np.linalg.solve(
            np.linalg.cholesky(covariance), np.array([draw_field().ravel() - mean for _ in range(3000)]).T
        )
        assert np.abs(whitened_draws @ whitened_draws.T / 3000 - np.eye(36)).max() < 0.1


@pytest.mark.parametrize("tau2", [1e-14, 0.01, 90.0])
def test_likelihood_is_accurate_for_long_series_and_extreme_noise_variance(tau2):
    """By the chain rule, both differences are the one-step forecast log density of the last time."""
    model, parameters = AdvectionDiffusion(4), ALTERNATIVE_PARAMETERS | {"tau2": tau2, "zeta": 1e-3}
    _, y = model.simulate(5000, np.random.default_rng(0), **parameters)
    full_log_likelihood, truncated_log_likelihood = (
        model.likelihood(subseries)(**parameters) for subseries in (y, y[:-1])
    )
    tail_increment = model.likelihood(y[-2000:])(**parameters) - model.likelihood(y[-2000:-1])(**parameters)
    assert full_log_likelihood - truncated_log_likelihood == pytest.approx(tail_increment, abs=1e-6)


def test_likelihood_with_memoryless_blocks_matches_dense_likelihood():
    model, parameters = AdvectionDiffusion((14, 12)), ALTERNATIVE_PARAMETERS | {"rho1": 0.6}
    y = np.random.default_rng(0).normal(0, 0.3, (3, 14, 12))
    assert not model.compute_dynamics(**parameters).propagator[32:64].any()
    data_covariance = build_dense_covariance((14, 12), 3, parameters) + parameters["tau2"] * np.eye(y.size)
    expected = stats.multivariate_normal(cov=data_covariance).logpdf(y.ravel())
    assert model.likelihood(y)(**parameters) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("name", "value"), [("tau2", 0), ("zeta", -1), ("mu1", np.nan), ("nu", 1), ("rho1", -1)]
)
def test_invalid_parameter_raises_error_with_its_name(name, value):
    with pytest.raises(ValueError, match=name):
        AdvectionDiffusion(4).likelihood(np.zeros((2, 4, 4)))(**TRUE_PARAMETERS | {name: value})


@pytest.mark.parametrize("y", [np.zeros((2, 4, 5)), np.zeros((4, 4)), np.ma.masked_all((2, 4, 4))])
def test_invalid_data_raise_error_that_names_y(y):
    with pytest.raises(ValueError, match="y must"):
        AdvectionDiffusion(4).likelihood(y)
