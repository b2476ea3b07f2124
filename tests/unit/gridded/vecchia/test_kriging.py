"""Tiled kriging, compared with exact kriging by dense linear algebra."""

import numpy as np
import pytest
from support.vecchia import LAYOUT, SHAPE, simulate_data_with_gaps, solve_for_theta
from support.windows import TRUE_PARAMETERS, compute_exact_covariance

from smoothda.gridded.vecchia.kriging import TiledKriging


@pytest.mark.parametrize(("pattern_variance", "max_rmse"), [(0.0, 0.15), (2.0, 0.45)])
def test_gap_and_forecast_predictions_approximate_exact_kriging(pattern_variance, max_rmse):
    observed, data = simulate_data_with_gaps(pattern_variance)
    data.columns[:, 0] -= data.columns[:, 0].mean()
    requested = np.concatenate([~observed, np.ones((1, *SHAPE[1:]), bool)])
    n = int(observed.sum())
    joint_covariance = compute_exact_covariance(
        np.r_[np.argwhere(observed), np.argwhere(requested)], TRUE_PARAMETERS, pattern_variance
    )
    weights = np.linalg.solve(
        joint_covariance[:n, :n] + TRUE_PARAMETERS["tau2"] * np.eye(n), joint_covariance[:n, n:]
    )
    exact_variances = np.diag(joint_covariance)[n:] - np.sum(weights * joint_covariance[:n, n:], axis=0)

    results = list(
        TiledKriging(LAYOUT, data, solve_for_theta(TRUE_PARAMETERS, pattern_variance)).predict(requested)
    )
    means = np.concatenate([result.columns[requested[time], 0] for time, result in results])
    variances = np.concatenate([result.variance[requested[time]] for time, result in results])
    standardised_errors = (means - data.columns[:, 0] @ weights) / np.sqrt(exact_variances)
    sd_ratios = np.sqrt(variances / exact_variances)
    assert np.sqrt(np.mean(standardised_errors**2)) < max_rmse
    assert sd_ratios.min() > 0.999
    # Omitting neighbours increases the predicted variance and the expected squared error equally.
    assert np.mean(sd_ratios**2 - 1) == pytest.approx(np.mean(standardised_errors**2), rel=0.6)
