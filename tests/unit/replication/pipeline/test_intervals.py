"""Confidence intervals: their coverage, their agreement with scipy.stats, and their equivariance."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from smoothda_replication.pipeline.claims import intervals

PROPERTY_SETTINGS = settings(derandomize=True, database=None, deadline=None, max_examples=50)
POSITIVE_FLOATS = st.floats(0.01, 100)
# Distinct values on a lattice keep the standard error far above rounding error.
POSITIVE_SAMPLES = st.lists(st.integers(1, 1000), min_size=2, max_size=20, unique=True).map(
    lambda values: np.array(values) / 10
)
PAIRED_SAMPLES = st.lists(st.tuples(POSITIVE_FLOATS, POSITIVE_FLOATS), min_size=2, max_size=20).map(
    np.transpose
)


@pytest.mark.parametrize(
    ("estimator", "true_value"),
    [
        (lambda a, b: intervals.estimate_ratio(a + b, a), 2),
        (lambda a, b: intervals.estimate_ratio(a + b, a, power=0.5), math.sqrt(2)),
        (lambda a, b: intervals.estimate_mean(a), 8),
        (lambda a, b: intervals.estimate_geometric_mean(a / b), 1),
        (lambda a, b: intervals.estimate_log_log_slope([1, 10], np.column_stack([a, 100 * b])), 2),
    ],
)
def test_intervals_have_nominal_coverage(estimator, true_value):
    samples = np.random.default_rng(0).gamma(8, size=(600, 2, 24))
    estimates = [estimator(a, b) for a, b in samples]
    assert np.mean([low <= true_value <= high for _, low, high in estimates]) == pytest.approx(
        0.95, abs=0.025
    )


def test_nan_replicate_is_excluded_with_its_paired_value():
    assert intervals.estimate_mean([1, 2, np.nan, 4]) == intervals.estimate_mean([1, 2, 4])
    assert intervals.estimate_ratio([1, 2, np.nan, 4], [2, 3, 50, 5]) == intervals.estimate_ratio(
        [1, 2, 4], [2, 3, 5]
    )
    assert np.isnan([intervals.estimate_mean([np.nan]), intervals.estimate_ratio([np.nan], [1])]).all()


@PROPERTY_SETTINGS
@given(POSITIVE_SAMPLES)
def test_mean_matches_scipy_t_interval(sample):
    expected = (sample.mean(), *stats.ttest_1samp(sample, 0).confidence_interval(0.95))
    assert intervals.estimate_mean(sample) == pytest.approx(expected, abs=1e-9)


@PROPERTY_SETTINGS
@given(POSITIVE_SAMPLES, POSITIVE_FLOATS, st.floats(-100, 100))
def test_mean_is_affine_equivariant(sample, factor, offset):
    expected = np.add(intervals.estimate_mean(sample).scale_by(factor), offset)
    assert intervals.estimate_mean(factor * sample + offset) == pytest.approx(expected, abs=1e-8)


@PROPERTY_SETTINGS
@given(POSITIVE_SAMPLES)
def test_geometric_mean_matches_scipy_t_interval_of_logarithms(sample):
    log_limits = stats.ttest_1samp(np.log(sample), 0).confidence_interval(0.95)
    assert intervals.estimate_geometric_mean(sample) == pytest.approx(
        (stats.gmean(sample), *np.exp(log_limits))
    )


@PROPERTY_SETTINGS
@given(PAIRED_SAMPLES, st.floats(0.25, 2))
def test_ratio_matches_delta_method_interval_of_log_ratio(samples, power):
    x, y = samples
    half_width = stats.t.ppf(0.975, len(x) - 1) * stats.sem(x / x.mean() - y / y.mean())
    expected_logs = power * (np.log(x.sum() / y.sum()) + np.array([0, -half_width, half_width]))
    assert np.log(intervals.estimate_ratio(x, y, power=power)) == pytest.approx(expected_logs, abs=1e-9)


@PROPERTY_SETTINGS
@given(PAIRED_SAMPLES, POSITIVE_FLOATS, POSITIVE_FLOATS)
def test_ratio_is_equivariant_under_scaling_and_inversion(samples, x_factor, y_factor):
    x, y = samples
    value, low, high = intervals.estimate_ratio(x, y)
    expected = y_factor / x_factor / np.array([value, high, low])
    assert intervals.estimate_ratio(y_factor * y, x_factor * x) == pytest.approx(expected, rel=1e-9, abs=0)


@PROPERTY_SETTINGS
@given(st.lists(st.booleans(), min_size=1, max_size=60))
def test_proportion_limits_solve_wilson_score_equation(successes):
    # The limits are the roots in p of (fraction - p)² = z² p (1 - p) / n.
    fraction = np.mean(successes)
    z2_over_n = stats.norm.ppf(0.975) ** 2 / len(successes)
    limits = np.sort(np.roots([1 + z2_over_n, -2 * fraction - z2_over_n, fraction**2]))
    assert intervals.estimate_proportion(successes) == pytest.approx((fraction, *limits), abs=1e-9)


@PROPERTY_SETTINGS
@given(st.lists(st.tuples(*[POSITIVE_FLOATS] * 4), min_size=2, max_size=6), st.floats(-2, 2))
def test_slope_matches_scipy_regression_and_shifts_with_exponent(y, exponent):
    x = np.array([1.0, 2.0, 5.0, 30.0])
    slopes = [stats.linregress(np.log(x), np.log(replicate)).slope for replicate in y]
    expected = np.add(intervals.estimate_mean(slopes), exponent)
    assert intervals.estimate_log_log_slope(x, y * x**exponent) == pytest.approx(expected, abs=1e-9)
