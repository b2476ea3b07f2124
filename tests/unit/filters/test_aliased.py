"""The block Kalman filter of the linear SPDE, and Snyder's τ²."""

import numpy as np
import pytest
from scipy import linalg

from smoothda.filters.aliased import AliasedKalman, snyder_tau2
from smoothda.filters.kalman import kalman_filter
from smoothda.filters.state_space import LinearGaussian
from smoothda.generalized import Generalized
from smoothda.models import LinearSPDE


def convert_to_dense_model(model):
    identity = np.eye(2 * len(model.variance))
    process_covariance, initial_covariance = (
        np.diag(np.repeat(variances / 2, 2)) for variances in (model.innovation, model.variance)
    )
    return LinearGaussian(
        model.drift(identity).T,
        process_covariance,
        model.observe(identity).T,
        0 * identity[0],
        initial_covariance,
    )


@pytest.mark.parametrize(
    ("force_mean", "expected"), [(False, [100.77, 162.15, 15.79]), (True, [149.78, 257.89, 111.53])]
)
@pytest.mark.parametrize("resolution", [None, 64])
def test_tau2_matches_reference_values_for_default_spde(force_mean, expected, resolution):
    model = LinearSPDE(force_mean=force_mean, resolution=resolution)
    true_spectrum = np.fft.fft(0.36 * np.exp(-np.minimum(model.points, 2 * np.pi - model.points) / 0.06)).real
    spectra = [
        true_spectrum,
        *(Generalized(0.36, length2, model.points, period=2 * np.pi).spectrum for length2 in (0, 2)),
    ]
    np.testing.assert_allclose(
        [AliasedKalman(model, spectrum).tau2() for spectrum in spectra], expected, atol=0.01
    )


@pytest.mark.parametrize("observation_count", [5, 6])
def test_block_filter_matches_dense_kalman_filter(observation_count):
    model = LinearSPDE(24, observation_count, force_mean=True)
    noise, dense_model = Generalized(0.36, 0.4, model.points, period=2 * np.pi), convert_to_dense_model(model)
    r, block_filter, h = noise.matrix.toarray(), AliasedKalman(model, noise.spectrum), dense_model.observation
    steady_covariance = linalg.solve_discrete_are(dense_model.transition.T, h.T, dense_model.innovation, r)
    assert block_filter.tau2() == pytest.approx(snyder_tau2(linalg.eigvalsh(h @ steady_covariance @ h.T, r)))
    propagated_covariance, process_covariance = (
        h @ covariance @ h.T
        for covariance in (steady_covariance - dense_model.innovation, dense_model.innovation)
    )
    assert block_filter.tau2("optimal") == pytest.approx(
        snyder_tau2(linalg.eigvalsh(propagated_covariance, r + process_covariance))
    )

    data, points = np.random.default_rng(0).normal(size=(6, observation_count)), np.array([0.1, 2.0, 4.4])
    (means, covariances), basis = kalman_filter(dense_model, data, noise), model.evaluation(points)
    mean, variance = block_filter.run(data, points)
    np.testing.assert_allclose(mean, means @ basis, atol=1e-10)
    np.testing.assert_allclose(variance, np.einsum("ia,tij,ja->ta", basis, covariances, basis))


def test_merging_unresolved_modes_preserves_analysis_on_grid():
    data, grid = np.random.default_rng(0).normal(size=(5, 16)), np.arange(32) * 2 * np.pi / 32
    full_moments, merged_moments = (
        AliasedKalman(LinearSPDE(512, 16, resolution=resolution), np.ones(16)).run(data, grid)
        for resolution in (None, 32)
    )
    np.testing.assert_allclose(merged_moments, full_moments, atol=1e-12)
