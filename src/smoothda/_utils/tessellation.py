"""Cell volumes and face weights around observation points, for a finite-volume Laplacian.

The boundary of a non-periodic axis lies half a spacing beyond the last point. Scattered points use their
Voronoi cells, which equal the grid cells if the points form a grid.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
lazy from scipy.spatial import Delaunay

from smoothda._utils.arrays import Floats, Integers, Mask

_OUTER_VERTEX_DISTANCE = 4.0  # from the centre of the bounding box, in units of its longest side
_MIN_VOLUME_FRACTION = 1e-14  # of the bounding box's area


class Tessellation(NamedTuple):
    volumes: Floats  # length or area of each cell
    face_weights: sparse.csr_array  # symmetric: each face's size over the distance between its two points


def build_line_tessellation(points: Floats, period: float | None) -> Tessellation:
    """Return the cells of strictly increasing 1-D `points`."""
    point_count = len(points)
    if period is not None:
        spacings = np.diff(points, append=points[0] + period)
        padded_spacings = np.concatenate([spacings[-1:], spacings])
    else:
        spacings = np.diff(points)
        padded_spacings = (
            np.concatenate([spacings[:1], spacings, spacings[-1:]]) if point_count > 1 else np.ones(2)
        )
    left_indices = np.arange(len(spacings))
    right_weights = sparse.csr_array(
        (1 / spacings, (left_indices, (left_indices + 1) % point_count)), shape=(point_count, point_count)
    )
    return Tessellation((padded_spacings[1:] + padded_spacings[:-1]) / 2, right_weights + right_weights.T)


def build_grid_tessellation(axes: Sequence[Floats], periods: Sequence[float | None]) -> Tessellation:
    """Return the cells of a grid with one or two `axes`, flattened in C order."""
    x_cells, *remaining_cells = map(build_line_tessellation, axes, periods, strict=False)
    if not remaining_cells:
        return x_cells
    (y_cells,) = remaining_cells
    x_weights = sparse.kron(x_cells.face_weights, sparse.diags_array(y_cells.volumes))
    y_weights = sparse.kron(sparse.diags_array(x_cells.volumes), y_cells.face_weights)
    return Tessellation(
        np.outer(x_cells.volumes, y_cells.volumes).ravel(), sparse.csr_array(x_weights + y_weights)
    )


def _compute_bounds(points: Floats, periods: Sequence[float | None]) -> Floats:
    """Return the lower and upper corners of the bounding box, as rows."""
    axis_bounds = []
    for coordinates, period in zip(points.T, periods, strict=True):
        unique_values = np.unique(coordinates)
        if period is not None:
            margins = np.full(2, period - np.ptp(unique_values))
        elif len(unique_values) > 1:
            margins = np.maximum(np.diff(unique_values)[[0, -1]], np.ptp(unique_values) / len(points) / 2)
        else:
            margins = np.full(2, np.ptp(points, axis=0).max() / len(points))
        axis_bounds.append([unique_values[0] - margins[0] / 2, unique_values[-1] + margins[1] / 2])
    return np.transpose(axis_bounds)


def _compute_cross_product(a: Floats, b: Floats) -> Floats:
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]


def _compute_delaunay_triangles(points: Floats, bounds: Floats) -> Integers:
    """Triangulate `points` and four appended outer vertices, which make collinear points non-degenerate."""
    radius = _OUTER_VERTEX_DISTANCE * np.ptp(bounds, axis=0).max()
    outer_vertices = bounds.mean(axis=0) + radius * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    return Delaunay(np.vstack([points, outer_vertices]) - bounds.mean(axis=0)).simplices


def _flag_boundary_cells(points: Floats, bounds: Floats) -> Mask:
    """Return whether each Voronoi cell touches `bounds`. Its vertices are its triangles' circumcentres."""
    triangles = _compute_delaunay_triangles(points, bounds)
    is_interior = triangles.max(axis=1) < len(points)
    origins = points[triangles[is_interior, 0]]
    a = points[triangles[is_interior, 1]] - origins
    b = points[triangles[is_interior, 2]] - origins
    numerators = (a * a).sum(axis=1, keepdims=True) * b - (b * b).sum(axis=1, keepdims=True) * a
    with np.errstate(divide="ignore", invalid="ignore"):
        circumcentres = origins + numerators[:, ::-1] * [1, -1] / (2 * _compute_cross_product(a, b))[:, None]
    is_interior[is_interior] = ((bounds[0] < circumcentres) & (circumcentres < bounds[1])).all(axis=1)
    return np.isin(np.arange(len(points)), triangles[~is_interior])


def _append_ghost_points(
    points: Floats, bounds: Floats, periods: Sequence[float | None]
) -> tuple[Floats, Integers]:
    """Return `points` followed by their periodic or reflected images, and each row's source index.

    A reflected image has the source index -1, because no flux crosses a non-periodic boundary.
    """
    boundary_indices = np.flatnonzero(_flag_boundary_cells(points, bounds))
    point_blocks = [points]
    index_blocks = [np.arange(len(points))]
    for shifts in itertools.product((0, -1, 1), repeat=2):
        if not any(shifts):
            continue
        ghost_points = points[boundary_indices]
        source_indices = boundary_indices
        for axis, (shift, period) in enumerate(zip(shifts, periods, strict=True)):
            if shift and period is None:
                ghost_points[:, axis] = 2 * bounds[max(shift, 0), axis] - ghost_points[:, axis]
                source_indices = np.full(len(boundary_indices), -1)
            elif period is not None:
                ghost_points[:, axis] += shift * period
        point_blocks.append(ghost_points)
        index_blocks.append(source_indices)
    return np.vstack(point_blocks), np.concatenate(index_blocks)


def build_plane_tessellation(points: Floats, periods: Sequence[float | None]) -> Tessellation:
    """Return the Voronoi cells of two or more distinct `points`, of shape (point, 2)."""
    point_count = len(points)
    bounds = _compute_bounds(points, periods)
    vertices, source_indices = _append_ghost_points(points, bounds, periods)
    triangles = _compute_delaunay_triangles(vertices, bounds)
    triangles = triangles[(triangles < len(vertices)).all(axis=1)]

    # Cotangent formula: face length / edge length is half the sum of the opposite angles' cotangents.
    start, end, opposite = np.concatenate(
        [triangles[:, order] for order in itertools.permutations(range(3))]
    ).T
    is_original = start < point_count
    start, end, opposite = start[is_original], end[is_original], opposite[is_original]
    a = vertices[start] - vertices[opposite]
    b = vertices[end] - vertices[opposite]
    with np.errstate(divide="ignore", invalid="ignore"):
        cotangents = np.nan_to_num(
            (a * b).sum(axis=1) / np.abs(_compute_cross_product(a, b)), posinf=0, neginf=0
        )
    edges = sparse.coo_array((cotangents / 2, (start, end)), shape=(point_count, len(vertices)))
    edges.sum_duplicates()
    edge_weights = np.maximum(edges.data, 0)

    squared_lengths = ((vertices[edges.row] - vertices[edges.col]) ** 2).sum(axis=1)
    volumes = np.bincount(edges.row, edge_weights * squared_lengths / 4, minlength=point_count)
    has_flux = source_indices[edges.col] >= 0
    face_weights = sparse.csr_array(
        (edge_weights[has_flux], (edges.row[has_flux], source_indices[edges.col[has_flux]])),
        shape=(point_count, point_count),
    )
    return Tessellation(
        np.maximum(volumes, _MIN_VOLUME_FRACTION * np.ptp(bounds, axis=0).prod()),
        (face_weights + face_weights.T) / 2,
    )
