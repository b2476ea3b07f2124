"""The regular grid of a prior: its validation, its labels and the points that chains record."""

import reprlib
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
lazy import pandas as pd

from smoothda._utils.arrays import Floats, validate_finite_array, validate_integer
from smoothda._utils.labels import AxisLabels
from smoothda._utils.names import validate_stored_names

MAX_AXIS_POINT_COUNT = 2048
_DEFAULT_AXIS_NAMES = ("x", "y", "z")
_RESERVED_AXIS_NAMES = ("chain", "kept", "mean", "variance", "states")  # in the group "field" of a result
_SPACING_TOLERANCE = 1e-3  # fraction of the spacing; single-precision coordinates meet it


def _validate_axis(name: str, axis: Any) -> Floats:
    """Return the coordinates of `axis`, which is a cell count or an array of uniformly spaced points."""
    if isinstance(axis, Integral):
        point_count = validate_integer(f"grid axis {name}", axis, minimum=2)
        points = (np.arange(min(point_count, MAX_AXIS_POINT_COUNT + 1)) + 0.5) / point_count
    else:
        points = validate_finite_array(f"grid axis {name}", axis, (None,))
    if not 2 <= len(points) <= MAX_AXIS_POINT_COUNT:
        raise ValueError(
            f"grid axis {name} must have from 2 to {MAX_AXIS_POINT_COUNT} points, "
            f"got {axis if isinstance(axis, Integral) else len(points)}"
        )
    uniform_points = np.linspace(points[0], points[-1], len(points))
    if not np.abs(points - uniform_points).max() < _SPACING_TOLERANCE * abs(
        uniform_points[1] - uniform_points[0]
    ):
        raise ValueError(
            f"grid axis {name} must be uniformly spaced, "
            f"got spacings from {np.diff(points).min():g} to {np.diff(points).max():g}"
        )
    return points


def validate_grid(grid: Mapping[str, Any] | Sequence[Any]) -> dict[str, Floats]:
    if not isinstance(grid, Mapping | list | tuple) or not 1 <= len(grid) <= len(_DEFAULT_AXIS_NAMES):
        raise ValueError(
            "grid must list one, two or three axes, such as (32, 32), [x] or {'lon': x, 'lat': y}, "
            f"got {reprlib.repr(grid)}"
        )
    named_axes = grid if isinstance(grid, Mapping) else dict(zip(_DEFAULT_AXIS_NAMES, grid, strict=False))
    validate_stored_names("grid", map(str, named_axes), _RESERVED_AXIS_NAMES)
    return {str(name): _validate_axis(name, axis) for name, axis in named_axes.items()}


def build_axis_labels(
    grid: Mapping[str, Any] | Sequence[Any], axes: dict[str, Floats]
) -> list[AxisLabels] | None:
    """Return the labels of `axes`, which `validate_grid` returned for `grid`, if the user has named them."""
    if not isinstance(grid, Mapping):
        return None
    # An axis that is given as a cell count has no coordinates of the user's to match.
    return [
        AxisLabels(name, None if isinstance(axis, Integral) else pd.Index(points))
        for (name, points), axis in zip(axes.items(), grid.values(), strict=True)
    ]


def select_diagonal_indices(shape: tuple[int, ...], count: int) -> list[int]:
    """Return the flat indices of up to `count` equally spaced points on the grid's diagonal."""
    fractions = (np.arange(count) + 0.5) / count
    axis_indices = [(point_count * fractions).astype(int) for point_count in shape]
    return np.unique(np.ravel_multi_index(axis_indices, shape)).tolist()
