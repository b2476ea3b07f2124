"""The ensemble-space updates, against dense algebra in observation space."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from smoothda.filters.ensemble_transform import apply_global_transform, apply_local_transform


def draw_problem(seed, member_count, observation_count, scale):
    generator = np.random.default_rng(seed)
    predictions = generator.normal(size=(member_count, observation_count))
    predictions = scale * (predictions - predictions.mean(axis=0)) / np.sqrt(member_count - 1)
    return generator.normal(5, 1, (member_count, 6)), predictions, generator.normal(size=observation_count)


problems = st.builds(
    draw_problem, st.integers(0, 1000), st.integers(2, 30), st.integers(1, 30), st.sampled_from([0.01, 1, 30])
)


@given(problems)
def test_global_transform_gives_kalman_moments_and_evidence(problem):
    ensemble, predictions, innovation = problem
    anomalies = (ensemble - ensemble.mean(axis=0)) / np.sqrt(len(ensemble) - 1)
    innovation_covariance = predictions.T @ predictions + np.eye(len(innovation))
    gain = np.linalg.solve(innovation_covariance, predictions.T @ anomalies).T
    updated = ensemble.copy()
    _, deviance = apply_global_transform(updated, predictions, innovation)
    np.testing.assert_allclose(updated.mean(axis=0), ensemble.mean(axis=0) + gain @ innovation, atol=1e-8)
    expected_covariance = anomalies.T @ anomalies - gain @ innovation_covariance @ gain.T
    np.testing.assert_allclose(np.cov(updated.T), expected_covariance, atol=1e-8)
    log_density = stats.multivariate_normal(cov=innovation_covariance).logpdf(innovation)
    assert deviance == pytest.approx(-2 * log_density - len(innovation) * np.log(2 * np.pi), abs=1e-7)


def assert_local_transform_matches_global(ensemble, predictions, innovation):
    """`ensemble` has two times of three variables, of which the first has no observation."""
    generator = np.random.default_rng(0)
    taper = generator.random((3, len(innovation))) * [[0], [1], [1]]
    updated = ensemble.copy()
    apply_local_transform(updated, predictions, innovation, sparse.csr_array(taper), generator)
    for variable, roots in enumerate(np.sqrt(taper)):
        expected = ensemble[:, variable::3].copy()
        apply_global_transform(expected, roots * predictions, roots * innovation)
        np.testing.assert_allclose(updated[:, variable::3], expected, atol=1e-5)


@given(problems)
def test_local_transform_matches_global_transform_of_tapered_data(problem):
    assert_local_transform_matches_global(*problem)


@pytest.mark.parametrize("precision", [1e2, 3e3, 1e6, 1e10])
def test_precise_observation_does_not_corrupt_the_others(precision):
    ensemble, predictions, innovation = draw_problem(0, 12, 20, 1)
    predictions[:, 0] *= precision
    assert_local_transform_matches_global(ensemble, predictions, innovation)
    # Independent observations can be assimilated in turn, with the later predictions as further variables.
    serial = np.hstack([ensemble, predictions[:, 1:]])
    apply_global_transform(serial, predictions[:, :1].copy(), innovation[:1])
    expected, shifts = serial[:, :6].copy(), serial[:, 6:].mean(axis=0)
    apply_global_transform(expected, serial[:, 6:] - shifts, innovation[1:] - np.sqrt(11) * shifts)
    apply_global_transform(ensemble, predictions, innovation)
    np.testing.assert_allclose(ensemble.mean(axis=0), expected.mean(axis=0), atol=1e-5)
    np.testing.assert_allclose(np.cov(ensemble.T), np.cov(expected.T), atol=1e-5)
