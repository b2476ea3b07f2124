"""The ensemble Kalman filter, against the exact filter and smoother and on chaotic twin experiments."""

import numpy as np
import pytest
from support.linear_filtering import (
    ERROR_COVARIANCE,
    LINEAR_MODEL,
    compute_log_marginal_likelihood,
    simulate_observations,
)

from smoothda.errors import CollapseWarning
from smoothda.filters import (
    LinearGaussian,
    Localisation,
    StateSpace,
    ensemble_kalman_filter,
    kalman_filter,
    kalman_smoother,
    particle_filter,
    simulate,
)
from smoothda.models import Lorenz96


def get_diagonals(covariances):
    return np.einsum("tii->ti", covariances)


@pytest.mark.parametrize("localisation", [None, Localisation(1e6, [0, 1])], ids=["global", "local"])
def test_filter_and_smoother_converge_to_kalman(localisation):
    data = simulate_observations()
    result = ensemble_kalman_filter(
        LINEAR_MODEL, data, ERROR_COVARIANCE, 20_000, lag=2, localisation=localisation
    )
    means, covariances = kalman_filter(LINEAR_MODEL, data, ERROR_COVARIANCE)
    np.testing.assert_allclose(result["mean"], means, atol=0.03)
    np.testing.assert_allclose(result["variance"], get_diagonals(covariances), rtol=0.05)
    for cycle in range(len(data)):
        means, covariances = kalman_smoother(LINEAR_MODEL, data[: cycle + 3], ERROR_COVARIANCE)
        np.testing.assert_allclose(result.smoothed_mean[cycle], means[cycle + 1], atol=0.03)
        np.testing.assert_allclose(
            result.smoothed_variance[cycle], np.diag(covariances[cycle + 1]), rtol=0.05
        )
    if localisation is None:
        assert result.log_marginal_likelihood == pytest.approx(
            compute_log_marginal_likelihood(data), abs=0.15
        )


def run_lorenz96_twin(members, model=None, cycle_count=1500, **options):
    generator = np.random.default_rng(200)
    truth = simulate(Lorenz96(), cycle_count, generator)
    result = ensemble_kalman_filter(
        model or Lorenz96(), generator.normal(truth), 1.0, members, truth=truth, **options
    )
    return result.isel(cycle=slice(200, None)).mean()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("members", "localisation", "tuned_rmse"),
    [(24, None, 0.18), (7, Localisation(14.56, range(40), period=40), 0.22)],
)
def test_defaults_match_tuned_filters_on_lorenz96(members, localisation, tuned_rmse):
    """The references are DAPPER's, for its set-up `sakov2008`."""
    scores = run_lorenz96_twin(members, localisation=localisation, lag=8)
    assert scores.rmse < tuned_rmse + 0.015
    assert scores.spread == pytest.approx(scores.rmse.item(), rel=0.2)
    assert scores.smoothed_rmse < 0.85 * scores.rmse


def test_inflation_adapts_to_model_error():
    biased_model = Lorenz96(forcing=9.5)
    tuned_rmse = min(
        run_lorenz96_twin(30, biased_model, 700, inflation=factor).rmse for factor in (1.1, 1.2, 1.3)
    )
    assert run_lorenz96_twin(30, biased_model, 700).rmse < 1.3 * tuned_rmse
    with pytest.warns(CollapseWarning, match="increase members"):
        assert run_lorenz96_twin(30, biased_model, 700, inflation=1.013).rmse > 2


def test_inflation_keeps_an_unobserved_variable_bounded():
    model = StateSpace(
        lambda generator, count: generator.normal(size=(count, 2)), lambda _, x: x, lambda x: x[:, :1]
    )
    drifting_data = np.random.default_rng(0).normal(0.05 * np.arange(2000))[:, None]
    result = ensemble_kalman_filter(model, drifting_data, 1.0, 200)
    assert abs(result["mean"][-1, 0] - 100) < 2
    assert result["variance"][:, 1].max() < 2.5


@pytest.mark.parametrize("initial_sd", [0.01, 1])
def test_inflation_recovers_a_neutral_model_with_a_wrong_speed(initial_sd):
    x = np.arange(40)
    truth = 3 * np.sin(2 * np.pi * (x - 1.1 * np.arange(301)[:, None]) / 40)
    model = StateSpace(
        lambda generator, count: generator.normal(truth[0], initial_sd, (count, 40)),
        lambda _, states: np.roll(states, 1, axis=1),
        np.copy,
    )
    data = np.random.default_rng(0).normal(truth[1:])
    result = ensemble_kalman_filter(
        model, data, 1.0, 20, truth=truth[1:], localisation=Localisation(8, x, period=40)
    )
    assert result.rmse[150:].mean() < 0.7


def test_inflation_keeps_a_correct_linear_model_calibrated():
    data = simulate_observations(cycle_count=2000)
    result = ensemble_kalman_filter(LINEAR_MODEL, data, ERROR_COVARIANCE, 100)
    expected = get_diagonals(kalman_filter(LINEAR_MODEL, data, ERROR_COVARIANCE)[1])
    np.testing.assert_allclose((result["variance"] / expected).mean("cycle"), 1, atol=0.05)


def test_inflation_offsets_the_sampling_error_of_a_static_parameter():
    model = LinearGaussian([[0, 1], [0, 1]], np.diag([1, 0]), [[1, 0]], [0, 0], np.eye(2))
    data = np.random.default_rng(0).normal(0.7, 1.25**0.5, (1000, 1))
    result = ensemble_kalman_filter(model, data, 0.25, 100)
    # The spread includes the sampling error of the mean, so it can exceed the exact sd.
    exact_sd = (1 + 1000 / 1.25) ** -0.5
    assert 0.7 * exact_sd < result["variance"][-1, 1] ** 0.5 < 2.5 * exact_sd
    uninflated = ensemble_kalman_filter(model, data, 0.25, 100, inflation=1)
    assert uninflated["variance"][-1, 1] ** 0.5 < 0.2 * exact_sd


def test_failed_member_is_replaced():
    def propagate_with_failure(generator, states):
        states = LINEAR_MODEL.propagate(generator, states)
        states[-1] = np.nan
        return states

    data = simulate_observations()
    model = StateSpace(LINEAR_MODEL.initial, propagate_with_failure, LINEAR_MODEL.observe)
    result = ensemble_kalman_filter(model, data, ERROR_COVARIANCE, 2000, lag=1)
    np.testing.assert_allclose(
        result["mean"], kalman_filter(LINEAR_MODEL, data, ERROR_COVARIANCE)[0], atol=0.1
    )


def test_result_has_every_variable_of_the_particle_filter():
    arguments = LINEAR_MODEL, simulate_observations(), ERROR_COVARIANCE
    truth = np.zeros((15, 2))
    assert set(ensemble_kalman_filter(*arguments, truth=truth)) == {
        *particle_filter(*arguments, truth=truth),
        "inflation",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"members": 1}, "members"),
        ({"lag": -1}, "lag"),
        ({"inflation": 0}, "inflation"),
        ({"truth": [[0, 0]]}, "truth"),
    ],
)
def test_invalid_option_is_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        ensemble_kalman_filter(LINEAR_MODEL, simulate_observations(), 1.0, **options)
