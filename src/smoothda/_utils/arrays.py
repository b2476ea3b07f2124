"""Array type aliases and argument validation. Each error names the argument, passed as `name`."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Complexes = NDArray[np.complex128]
Mask = NDArray[np.bool_]

FLOAT_BYTES = 8
MIB = 2**20
GIB = 2**30
SYMMETRY_TOLERANCE = 1e-5  # rounding error allowed in a correlation coefficient; single precision meets it
_IMAGINARY_TOLERANCE = 100  # in units of rounding error, as an inverse FFT leaves
_NEGATIVE_EIGENVALUE_TOLERANCE = 1e-6  # relative to the correlation matrix's largest eigenvalue
_ROUNDED_VARIANCE_TOLERANCE = 1e-12  # relative to the largest variance


def convert_to_floats(name: str, values: Any) -> Floats:
    """Return `values` as floats, with NaN where they are masked. Reject what a cast would misread."""
    if type(values) is np.ndarray and values.dtype == np.float64:
        return values
    if hasattr(getattr(values, "data", None) if hasattr(values, "dims") else values, "magnitude"):
        raise TypeError(
            f"{name} must be plain numbers, got a quantity with units: convert it and pass .magnitude"
        )
    if hasattr(values, "iloc") and values.isna().any(axis=None):
        values = values.to_numpy(na_value=np.nan)  # pandas' NA has no float value
    # NumPy's masked constructor also keeps the masks of a list of masked arrays.
    array: Any = np.ma.asarray(
        values if isinstance(values, np.ndarray | list | tuple) else np.asarray(values)
    )
    if array.dtype.kind in "mM":
        raise TypeError(
            f"{name} must be numbers, got {array.dtype}: divide time differences by a unit of time"
        )
    if array.dtype.kind == "c":
        finite_values = np.ma.masked_invalid(array).compressed()
        imaginary_norm = np.abs(finite_values.imag).max(initial=0)
        rounding_error = np.finfo(array.dtype).eps * np.abs(finite_values).max(initial=0)
        if imaginary_norm > _IMAGINARY_TOLERANCE * rounding_error:
            raise TypeError(
                f"{name} must be real, got imaginary parts up to {imaginary_norm:g}: "
                "stack the real and imaginary parts as separate values"
            )
        array = array.real
    return np.asarray(array.astype(float, copy=False).filled(np.nan))


def validate_finite_array(name: str, values: ArrayLike, shape: tuple[int | None, ...]) -> Floats:
    """Return `values` as a finite, C-contiguous float array of `shape`, in which None matches any length."""
    array = np.asarray(convert_to_floats(name, values), order="C")
    shape_matches = array.ndim == len(shape) and all(
        expected in (None, actual) for expected, actual in zip(shape, array.shape, strict=True)
    )
    if not shape_matches:
        lengths = ", ".join("any" if length is None else str(length) for length in shape)
        raise ValueError(f"{name} must have shape ({lengths}), got {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite and unmasked, got {array[~np.isfinite(array)][0]}")
    return array


def validate_positive(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise ValueError(f"{name} must be a positive, finite number, got {value!r}")
    return float(value)


def validate_non_negative(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
        raise ValueError(f"{name} must be a non-negative, finite number, got {value!r}")
    return float(value)


def validate_integer(name: str, value: Any, minimum: int = 1) -> int:
    if not (isinstance(value, Integral) and int(value) >= minimum):
        raise ValueError(f"{name} must be an integer of at least {minimum}, got {value!r}")
    return int(value)


def validate_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, got {value!r}")
    return value


def check_memory(description: str, float_count: float, max_bytes: int, hint: str) -> None:
    """Raise ValueError if `float_count` floats exceed `max_bytes`. Call it before allocating them."""
    if FLOAT_BYTES * float_count > max_bytes:
        limit_text = f"{max_bytes // GIB} GiB" if max_bytes >= GIB else f"{max_bytes // MIB} MiB"
        raise ValueError(
            f"{description} would need {FLOAT_BYTES * float_count // MIB:,} MiB, "
            f"over the limit of {limit_text}: {hint}"
        )


def compute_scales(covariance: Floats) -> Floats:
    """Return the sd of each component, or 1 where it is 0, for converting to a correlation matrix."""
    variances = np.diag(covariance)
    return np.sqrt(np.where(variances > 0, variances, 1.0))


def _is_symmetric(matrix: Floats) -> bool:
    sd = compute_scales(matrix)
    return bool((np.abs(matrix - matrix.T) <= SYMMETRY_TOLERANCE * np.outer(sd, sd)).all())


def _require_symmetry(name: str, matrix: Floats) -> None:
    if not _is_symmetric(matrix):
        raise ValueError(
            f"{name} must be symmetric, but differs from its transpose by up to "
            f"{np.abs(matrix - matrix.T).max():g}"
        )


def decompose_covariance(covariance: Floats) -> tuple[Floats, Floats]:
    """Return T with TTᵀ = `covariance`, and the correlation matrix's eigenvalues. T omits negative ones.

    T is the symmetric root of the correlation matrix times the sd, so its accuracy is independent of units.
    """
    scales = compute_scales(covariance)
    is_random = np.diag(covariance) > 0
    eigenvalues, eigenvectors = np.linalg.eigh(
        covariance / np.outer(scales, scales) * np.outer(is_random, is_random)
    )
    # The root of a rounding error is 1e-8, which would make the draws depend on the processor.
    is_significant = eigenvalues > len(eigenvalues) * np.finfo(float).eps * eigenvalues[-1]
    root = (eigenvectors * np.sqrt(np.where(is_significant, eigenvalues, 0))) @ eigenvectors.T
    return (is_random * scales)[:, None] * root, eigenvalues


def compute_square_root(name: str, covariance: Floats) -> Floats:
    """Validate a covariance matrix, which may be singular, and return T with TTᵀ = `covariance`."""
    variances = np.diag(covariance)
    is_rounding_error = np.abs(covariance) <= _ROUNDED_VARIANCE_TOLERANCE * variances.max(initial=0)
    # Conditioning leaves rounding errors in the rows that should be 0. They differ from rows in small units
    # only by being invalid.
    is_zero = is_rounding_error.all(axis=1)
    for matrix in (covariance, covariance * np.outer(~is_zero, ~is_zero)):
        root, eigenvalues = decompose_covariance(matrix)
        is_semidefinite = (
            eigenvalues[0] >= -_NEGATIVE_EIGENVALUE_TOLERANCE * eigenvalues[-1]
            and not matrix[np.diag(matrix) <= 0].any()
        )
        if is_semidefinite and _is_symmetric(matrix):
            return root
    _require_symmetry(name, covariance)
    raise ValueError(
        f"{name} must be positive semi-definite, got the minimum variance {variances.min():g} and the "
        f"minimum eigenvalue {eigenvalues[0]:g} of its correlation matrix"
    )


def compute_cholesky_factor(name: str, values: ArrayLike, size: int | None = None) -> Floats:
    """Validate a covariance matrix and return its lower Cholesky factor."""
    if size is None:
        size = len(np.atleast_1d(values))
    matrix = validate_finite_array(name, values, (size, size))
    _require_symmetry(name, matrix)
    try:
        return np.asarray(np.linalg.cholesky(matrix), dtype=float)
    except np.linalg.LinAlgError:
        raise ValueError(
            f"{name} must be positive definite, got a {size} × {size} matrix with no Cholesky factor"
        ) from None


def convert_masked_to_nan(name: str, values: ArrayLike) -> Floats:
    """Return a float copy of `values` with NaN for each masked entry. Infinite entries raise ValueError."""
    array: Floats = np.array(convert_to_floats(name, values), order="C")
    if np.isinf(array).any():
        raise ValueError(
            f"{name} must not be infinite, got {array[np.isinf(array)][0]}: use NaN for a missing value"
        )
    return array


def split_last_axis(values: Floats, index: int) -> tuple[Floats, Floats]:
    """Return the views before and from `index`. `numpy.split` is too slow for every step of a chain."""
    return values[..., :index], values[..., index:]
