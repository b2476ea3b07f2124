"""The global particle filter: convergence, evidence, numerical robustness and argument validation."""

import numpy as np
import pytest
from scipy import stats
from support.linear_filtering import ERROR_COVARIANCE, LINEAR_MODEL, simulate_observations

from smoothda.filters.kalman import kalman_filter
from smoothda.filters.particle import analyses, particle_filter
from smoothda.filters.resampling import RESAMPLING_SCHEMES
from smoothda.filters.state_space import StateSpace
from smoothda.generalized import Generalized
from smoothda.models import LinearSPDE

pytestmark = pytest.mark.filterwarnings("ignore::smoothda.errors.CollapseWarning")


@pytest.mark.parametrize("resampling", RESAMPLING_SCHEMES)
@pytest.mark.parametrize("proposal", ["standard", "optimal"])
def test_converges_to_kalman_filter_at_monte_carlo_rate(proposal, resampling):
    data, particle_counts = simulate_observations(), [100, 400, 1600, 6400]
    means, covariances = kalman_filter(LINEAR_MODEL, data, ERROR_COVARIANCE)
    runs_by_count = [
        [
            particle_filter(
                LINEAR_MODEL,
                data,
                ERROR_COVARIANCE,
                particle_count,
                proposal=proposal,
                resampling=resampling,
                seed=seed,
            )
            for seed in range(12)
        ]
        for particle_count in particle_counts
    ]
    errors = [
        np.mean([(run["mean"].to_numpy() - means) ** 2 for run in runs]) ** 0.5 for runs in runs_by_count
    ]
    assert np.polyfit(np.log(particle_counts), np.log(errors), 1)[0] == pytest.approx(-0.5, abs=0.1)
    variance = np.mean([run["variance"] for run in runs_by_count[-1]], axis=0)
    np.testing.assert_allclose(variance, np.einsum("tii->ti", covariances), rtol=0.06)


@pytest.mark.parametrize("proposal", ["standard", "optimal"])
def test_log_evidence_of_single_cycle_matches_closed_form(proposal):
    h, m, y = LINEAR_MODEL.observation, LINEAR_MODEL.transition, [[0.4, -0.2]]
    predictive_distribution = stats.multivariate_normal(
        h @ m @ LINEAR_MODEL.mean, h @ (m @ m.T + LINEAR_MODEL.innovation) @ h.T + ERROR_COVARIANCE
    )
    log_evidence = particle_filter(
        LINEAR_MODEL, y, ERROR_COVARIANCE, 100_000, proposal=proposal
    ).log_evidence.item()
    assert log_evidence == pytest.approx(predictive_distribution.logpdf(y[0]), abs=0.02)


def test_generalized_errors_give_same_weights_as_white_errors_on_smoothed_data():
    model, data = LinearSPDE(64, 16), np.random.default_rng(0).normal(size=(8, 16))
    noise = Generalized(0.36, 0.5, model.points, period=2 * np.pi)
    smoothed_model = StateSpace(model.initial, model.propagate, lambda x: noise.smooth(model.observe(x)))
    for generalized_analysis, smoothed_analysis in zip(
        analyses(model, data, noise, 50), analyses(smoothed_model, noise.smooth(data), 0.36, 50), strict=True
    ):
        np.testing.assert_allclose(generalized_analysis.weights, smoothed_analysis.weights, atol=1e-12)


def test_weights_stay_finite_when_every_likelihood_underflows():
    result = particle_filter(LINEAR_MODEL, np.full((3, 2), 1e4), 1e-6, 50, truth=np.zeros((3, 2)))
    assert result.log_evidence.max() < -1e12
    np.testing.assert_allclose(result.ess, 1)
    np.testing.assert_allclose(result.rmse**2, (result["mean"] ** 2).mean("state"))


def test_nan_particles_get_zero_weight_and_all_nan_raises():
    def build_failing_model(threshold):
        return StateSpace(
            LINEAR_MODEL.initial, lambda _, x: np.where(x[:, :1] > threshold, np.nan, x), LINEAR_MODEL.observe
        )

    assert (
        particle_filter(build_failing_model(0), simulate_observations(), ERROR_COVARIANCE, threshold=0)[
            "mean"
        ][:, 0]
        < 0
    ).all()
    unobserved_nan_model = StateSpace(
        LINEAR_MODEL.initial, lambda _, x: np.where(x > [9, 0], np.nan, x), lambda x: x[:, :1]
    )
    assert (particle_filter(unobserved_nan_model, np.zeros((2, 1)), 1.0)["mean"][:, 1] < 0).all()
    with pytest.raises(FloatingPointError, match="no particle is valid at cycle 0"):
        particle_filter(build_failing_model(-99), simulate_observations(), ERROR_COVARIANCE)


def test_in_place_propagation_does_not_modify_earlier_analyses():
    def propagate_in_place(_, particles):
        particles += 1
        return particles

    first_analysis, second_analysis, *_ = analyses(
        StateSpace(LINEAR_MODEL.initial, propagate_in_place, LINEAR_MODEL.observe),
        simulate_observations(),
        ERROR_COVARIANCE,
        threshold=0,
    )
    np.testing.assert_allclose(second_analysis.particles - first_analysis.particles, 1)


def test_shape_mismatch_and_missing_drift_raise_descriptive_errors():
    with pytest.raises(ValueError, match=r"observe returned shape \(400, 2\), expected \(400, 3\)"):
        particle_filter(LINEAR_MODEL, np.zeros((2, 3)), 1.0)
    with pytest.raises(TypeError, match=r'proposal="optimal" requires model\.drift'):
        particle_filter(
            StateSpace(LINEAR_MODEL.initial, LINEAR_MODEL.propagate, LINEAR_MODEL.observe),
            simulate_observations(),
            1.0,
            proposal="optimal",
        )


def test_prediction_ensemble_over_memory_limit_is_rejected():
    model = StateSpace(lambda _, count: np.zeros((count, 1)), lambda _, x: x, lambda x: np.tile(x, 10_000))
    with pytest.raises(ValueError, match="over the limit of 4 GiB"):
        particle_filter(model, np.zeros((2, 10_000)), 1.0, 10**6)
