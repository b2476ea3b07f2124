"""The Vecchia likelihood, compared with dense linear algebra and finite differences."""

import numpy as np
import pytest
from scipy import optimize
from support.vecchia import LAYOUT, simulate_data_with_gaps, solve_for_theta
from support.windows import TRUE_PARAMETERS, compute_exact_covariance

from smoothda.gridded.inference.parameters import PARAMETER_NAMES, ParameterConverter, UnconstrainedPrior
from smoothda.gridded.vecchia.likelihood import VecchiaLikelihood
from smoothda.gridded.vecchia.sites import partition_sites


def build_likelihood(data, theta):
    partition = partition_sites(data.sites)
    return VecchiaLikelihood(LAYOUT, data, partition, np.arange(len(partition.is_coarse)), theta)


def compute_restricted_log_likelihood(observed, values, parameters):
    covariance = compute_exact_covariance(np.argwhere(observed), parameters) + parameters["tau2"] * np.eye(
        len(values)
    )
    factor = np.linalg.cholesky(covariance)
    whitened, intercept = np.linalg.solve(factor, np.column_stack([values, np.ones(len(values))])).T
    residual = whitened - intercept * (intercept @ whitened) / (intercept @ intercept)
    return -np.log(np.diag(factor)).sum() - (residual @ residual + np.log(intercept @ intercept)) / 2


def test_log_likelihood_and_mode_approximate_exact_values():
    observed, data = simulate_data_with_gaps()
    theta = solve_for_theta(TRUE_PARAMETERS)
    prior = UnconstrainedPrior((1, 4), has_pattern=False)
    converter = ParameterConverter(prior, theta, np.eye(2))

    def compute_exact_log_likelihood(trial_theta):
        parameters = dict(zip(PARAMETER_NAMES, converter(trial_theta), strict=True))
        return compute_restricted_log_likelihood(observed, data.columns[:, 0], parameters)

    likelihood = build_likelihood(data, theta)
    likelihood_value = likelihood.evaluate(theta)
    assert likelihood_value.log_likelihood == pytest.approx(
        compute_exact_log_likelihood(theta), abs=0.005 * observed.sum()
    )
    gradient, information = likelihood.compute_derivatives(theta, likelihood_value, 1000)
    exact_gradient = optimize.approx_fprime(theta, compute_exact_log_likelihood, 1e-6)
    covariance = np.linalg.inv(information + np.diag(prior.sd**-2))
    standardised_mode_errors = covariance @ (gradient - exact_gradient) / np.sqrt(np.diag(covariance))
    assert np.sqrt(np.mean(standardised_mode_errors**2)) < 0.35


@pytest.mark.parametrize("pattern_variance", [0.0, 2.0])
def test_gradient_matches_finite_differences(pattern_variance):
    theta = solve_for_theta(TRUE_PARAMETERS, pattern_variance)
    likelihood = build_likelihood(simulate_data_with_gaps(pattern_variance)[1], theta)
    gradient, _ = likelihood.compute_derivatives(theta, likelihood.evaluate(theta), 20)
    expected = optimize.approx_fprime(
        theta, lambda trial_theta: likelihood.evaluate(trial_theta).log_likelihood, 1e-6
    )
    assert gradient == pytest.approx(expected, rel=1e-2, abs=2e-2)
