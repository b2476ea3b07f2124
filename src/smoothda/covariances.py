"""Observation-error covariances R. The algorithms use R only through whitening, so all are interchangeable.

The last axis of an array indexes the observations.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from smoothda._utils.arrays import (
    GIB,
    Floats,
    Mask,
    check_memory,
    compute_cholesky_factor,
    compute_scales,
    convert_to_floats,
    validate_finite_array,
)
from smoothda._utils.labels import AxisLabels, align_covariance, get_axis_labels

MAX_SQUARE_ROOT_BYTES = GIB // 4


class Covariance(ABC):
    """Base class of error covariances. A subclass defines `size` and the abstract methods."""

    #: The number of observations, or None if the covariance applies to any number.
    size: int | None
    #: The sd of each observation, if their units may differ.
    scales: Floats | float = 1.0

    @abstractmethod
    def whiten(self, errors: Floats) -> Floats:
        """Apply a whitening matrix W, with WᵀW = R⁻¹.

        Parameters
        ----------
        errors : array, shape (size,) or (rows, size)
            One error vector, or one per row.

        Returns
        -------
        array, same shape as `errors`
            Uncorrelated, with unit variance, if `errors` has the covariance R.
        """

    @abstractmethod
    def whiten_transpose(self, white: Floats) -> Floats:
        """Apply Wᵀ, the transpose of the whitening matrix.

        Parameters
        ----------
        white : array, shape (size,) or (rows, size)
            One whitened vector, or one per row.

        Returns
        -------
        array, same shape as `white`
        """

    @abstractmethod
    def log_determinant(self, size: int) -> float:
        """Return the log-determinant of R.

        Parameters
        ----------
        size : int
            The number of observations, for a covariance whose `size` attribute is None.

        Returns
        -------
        float
        """

    @abstractmethod
    def restrict(self, present: Mask) -> Covariance:
        """Return the covariance of the non-missing observations.

        Parameters
        ----------
        present : boolean array, shape (size,)
            True for each observation to keep.

        Returns
        -------
        Covariance
        """

    def align_to_axes(self, axes: list[AxisLabels]) -> Covariance:
        """Return the covariance in the order of labelled observations, if it was built from labelled arrays.

        Parameters
        ----------
        axes : list of AxisLabels
            The name and the labels of each axis of the observations.

        Returns
        -------
        Covariance
        """
        return self

    def symmetric_whitener(self, size: int) -> Callable[[Floats], Floats]:
        """Return a function that whitens and preserves each value's location.

        It divides by `scales`, and applies the symmetric inverse square root of the remaining covariance.

        Parameters
        ----------
        size : int
            The number of observations.

        Returns
        -------
        callable
            It has the signature of `whiten`. The default implementation applies a dense matrix.
        """
        return build_symmetric_whitener(self.whiten, size, self.scales)


def build_symmetric_whitener(
    whiten: Callable[[Floats], Floats], size: int, scales: Floats | float
) -> Callable[[Floats], Floats]:
    """Return a function that divides by `scales` D and applies (DWᵀWD)^½, where `whiten` applies W."""
    check_memory(
        f"the symmetric square root of a {size} × {size} covariance",
        size**2,
        MAX_SQUARE_ROOT_BYTES,
        "use a White or Generalized covariance",
    )
    left_vectors, singular_values, _ = np.linalg.svd(whiten(np.eye(size) * scales))
    square_root = left_vectors * singular_values @ left_vectors.T
    return lambda errors: errors / scales @ square_root


class White(Covariance):
    """Diagonal covariance of independent errors.

    Parameters
    ----------
    variance : float or array, shape (size,)
        A common variance, or one per observation.
    """

    def __init__(self, variance: ArrayLike) -> None:
        is_scalar = np.ndim(variance) == 0
        self.variance = validate_finite_array("variance", variance, () if is_scalar else (None,))
        if (self.variance <= 0).any():
            raise ValueError(f"variance must be positive, got {self.variance.min():g}")
        self.size = None if is_scalar else len(self.variance)
        self.scales = np.sqrt(self.variance)
        self._inverse_sd = self.variance**-0.5
        self._labelled_variance = variance if get_axis_labels(variance) else None

    def align_to_axes(self, axes: list[AxisLabels]) -> White:
        if self._labelled_variance is None:
            return self
        return White(align_covariance("variance", self._labelled_variance, axes))

    def whiten(self, errors: Floats) -> Floats:
        return errors * self._inverse_sd

    def whiten_transpose(self, white: Floats) -> Floats:
        return self.whiten(white)

    def log_determinant(self, size: int) -> float:
        return float(np.log(np.broadcast_to(self.variance, size)).sum())

    def restrict(self, present: Mask) -> White:
        return self if self.size is None else White(self.variance[present])

    def symmetric_whitener(self, size: int) -> Callable[[Floats], Floats]:
        return self.whiten


class Correlated(Covariance):
    """Dense covariance of correlated errors.

    Parameters
    ----------
    matrix : array, shape (size, size)
        R, which must be symmetric and positive definite.
    """

    def __init__(self, matrix: ArrayLike) -> None:
        self._cholesky_factor = compute_cholesky_factor("the observation covariance matrix", matrix)
        self._matrix = np.array(convert_to_floats("matrix", matrix))
        self.scales = compute_scales(self._matrix)
        self.size = len(self._cholesky_factor)
        self._labelled_matrix = matrix if get_axis_labels(matrix) else None

    def align_to_axes(self, axes: list[AxisLabels]) -> Correlated:
        if self._labelled_matrix is None:
            return self
        return Correlated(align_covariance("matrix", self._labelled_matrix, axes))

    def whiten(self, errors: Floats) -> Floats:
        return solve_triangular(self._cholesky_factor, errors.T, lower=True, check_finite=False).T

    def whiten_transpose(self, white: Floats) -> Floats:
        return solve_triangular(self._cholesky_factor, white.T, trans="T", lower=True, check_finite=False).T

    def log_determinant(self, size: int) -> float:
        return float(2 * np.log(np.diag(self._cholesky_factor)).sum())

    def restrict(self, present: Mask) -> Correlated:
        return Correlated(self._matrix[np.ix_(present, present)])


def build_restricted_covariance(noise: Any, present: Mask) -> Covariance:
    """Return the covariance of the `present` observations from a scalar, vector, matrix or `Covariance`."""
    if not isinstance(noise, Covariance) and np.ndim(noise) == 0:
        return White(noise)
    size = noise.size if isinstance(noise, Covariance) else len(noise)
    if size not in (None, len(present)):
        raise ValueError(f"noise must have the size of the observations, {len(present)}, got {size}")
    if isinstance(noise, Covariance):
        return noise if present.all() else noise.restrict(present)
    # Entries of missing observations may be NaN, so validation follows the restriction.
    entries = convert_to_floats("noise", noise)
    if entries.ndim == 1:
        return White(entries[present])
    if entries.shape != (size, size):
        raise ValueError(f"noise must be a vector or a square matrix, got shape {entries.shape}")
    return Correlated(entries[np.ix_(present, present)]) if present.any() else White(1.0)
