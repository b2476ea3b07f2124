"""Alignment of xarray and pandas objects by dimension name and by label. Other arrays match by position."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd
lazy import xarray as xr

from smoothda._utils.arrays import Integers

_COORDINATE_TOLERANCE = 1e-3  # fraction of the smallest spacing; single-precision coordinates meet it
_TIME_DIMENSIONS = ("time", "cycle")


class AxisLabels(NamedTuple):
    name: Hashable
    labels: pd.Index | None


def _is_labelled(values: Any) -> bool:
    # Duck typing keeps a process that passes only NumPy arrays from importing xarray.
    return hasattr(values, "indexes") or hasattr(values, "iloc")


def get_axis_labels(values: Any) -> list[AxisLabels] | None:
    """Return the name and labels of each axis of a DataArray, Series or DataFrame, and otherwise None."""
    if not _is_labelled(values):
        return None
    if isinstance(values, xr.DataArray):
        return [AxisLabels(name, values.indexes.get(name)) for name in values.dims]
    return [AxisLabels(index.name or f"dim_{axis}", index) for axis, index in enumerate(values.axes)]


def _locate_labels(actual: pd.Index, expected: pd.Index) -> Integers:
    """Return the position of each `expected` label in the unique `actual` ones, or -1 if it is absent."""
    kinds = {actual.dtype.kind, expected.dtype.kind}
    if "f" not in kinds or not kinds <= set("fiu"):
        return actual.get_indexer(expected)
    sorted_labels, order = actual.astype(float).sort_values(return_indexer=True)
    tolerance = _COORDINATE_TOLERANCE * np.diff(sorted_labels).min(initial=np.abs(actual).max())
    ranks = sorted_labels.get_indexer(expected.astype(float), method="nearest", tolerance=tolerance)
    return np.where(ranks < 0, -1, order[ranks])


def _is_default_index(index: pd.Index) -> bool:
    return isinstance(index, pd.RangeIndex) and index.name is None and index.equals(pd.RangeIndex(len(index)))


def find_label_positions(name: str, actual: AxisLabels, expected: AxisLabels) -> Any:
    """Return the index into the axis `actual` that puts it in the order of `expected`."""
    if actual.labels is None or expected.labels is None or actual.labels.equals(expected.labels):
        return slice(None)
    positions = _locate_labels(actual.labels.unique(), expected.labels)
    if np.array_equal(positions, np.arange(len(actual.labels))):
        return slice(None)
    has_all_labels = actual.labels.is_unique and (positions >= 0).all()
    # pandas' default index may be a set of labels or may only count rows.
    has_default_index = _is_default_index(actual.labels) or _is_default_index(expected.labels)
    if has_all_labels and not has_default_index:
        return positions
    is_unrelated = actual.name != expected.name and (positions < 0).all()
    if not has_all_labels and (has_default_index or is_unrelated):
        return slice(None)
    raise ValueError(
        f"{name} has the labels {actual.labels[:5].tolist()}... along {actual.name!r}, which cannot be "
        f"matched to the expected {expected.labels[:5].tolist()}...: use the same labels, or pass a NumPy "
        "array to match by position"
    )


def align_to_labels(name: str, values: Any, expected_axes: list[AxisLabels] | None) -> Any:
    """Return `values` transposed and reordered to `expected_axes`, if both are labelled."""
    if expected_axes is None or (axes := get_axis_labels(values)) is None or len(axes) != len(expected_axes):
        return values
    array = np.asarray(values)
    names, expected_names = [axis.name for axis in axes], [axis.name for axis in expected_axes]
    if set(names) == set(expected_names) and names != expected_names:
        order = [names.index(expected_name) for expected_name in expected_names]
        array, axes = array.transpose(order), [axes[position] for position in order]
    elif any(
        actual != expected and actual in expected_names
        for actual, expected in zip(names, expected_names, strict=True)
    ):
        raise ValueError(f"{name} has the dimensions {names}, expected {expected_names} in any order")
    for position, (axis, expected_axis) in enumerate(zip(axes, expected_axes, strict=True)):
        array = array[(*[slice(None)] * position, find_label_positions(name, axis, expected_axis))]
    return array


def broadcast_to_labels(name: str, values: Any, expected_axes: list[AxisLabels] | None) -> Any:
    """Like `align_to_labels`, but `values` may lack some of the axes, which then get length 1."""
    axes = get_axis_labels(values)
    if expected_axes is None or axes is None or len(axes) >= len(expected_axes):
        return align_to_labels(name, values, expected_axes)

    def find_axis(axis: AxisLabels) -> int:
        # Unnamed pandas axes are identified by their labels.
        indices = [
            index
            for index, other in enumerate(expected_axes)
            if (
                other.name == axis.name
                if isinstance(values, xr.DataArray)
                else _have_same_labels(other, axis)
            )
        ]
        if len(indices) != 1:
            raise ValueError(
                f"{name} has the axis {axis.name!r}, which must match exactly one of the values' axes "
                f"{[other.name for other in expected_axes]}: pass a NumPy array to broadcast by position"
            )
        return indices[0]

    indices = sorted(map(find_axis, axes))
    aligned = align_to_labels(name, values, [expected_axes[index] for index in indices])
    return np.expand_dims(aligned, tuple(set(range(len(expected_axes))) - set(indices)))


def _have_same_labels(first: AxisLabels, second: AxisLabels) -> bool:
    return first.labels is not None and second.labels is not None and set(first.labels) == set(second.labels)


def align_covariance(name: str, values: Any, axes: list[AxisLabels] | None) -> Any:
    """Return variances, a covariance matrix or a `Covariance` in the order of the values that have `axes`."""
    if axes is not None and hasattr(values, "align_to_axes"):
        return values.align_to_axes(axes)
    if axes is not None and len(axes) == 1 and len(matrix_axes := get_axis_labels(values) or []) == 2:
        axes = [AxisLabels(axis.name, axes[0].labels) for axis in matrix_axes]
    return align_to_labels(name, values, axes)


def align_rows(name: str, values: Any, axes: list[AxisLabels] | None) -> Any:
    """Return a vector or a matrix with its first axis in the order of the single axis in `axes`."""
    if axes is None or len(axes) != 1 or not (own_axes := get_axis_labels(values)):
        return values
    return align_to_labels(name, values, [axes[0], *own_axes[1:]])


def move_time_axis_first(values: Any) -> Any:
    """Return a labelled matrix transposed if only its second axis is a time, and any other unchanged."""
    axes = get_axis_labels(values) or []
    is_time = [
        str(name).lower() in _TIME_DIMENSIONS or isinstance(labels, pd.DatetimeIndex) for name, labels in axes
    ]
    return values.T if is_time == [False, True] else values
