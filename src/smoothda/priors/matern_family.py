"""What the Matérn priors on a grid and at scattered points share.

With ν = α - d/2 and the range ρ, the correlation is a mixture of Gaussians: E exp(-r² / 4s), with the scale
s/ρ² ~ Gamma(ν). Only the mixture's weights depend on the hyperparameters.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from smoothda._utils.arrays import Floats, validate_finite_array
from smoothda.priors.base import Prior
from smoothda.priors.hierarchy import Theta
from smoothda.priors.hyperpriors import validate_hyperparameter

_MAX_RESOLVED_EXTENTS = 4  # the data can hardly distinguish ranges beyond this multiple of the extent


class MaternFamily(Prior):
    amplitude_name = "variance"

    def __init__(
        self, axis_count: int, alpha: Any, length: Any, variance: Any, min_spacing: float, max_extent: float
    ) -> None:
        self._axis_count = axis_count
        self.theta_spec = Theta(
            alpha=validate_hyperparameter("alpha", alpha, lower_bound=axis_count / 2),
            range=validate_hyperparameter("range", length),
            amplitude=validate_hyperparameter("variance", variance),
        )
        self.resolved_ranges = min_spacing / _MAX_RESOLVED_EXTENTS, _MAX_RESOLVED_EXTENTS * max_extent

    def _set_mean(self, mean: ArrayLike) -> None:
        values = (
            self.validate_state("mean", mean) if np.ndim(mean) else validate_finite_array("mean", mean, ())
        )
        self.mean = np.full(self.shape, values).ravel()

    def _compute_scale_weights(self, theta: Theta, log_scales: Floats, step: float) -> Floats:
        """Return the trapezoidal rule's weights for `log_scales`, which increase by `step`."""
        nu = max(theta.alpha - self._axis_count / 2, np.finfo(float).tiny)
        log_t = log_scales - 2 * np.log(theta.range)
        with np.errstate(over="ignore"):
            weights = step * np.exp(nu * log_t - np.exp(log_t) - math.lgamma(nu))
            # The smallest scale is white and the largest is constant, so they represent all beyond them.
            weights[0] = special.gammainc(nu, np.exp(log_t[0] + step / 2))
            weights[-1] = special.gammaincc(nu, np.exp(log_t[-1] - step / 2))
        return weights

    def compute_marginal_sd(self, theta: Theta) -> Floats:
        return np.full(self.dimension, math.sqrt(theta.amplitude))
