"""A grid that is small enough to compare the Vecchia approximations with dense linear algebra."""

import numpy as np
from scipy import ndimage, optimize
from support.windows import simulate_window

from smoothda.gridded.inference.parameters import PARAMETER_NAMES, ParameterConverter, UnconstrainedPrior
from smoothda.gridded.vecchia.layout import GridLayout
from smoothda.gridded.vecchia.likelihood import RegressionData
from smoothda.gridded.vecchia.sites import build_sites

SHAPE = (8, 16, 13)
LAYOUT = GridLayout(np.zeros(SHAPE[1:], int), np.eye(2)[None], (0, 0), 1)


def solve_for_theta(parameters, pattern_variance=0.0):
    """Return the θ that `ParameterConverter` maps to the named `parameters`."""
    initial_theta = np.array(
        [2, 0, 0, 0, 0, np.cos(2 * parameters["psi"]), np.sin(2 * parameters["psi"]), 0, 0, 0.0]
    )
    converter = ParameterConverter(UnconstrainedPrior((1, 4), has_pattern=False), initial_theta, np.eye(2))
    expected = [parameters[name] for name in PARAMETER_NAMES]
    solution = optimize.root(
        lambda theta: np.subtract(converter(theta), expected), initial_theta, method="lm"
    )
    assert np.abs(solution.fun).max() < 1e-8
    return np.r_[solution.x, 0, 0, np.log(pattern_variance)] if pattern_variance else solution.x


def simulate_data_with_gaps(pattern_variance=0.0):
    """Return the observation mask, which has contiguous gaps, and the regression data."""
    generator = np.random.default_rng(3)
    values = simulate_window(1, SHAPE, missing_fraction=0.05)[0].to_numpy() + np.sqrt(
        pattern_variance
    ) * generator.normal(size=SHAPE[1:])
    smooth_noise = ndimage.gaussian_filter(generator.normal(size=SHAPE), (0, 2, 2))
    observed = ~np.isnan(values) & (smooth_noise < np.quantile(smooth_noise, 0.75))
    columns = np.column_stack([values[observed], np.ones(observed.sum())])
    return observed, RegressionData(build_sites(observed, (0, 0)), columns, np.zeros(len(columns)))
