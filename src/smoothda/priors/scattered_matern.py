"""The Whittle-Matérn prior at arbitrary points, as a sum of fields with Gaussian correlations.

The field of scale s is white noise on a lattice, convolved with exp(-r² / 2s). Only lattice nodes near the
points are kept, so the synthesis is sparse and adapts to a graded mesh. At scales well below the distance to
its nearest neighbour, a point is independent of the others, and one coefficient represents all those scales.
"""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import sparse
lazy from scipy.spatial import KDTree

from smoothda._utils.arrays import Floats, Integers, validate_finite_array
from smoothda.priors.grid import select_diagonal_indices
from smoothda.priors.hierarchy import Theta
from smoothda.priors.matern_family import MaternFamily

MAX_POINT_COUNT = 200_000
_LOG_SCALE_STEP = 1.0
# These three are in units of √s.
_LATTICE_SPACING = 1.4
_KERNEL_RADIUS = 3.4
_INDEPENDENCE_DISTANCE = 3.0  # the correlation there is 0.1
_MAX_CLUSTER_SIZE = 32
_NUGGET = 1e-10
_MAX_WIDTH_IN_EXTENTS = 30.0
_MIN_WIDTH_IN_EXTENTS = 1e-6  # closer points are the same, and lattice indices fit in 64 bits


def _build_convolution(points: Floats) -> sparse.csr_array:
    """Return the matrix (point, lattice node) with unit rows, for `points` in units of the kernel's width."""
    max_offset = math.ceil(_KERNEL_RADIUS / _LATTICE_SPACING)
    cells = np.floor(points / _LATTICE_SPACING).astype(np.int64)
    lattice_shape = cells.max(axis=0) + 2 * max_offset + 1
    rows, nodes, weights = [], [], []
    for offset in itertools.product(range(1 - max_offset, max_offset + 1), repeat=points.shape[1]):
        squared_distances = np.sum((points - _LATTICE_SPACING * (cells + offset)) ** 2, axis=1)
        indices = np.flatnonzero(squared_distances < _KERNEL_RADIUS**2)
        rows.append(indices)
        nodes.append(np.ravel_multi_index(tuple((cells[indices] + offset + max_offset).T), lattice_shape))
        # Shifted so that it is continuous at the radius: a step would be rough.
        weights.append(np.exp(-squared_distances[indices] / 2) - math.exp(-(_KERNEL_RADIUS**2) / 2))
    row_indices, values = np.concatenate(rows), np.concatenate(weights)
    values /= np.sqrt(np.bincount(row_indices, values**2))[row_indices]
    return sparse.csr_array((values, (row_indices, np.unique(np.concatenate(nodes), return_inverse=True)[1])))


def _label_clusters(points: Floats) -> Integers:
    """Return a label for each point, such that a small cluster is nearly independent of all other points."""
    _, neighbours = KDTree(points).query(
        points, _MAX_CLUSTER_SIZE + 1, distance_upper_bound=_INDEPENDENCE_DISTANCE
    )
    rows, ranks = np.nonzero(neighbours < len(points))
    links = sparse.coo_array((np.ones(len(rows)), (rows, neighbours[rows, ranks])), (len(points),) * 2)
    return sparse.csgraph.connected_components(links, directed=False)[1]


def _build_correlation_root(points: Floats) -> sparse.csr_array:
    """Return a sparse square root of exp(-r² / 4).

    A small cluster gets its Cholesky factor, which has far fewer columns than the lattice around it.
    """
    labels = _label_clusters(points)
    cluster_sizes = np.bincount(labels)[labels]
    blocks, row_indices = [], []
    for size in np.unique(cluster_sizes[cluster_sizes <= _MAX_CLUSTER_SIZE]):
        indices = np.flatnonzero(cluster_sizes == size)
        row_indices.append(indices[np.argsort(labels[indices], kind="stable")])
        clusters = points[row_indices[-1]].reshape(-1, size, points.shape[1])
        correlations = np.exp(-np.sum((clusters[:, None] - clusters[:, :, None]) ** 2, axis=-1) / 4)
        factors = np.linalg.cholesky((1 - _NUGGET) * correlations + _NUGGET * np.eye(size))
        blocks.append(sparse.bsr_array((factors, np.arange(len(factors)), np.arange(len(factors) + 1))))
    if len(indices := np.flatnonzero(cluster_sizes > _MAX_CLUSTER_SIZE)):
        row_indices.append(indices)
        blocks.append(_build_convolution(points[indices]))
    return sparse.block_diag(blocks, format="csr")[np.argsort(np.concatenate(row_indices))]


class ScatteredMaternPrior(MaternFamily):
    """A stationary Gaussian field at arbitrary points, such as the nodes of a finite-element mesh.

    The variances are exact. The correlations are within 0.05 of Matérn's, or 0.1 for a smooth field (ν up to
    5) whose range is shorter than the points' spacing.

    Parameters
    ----------
    points : array, shape (points, d)
        The coordinates of up to 200,000 points, in d = 1, 2 or 3 dimensions. The state has a value for each.
    alpha, range, variance : float or hyperprior
        As for `MaternPrior`.
    mean : float or array of shape (points,)
        The mean of the field.
    """

    def __init__(
        self, points: ArrayLike, alpha: Any, range: Any, variance: Any, mean: ArrayLike = 0.0
    ) -> None:
        coordinates = validate_finite_array("points", points, (None,) * min(max(np.ndim(points), 1), 2))
        self.points = coordinates = (
            coordinates.reshape(len(coordinates), -1) if coordinates.size else np.empty((0, 1))
        )
        point_count, axis_count = coordinates.shape
        if not (
            2 <= point_count <= MAX_POINT_COUNT and axis_count <= 3 and np.ptp(coordinates, axis=0).any()
        ):
            raise ValueError(
                f"points must have from 2 to {MAX_POINT_COUNT:,} rows that are not all equal, and at most 3 "
                f"columns, got shape {coordinates.shape}"
            )
        extent = float(np.ptp(coordinates, axis=0).max())
        offsets = coordinates - coordinates.min(axis=0)
        unique_points, point_indices = np.unique(offsets, axis=0, return_inverse=True)
        distances = np.maximum(
            KDTree(unique_points).query(unique_points, k=2)[0][:, 1], _MIN_WIDTH_IN_EXTENTS * extent
        )
        super().__init__(axis_count, alpha, range, variance, float(np.median(distances)), extent)
        self.shape, self.dimension = (point_count,), point_count
        self._set_mean(mean)

        # The first scale is white at every point.
        min_log_scales = 2 * np.log(distances / _INDEPENDENCE_DISTANCE)
        self._log_scales = np.arange(
            min_log_scales.min() - _LOG_SCALE_STEP / 8,
            2 * math.log(_MAX_WIDTH_IN_EXTENTS * extent),
            _LOG_SCALE_STEP,
        )
        last_white_levels = np.searchsorted(self._log_scales, min_log_scales) - 1
        identity = sparse.eye_array(len(unique_points), format="csc")
        blocks, weight_indices = [identity], [len(self._log_scales) + last_white_levels]
        for level, log_scale in enumerate(self._log_scales[1:], start=1):
            is_correlated = last_white_levels < level
            root = _build_correlation_root(unique_points[is_correlated] / math.exp(log_scale / 2))
            blocks.append(identity[:, is_correlated] @ root)
            weight_indices.append(np.full(root.shape[1], level))
        self._synthesis = sparse.hstack(blocks, format="csr")[point_indices]
        #: Into the weights of the scales, followed by their cumulative sums.
        self._weight_indices = np.concatenate(weight_indices)
        self.coefficient_count = len(self._weight_indices)

    def given(self, alpha: float, range: float, variance: float) -> ScatteredMaternPrior:
        """Return the prior with its hyperparameters fixed.

        Parameters
        ----------
        alpha, range, variance : float
            The smoothness, the range and the marginal variance.

        Returns
        -------
        ScatteredMaternPrior
        """
        return ScatteredMaternPrior(self.points, alpha, range, variance, self.mean)

    def compute_spectrum(self, theta: Theta) -> Floats:
        weights = self._compute_scale_weights(theta, self._log_scales, _LOG_SCALE_STEP)
        return (np.append(weights, np.cumsum(weights)) / weights.sum()).take(self._weight_indices)

    def apply_synthesis(self, coefficients: Floats) -> Floats:
        rows = coefficients.reshape(-1, self.coefficient_count)
        return (self._synthesis @ rows.T).T.reshape(*coefficients.shape[:-1], self.dimension)

    def apply_synthesis_transpose(self, cotangent: Floats) -> Floats:
        rows = cotangent.reshape(-1, self.dimension)
        return (rows @ self._synthesis).reshape(*cotangent.shape[:-1], self.coefficient_count)

    def select_tracked_indices(self, count: int) -> list[int]:
        return select_diagonal_indices(self.shape, count)
