"""A Gaussian prior with an explicit covariance."""

from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lstsq, solve_triangular

from smoothda._utils.arrays import Floats, compute_cholesky_factor, compute_square_root, validate_finite_array
from smoothda._utils.labels import align_covariance, get_axis_labels
from smoothda.priors.base import Prior
from smoothda.priors.hierarchy import Theta

_SINGULAR_VALUE_CUTOFF = 1e-8  # relative to the largest singular value of T


def _factorise_covariance(covariance: ArrayLike, size: int) -> tuple[Floats, bool]:
    """Return a matrix T with TTᵀ = `covariance`, and whether T is triangular."""
    matrix = validate_finite_array("covariance", covariance, (size, size))
    with suppress(ValueError):
        return compute_cholesky_factor("covariance", matrix), True
    # The matrix of a smooth kernel is numerically singular, but is still a valid covariance.
    return compute_square_root("covariance", matrix), False


class GaussianPrior(Prior):
    """The prior N(mean, covariance).

    Parameters
    ----------
    mean : array, shape (dimension,)
        The background state.
    covariance : float, or array of shape (dimension,) or (dimension, dimension)
        A common variance, one variance per coordinate, or a positive semi-definite matrix.

    Attributes
    ----------
    std : array, shape (dimension,)
        The standard deviation of each coordinate.
    """

    def __init__(self, mean: ArrayLike, covariance: ArrayLike) -> None:
        self.mean = validate_finite_array("mean", mean, (None,))
        self.axis_labels = get_axis_labels(mean)
        covariance = align_covariance("covariance", covariance, self.axis_labels)
        self.shape = self.mean.shape
        self.dimension = self.coefficient_count = len(self.mean)
        self.theta_spec = Theta()
        self._square_root: Floats | None = None
        if np.ndim(covariance) == 2:
            self._square_root, self._is_triangular = _factorise_covariance(covariance, self.dimension)
            self._variances = np.ones(self.dimension)
            self.std = np.linalg.norm(self._square_root, axis=1)
        else:
            variances = validate_finite_array(
                "covariance", covariance, self.shape if np.ndim(covariance) else ()
            )
            if (variances < 0).any():
                raise ValueError(f"covariance must have non-negative variances, got {variances.min():g}")
            self._variances = np.full(self.dimension, variances)
            self.std = np.sqrt(self._variances)

    def compute_spectrum(self, theta: Theta) -> Floats:
        return self._variances

    def compute_marginal_sd(self, theta: Theta) -> Floats:
        return self.std

    def apply_synthesis(self, coefficients: Floats) -> Floats:
        return coefficients if self._square_root is None else coefficients @ self._square_root.T

    def apply_synthesis_transpose(self, cotangent: Floats) -> Floats:
        return cotangent if self._square_root is None else cotangent @ self._square_root

    def whiten_state(self, state: Floats, sd: Floats) -> Floats:
        if self._square_root is None:
            return super().whiten_state(state, sd)
        deviation = state - self.mean
        if self._is_triangular:
            return solve_triangular(self._square_root, deviation, lower=True)
        scales = np.where(self.std > 0, self.std, 1.0)
        return lstsq(self._square_root / scales[:, None], deviation / scales, cond=_SINGULAR_VALUE_CUTOFF)[0]
