"""The metric of a grid: its typical cell size, and regions of approximately constant cell shape."""

import math
from typing import NamedTuple

import numpy as np

from smoothda._utils.arrays import Floats, Integers, Mask

EARTH_RADIUS_KM = 6371.0
#: Closer to a pole, the east direction rotates too much between adjacent cells to define a drift.
MAX_LATITUDE = 88.0
_REGION_TOLERANCE = 0.04  # maximum relative error of a step's length within a region
_MAX_REGION_COUNT = 16


class GridMetric(NamedTuple):
    """A piecewise constant map from index steps to physical displacements."""

    region_indices: Integers  # (x, y): the region index of each cell
    jacobians: Floats  # (region, 2, 2): column j is the displacement per step of index j, in cell lengths
    cell_length: float  # the side of a square with the median cell area
    unit: str  # of `cell_length`
    directions: tuple[str, str]  # the names of the Jacobians' rows


def _differentiate_positions(positions: Floats, axis: int, period: float | None = None) -> Floats:
    return np.gradient(np.unwrap(positions, period=period, axis=axis) if period else positions, axis=axis)


def _partition_into_regions(jacobians: Floats, has_data: Mask) -> tuple[Integers, Floats]:
    """Return each cell's region index and each region's mean Jacobian, by farthest-point clustering."""
    centre = np.median(jacobians[has_data], axis=0)
    inverses = np.linalg.inv(jacobians)
    region_indices = np.zeros(has_data.shape, dtype=np.int64)
    errors = np.full(has_data.shape, np.inf)
    for index in range(_MAX_REGION_COUNT):
        distances = np.abs(inverses @ centre - np.eye(2)).max(axis=(-2, -1))
        region_indices[distances < errors] = index
        errors = np.minimum(errors, distances)
        if errors[has_data].max() <= _REGION_TOLERANCE:
            break
        centre = jacobians[has_data][errors[has_data].argmax()]
    used_regions, compact_indices = np.unique(region_indices[has_data], return_inverse=True)
    mean_jacobians = np.array(
        [jacobians[has_data][compact_indices == index].mean(axis=0) for index in range(len(used_regions))]
    )
    return np.minimum(np.searchsorted(used_regions, region_indices), len(used_regions) - 1), mean_jacobians


def _build_metric(
    first_row: list[Floats], second_row: list[Floats], has_data: Mask, unit: str, directions: tuple[str, str]
) -> GridMetric:
    """Return the metric, given the two rows of each cell's Jacobian in `unit`."""
    entries = np.broadcast_arrays(*first_row, *second_row, has_data)[:4]
    jacobians = np.stack(entries, axis=-1).reshape(*has_data.shape, 2, 2)
    areas = np.linalg.det(jacobians)
    median_area = np.median(areas[has_data])
    is_regular = areas * median_area > 1e-4 * median_area**2
    if not is_regular[has_data].all():
        raise ValueError(
            "the grid's coordinates are degenerate, discontinuous or missing at "
            f"{np.count_nonzero(~is_regular[has_data])} cells with data: select a region with --box"
        )
    jacobians[~is_regular] = jacobians[has_data][0]
    cell_length = math.sqrt(abs(median_area))
    # Round, so that the result does not depend on the units of the coordinates.
    region_indices, mean_jacobians = _partition_into_regions(np.round(jacobians / cell_length, 6), has_data)
    return GridMetric(region_indices, mean_jacobians, cell_length, unit, directions)


def compute_planar_metric(x: Floats, y: Floats, unit: str, has_data: Mask) -> GridMetric:
    """Return the metric of a rectilinear grid with the one-dimensional coordinates `x` and `y` in `unit`."""
    zero = np.zeros(1)
    return _build_metric([np.gradient(x)[:, None], zero], [zero, np.gradient(y)], has_data, unit, ("x", "y"))


def compute_spherical_metric(
    longitudes: Floats, latitudes: Floats, has_data: Mask, directions: tuple[str, str]
) -> GridMetric:
    """Return the metric in km for `longitudes` and `latitudes` in degrees, each of shape (x, y)."""
    if (np.abs(latitudes[has_data]) > MAX_LATITUDE).any():
        raise ValueError(
            f"latitude must be within ±{MAX_LATITUDE:g}, because east and north are undefined at a pole, "
            f"got {max(latitudes[has_data], key=abs):g}: "
            f"use --box -180 180 -{MAX_LATITUDE:g} {MAX_LATITUDE:g}"
        )
    km_per_degree = EARTH_RADIUS_KM * math.pi / 180
    east_steps = [
        km_per_degree * np.cos(np.radians(latitudes)) * _differentiate_positions(longitudes, axis, period=360)
        for axis in (0, 1)
    ]
    north_steps = [km_per_degree * _differentiate_positions(latitudes, axis) for axis in (0, 1)]
    return _build_metric(east_steps, north_steps, has_data, "km", directions)
