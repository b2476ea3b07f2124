"""The generalized observation covariance γ²(1 - ℓ²Δ) of Robinson, Grooms and Kleiber, in 1-D and 2-D.

    R = γ² (I + ℓ²L),    (Ly)_i = Σ_j L_ij (y_i - y_j),    L_ij = face_ij / (distance_ij · mean cell volume)

L is a finite-volume discretisation of -Δ on the cells of the points. On a uniform grid it is minus the second
difference. On any points it is symmetric and maps constants to zero. So the largest scales have the same
weight as under white errors, and no observation has a precision above 1/γ².
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, sparse, special
from scipy.sparse.linalg import splu

from smoothda._utils.arrays import (
    SYMMETRY_TOLERANCE,
    Floats,
    Mask,
    validate_finite_array,
    validate_non_negative,
    validate_positive,
)
from smoothda._utils.labels import AxisLabels, align_rows, get_axis_labels
from smoothda._utils.tessellation import (
    Tessellation,
    build_grid_tessellation,
    build_line_tessellation,
    build_plane_tessellation,
)
from smoothda.covariances import Covariance, White

MAX_FACTORISATION_SIZE = 2**21
_MAX_RETAINED_ROW_COUNT = 2**22  # summed over the factorisations that a symmetric whitener keeps
_COINCIDENCE_TOLERANCE = 1e-6  # points closer than this fraction of their extent are merged into one cell
# The coupling ℓ²L_ij between stations is capped at the larger of these two limits. At the cap, a pair of
# observations is effectively averaged.
_ABSOLUTE_COUPLING_LIMIT = 1e4
_RELATIVE_COUPLING_LIMIT = 100  # in units of the coupling at the mean spacing

Period = float | Sequence[float | None] | None


def _compute_sparse_lu(matrix: Any) -> Any:
    if matrix.shape[0] > MAX_FACTORISATION_SIZE:
        raise ValueError(
            f"the observation count must be at most {MAX_FACTORISATION_SIZE}, unless the grid is uniform, "
            f"periodic and has no missing values, got {matrix.shape[0]}"
        )
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})


class SparseCovariance(Covariance):
    """Sparse error covariance R = PᵀLDLᵀP, with the whitening matrix D^-½L⁻¹P = D^½LᵀPR⁻¹.

    Parameters
    ----------
    matrix : SciPy sparse array, shape (size, size)
        R, which must be symmetric and positive definite.
    """

    def __init__(self, matrix: Any) -> None:
        self.matrix = sparse.csr_array(matrix)
        self.size = matrix.shape[0]
        validate_finite_array("matrix", self.matrix.data, (None,))
        variances = self.matrix.diagonal()
        self.scales = np.sqrt(np.where(variances > 0, variances, 1.0))
        inverse_scales = sparse.diags_array(1 / self.scales)
        if abs(inverse_scales @ (self.matrix - self.matrix.T) @ inverse_scales).max() > SYMMETRY_TOLERANCE:
            raise ValueError(
                "the observation covariance matrix must be symmetric, but differs from its transpose by "
                f"up to {abs(self.matrix - self.matrix.T).max():g}"
            )
        self._lu = _compute_sparse_lu(self.matrix)
        upper_factor = self._lu.U
        self._pivots = upper_factor.diagonal()
        if not (self._pivots > 0).all():
            raise ValueError(
                "the observation covariance matrix must be positive definite, "
                f"got the pivot {self._pivots.min():g}"
            )
        self._square_root = sparse.diags_array(self._pivots**-0.5) @ upper_factor[:, self._lu.perm_c]

    def whiten(self, errors: Floats) -> Floats:
        return (self._square_root @ self._lu.solve(errors.T)).T

    def whiten_transpose(self, white: Floats) -> Floats:
        return self._lu.solve(self._square_root.T @ white.T).T

    def log_determinant(self, size: int) -> float:
        return float(np.log(self._pivots).sum())

    def restrict(self, present: Mask) -> SparseCovariance:
        return SparseCovariance(self.matrix[present][:, present])


def validate_periods(period: Period, axes: Sequence[Floats]) -> list[float | None]:
    """Return a positive period, or None, for each of `axes`."""
    is_scalar = period is None or isinstance(period, Real)
    periods = [period] * len(axes) if is_scalar else list(period)  # type: ignore[arg-type]
    if len(periods) != len(axes):
        raise ValueError(
            f"period must be a number, None, or a sequence with one entry per axis ({len(axes)}), "
            f"got {period!r}"
        )
    return [
        None if axis_period is None else validate_positive("period", axis_period) for axis_period in periods
    ]


def _compute_laplacian_weights(cells: Tessellation) -> sparse.coo_array:
    """Return L_ij."""
    faces = cells.face_weights.tocoo()
    mean_volumes = (cells.volumes[faces.row] + cells.volumes[faces.col]) / 2
    return sparse.coo_array((faces.data / mean_volumes, (faces.row, faces.col)), shape=faces.shape)


def _compute_scattered_couplings(
    points: Floats, periods: list[float | None], length2: float
) -> sparse.coo_array:
    """Return ℓ²L_ij. Coincident points form one cell, and couple to its representative point at the cap."""
    quantised_points = np.rint(points / (_COINCIDENCE_TOLERANCE * (np.ptp(points, axis=0).max() or 1)))
    _, representatives, cell_indices, multiplicities = np.unique(
        quantised_points, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    unique_points = points[representatives]
    if len(unique_points) == 1 or points.shape[1] == 1:
        cells = build_line_tessellation(unique_points[:, 0], periods[0])
    else:
        cells = build_plane_tessellation(unique_points, periods)
    weights = _compute_laplacian_weights(cells._replace(volumes=cells.volumes / multiplicities))
    duplicates = np.flatnonzero(representatives[cell_indices] != np.arange(len(points)))
    rows = np.concatenate(
        [representatives[weights.row], duplicates, representatives[cell_indices[duplicates]]]
    )
    columns = np.concatenate(
        [representatives[weights.col], representatives[cell_indices[duplicates]], duplicates]
    )
    squared_spacing = cells.volumes.mean() ** (2 / points.shape[1])
    max_coupling = max(_ABSOLUTE_COUPLING_LIMIT, _RELATIVE_COUPLING_LIMIT * length2 / squared_spacing)
    couplings = np.concatenate(
        [np.minimum(length2 * weights.data, max_coupling), np.full(2 * len(duplicates), max_coupling)]
    )
    return sparse.coo_array((couplings, (rows, columns)), shape=(len(points), len(points)))


class Generalized(Covariance):
    """The covariance γ²(1 - ℓ²Δ) on a grid. For scattered stations, use `scattered`.

    If values are missing, the operator is discretised on the remaining points.

    Parameters
    ----------
    variance : float
        γ², the variance at the largest scales.
    length2 : float
        ℓ², the squared length scale. 0 gives white errors.
    *axes : array
        The strictly increasing coordinates of each of one or two axes. Observations are flattened in C order.
    period : float or sequence, optional
        A common period, or a period or None for each axis. By default no axis is periodic.

    Attributes
    ----------
    spectrum : array of the grid's shape, or None
        The eigenvalue of R for each Fourier mode, if the grid is uniform and periodic.
    """

    size: int

    def __init__(self, variance: float, length2: float, *axes: ArrayLike, period: Period = None) -> None:
        self.variance = validate_positive("variance", variance)
        self.length2 = validate_non_negative("length2", length2)
        if len(axes) not in (1, 2):
            raise ValueError(f"axes must be one or two coordinate arrays, got {len(axes)}")
        self._axes = [validate_finite_array("each axis", axis, (None,)) for axis in axes]
        self._periods = validate_periods(period, self._axes)
        for points, axis_period in zip(self._axes, self._periods, strict=True):
            if len(points) < 2 or (np.diff(points) <= 0).any():
                raise ValueError(
                    "each axis must have two or more strictly increasing coordinates, "
                    f"got {np.array2string(points, threshold=10)}: for stations, use Generalized.scattered"
                )
            if axis_period is not None and axis_period <= np.ptp(points):
                raise ValueError(
                    f"period must exceed the span of its axis, {np.ptp(points):g}, got {axis_period:g}: "
                    "do not repeat the end point"
                )
        self.shape = tuple(map(len, self._axes))
        self.size = math.prod(self.shape)
        self.spectrum = self._compute_spectrum()
        self._labelled_axes: list[Any] = [axis for axis in axes if get_axis_labels(axis)]

    def align_to_axes(self, axes: list[AxisLabels]) -> Generalized:
        if not len(self._labelled_axes) == len(self._axes) == len(axes):
            return self
        names = [
            axis_labels[0].name for axis in self._labelled_axes if (axis_labels := get_axis_labels(axis))
        ]
        is_named_alike = set(names) == {axis.name for axis in axes}
        order = [names.index(axis.name) for axis in axes] if is_named_alike else range(len(axes))
        coordinates = [
            np.asarray(align_rows("axes", self._labelled_axes[index], [axis]))
            for index, axis in zip(order, axes, strict=True)
        ]
        # R depends only on distances, so a descending axis can be negated.
        return Generalized(
            self.variance,
            self.length2,
            *(points if points[0] < points[-1] else -points for points in coordinates),
            period=[self._periods[index] for index in order],
        )

    def _compute_spectrum(self) -> Floats | None:
        symbols = []
        for points, period in zip(self._axes, self._periods, strict=True):
            if period is None or not np.allclose(np.diff(points), period / len(points), rtol=1e-8, atol=0):
                return None
            spacing = period / len(points)
            symbols.append((2 * np.sin(np.pi * np.arange(len(points)) / len(points)) / spacing) ** 2)
        return self.variance * (1 + self.length2 * reduce(np.add.outer, symbols))

    @staticmethod
    def scattered(variance: float, length2: float, points: ArrayLike, period: Period = None) -> Generalized:
        """Return the covariance at scattered stations, which may be clustered or coincident.

        Parameters
        ----------
        variance : float
            γ², the variance at the largest scales.
        length2 : float
            ℓ², the squared length scale.
        points : array, shape (stations,), (stations, 1) or (stations, 2)
            The station coordinates, in the order of the observations.
        period : float or sequence, optional
            A common period, or a period or None for each axis. By default no axis is periodic.

        Returns
        -------
        Generalized
        """
        return _ScatteredGeneralized(variance, length2, points, period)

    def _get_points(self) -> Floats:
        return np.stack(np.meshgrid(*self._axes, indexing="ij"), axis=-1).reshape(self.size, -1)

    def _compute_couplings(self) -> sparse.coo_array:
        """Return ℓ²L_ij."""
        return self.length2 * _compute_laplacian_weights(build_grid_tessellation(self._axes, self._periods))

    @cached_property
    def _helmholtz_operator(self) -> sparse.csr_array:
        """I + ℓ²L."""
        if not self.length2:
            return sparse.eye_array(self.size, format="csr")
        couplings = self._compute_couplings()
        return sparse.csr_array(sparse.diags_array(1 + couplings.sum(axis=1)) - couplings)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """R, as a sparse matrix."""
        return self.variance * self._helmholtz_operator

    @cached_property
    def _sparse_covariance(self) -> SparseCovariance:
        return SparseCovariance(self.matrix)

    def whiten(self, errors: Floats) -> Floats:
        if self.spectrum is None:
            return self._sparse_covariance.whiten(errors)
        axes = tuple(range(-len(self.shape), 0))
        modes = fft.rfftn(errors.reshape(*errors.shape[:-1], *self.shape), axes=axes)
        modes *= 1 / np.sqrt(self.spectrum[..., : modes.shape[-1]])
        return fft.irfftn(modes, self.shape, axes).reshape(errors.shape)

    def whiten_transpose(self, white: Floats) -> Floats:
        return (
            self._sparse_covariance.whiten_transpose(white) if self.spectrum is None else self.whiten(white)
        )

    def log_determinant(self, size: int) -> float:
        if self.spectrum is None:
            return self._sparse_covariance.log_determinant(size)
        return float(np.log(self.spectrum).sum())

    def restrict(self, present: Mask) -> Covariance:
        if not present.any():
            return White(self.variance)
        return _ScatteredGeneralized(self.variance, self.length2, self._get_points()[present], self._periods)

    def symmetric_whitener(self, size: int) -> Callable[[Floats], Floats]:
        if self.spectrum is not None:
            return self.whiten
        # A^-½ = (2/π) ∫ (t² + A)⁻¹ dt. With t = sn/cn the midpoint rule converges geometrically.
        eigenvalue_bound = 2 * self._helmholtz_operator.diagonal().max()
        node_count = math.ceil(1.3 * (math.log(eigenvalue_bound) + 3))
        quarter_period = special.ellipkm1(1 / eigenvalue_bound)
        sn, cn, dn, _ = special.ellipj(
            (np.arange(node_count) + 0.5) * quarter_period / node_count, 1 - 1 / eigenvalue_bound
        )
        weights = dn / cn**2 * 2 * quarter_period / (np.pi * node_count * math.sqrt(self.variance))
        shifts = (sn / cn) ** 2

        def factorise_shifted_operator(shift: float) -> Any:
            return _compute_sparse_lu(self._helmholtz_operator + shift * sparse.eye_array(size))

        # To bound the memory, the factorisations that do not fit are repeated at each call.
        retained = {
            shift: factorise_shifted_operator(shift) for shift in shifts[: _MAX_RETAINED_ROW_COUNT // size]
        }

        def whiten_errors(errors: Floats) -> Floats:
            whitened_errors = np.zeros(errors.shape)
            for weight, shift in zip(weights, shifts, strict=True):
                whitened_errors += (
                    weight * (retained.get(shift) or factorise_shifted_operator(shift)).solve(errors.T).T
                )
            return whitened_errors

        return whiten_errors

    @cached_property
    def _cached_symmetric_whitener(self) -> Callable[[Floats], Floats]:
        return self.symmetric_whitener(self.size)

    def smooth(self, values: ArrayLike) -> Floats:
        """Apply (1 - ℓ²Δ)^-½. White errors on smoothed data and predictions give the same likelihood as R.

        Parameters
        ----------
        values : array, shape (size,) or (rows, size)
            One flattened field, or one per row.

        Returns
        -------
        array, same shape as `values`
        """
        shape = (None, self.size) if np.ndim(values) > 1 else (self.size,)
        return math.sqrt(self.variance) * self._cached_symmetric_whitener(
            validate_finite_array("values", values, shape)
        )


class _ScatteredGeneralized(Generalized):
    def __init__(self, variance: float, length2: float, points: ArrayLike, period: Period) -> None:
        self.variance = validate_positive("variance", variance)
        self.length2 = validate_non_negative("length2", length2)
        stations = validate_finite_array("points", points, (None,) * min(max(np.ndim(points), 1), 2))
        if not stations.size or stations.size // len(stations) > 2:
            raise ValueError(f"points must have shape (stations,) or (stations, 2), got {stations.shape}")
        self._stations = stations.reshape(len(stations), -1).copy()
        self._periods = validate_periods(period, list(self._stations.T))
        for coordinates, axis_period in zip(self._stations.T, self._periods, strict=True):
            if axis_period is not None:
                coordinates %= axis_period
                coordinates[coordinates > (1 - _COINCIDENCE_TOLERANCE) * axis_period] = 0.0
        self.size = len(self._stations)
        self.shape = (self.size,)
        self.spectrum = None
        self._labelled_points = points if get_axis_labels(points) else None

    def align_to_axes(self, axes: list[AxisLabels]) -> Generalized:
        if self._labelled_points is None:
            return self
        points = align_rows("points", self._labelled_points, axes)
        return _ScatteredGeneralized(self.variance, self.length2, points, self._periods)

    def _get_points(self) -> Floats:
        return self._stations

    def _compute_couplings(self) -> sparse.coo_array:
        return _compute_scattered_couplings(self._stations, self._periods, self.length2)
