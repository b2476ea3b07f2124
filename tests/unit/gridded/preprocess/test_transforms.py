"""Properties of the transforms between data and the latent Gaussian field."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from smoothda.gridded.preprocess.transforms import Transform

POWERS = st.floats(1, 10)
TRANSFORMS = st.sampled_from([Transform(), Transform("log")]) | st.builds(Transform, st.just("power"), POWERS)
POSITIVE_VALUES = st.floats(1e-6, 1e6)


@given(transform=TRANSFORMS, value=POSITIVE_VALUES)
def test_positive_values_round_trip_through_latent_scale(transform: Transform, value):
    np.testing.assert_allclose(
        transform.map_to_observed(transform.map_to_latent(np.array([value]))), value, rtol=1e-12
    )


@given(transform=TRANSFORMS, value=POSITIVE_VALUES, factor=st.floats(1.001, 1000))
def test_map_to_latent_is_strictly_increasing(transform: Transform, value, factor):
    lower, upper = transform.map_to_latent(np.array([value, factor * value]))
    assert lower < upper


@given(transform=TRANSFORMS, latent=st.floats(-20, 20), increment=st.floats(1e-3, 20))
def test_map_to_observed_is_increasing_and_censors_only_power_transforms(
    transform: Transform, latent, increment
):
    lower, upper = transform.map_to_observed(np.array([latent, latent + increment]))
    if transform.kind == "power" and latent + increment <= 0:
        assert lower == upper == 0
    else:
        assert lower < upper


@given(transform=TRANSFORMS, mean=st.floats(-0.5, 3), sd=st.floats(0.3, 1))
def test_moments_match_numerical_integration(transform: Transform, mean, sd):
    latent = mean + sd * np.linspace(-12, 12, 20_001)
    density = stats.norm.pdf(latent, mean, sd)
    values = transform.map_to_observed(latent)
    expected_mean = integrate.trapezoid(density * values, latent)
    expected_sd = np.sqrt(integrate.trapezoid(density * (values - expected_mean) ** 2, latent))
    # Truncation at 7 sd biases the sd of the 10th power by about 0.1%.
    assert transform.compute_moments(np.array(mean), np.array(sd**2)) == pytest.approx(
        (expected_mean, expected_sd), rel=2e-3, abs=1e-9
    )
