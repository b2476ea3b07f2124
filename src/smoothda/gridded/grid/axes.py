"""Ascending, evenly spaced grid axes from a file's coordinates, with indices reserved for gaps."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from smoothda._utils.arrays import Floats, Integers
from smoothda.gridded.grid.dates import add_months, contains_dates, get_days_in_month
from smoothda.gridded.grid.units import compute_conversion_factor

_SPACING_TOLERANCE = 0.02  # as a fraction of a step
_MAX_STEP_CHANGE = 0.05  # relative change between consecutive spatial steps
_MIN_MONTH_DAYS = 27.5
_DAYS_PER_YEAR = {"360_day": 360, "noleap": 365, "all_leap": 366}


class Axis(NamedTuple):
    """The mapping between a file's coordinate values and the indices of an evenly spaced axis."""

    file_coordinates: np.ndarray
    indices: Integers  # the axis index of each file coordinate
    step: float
    unit: str  # empty if unknown
    compute_coordinate: Callable[[int], Any]  # for an index that is absent from the file
    #: Periods in steps: of each cycle for time, and {"turn": axis size} for a periodic longitude.
    periods: dict[str, float]

    @property
    def size(self) -> int:
        return int(self.indices.max()) + 1

    def get_coordinates(self, indices: Integers) -> np.ndarray:
        """Return the coordinate values at `indices`, computing those that are absent from the file."""
        by_index = dict(zip(self.indices.tolist(), self.file_coordinates, strict=True))
        values = [
            by_index[index] if index in by_index else self.compute_coordinate(index)
            for index in indices.tolist()
        ]
        # On an integer axis the step is an integer up to rounding error.
        return np.array(
            np.rint(values) if self.file_coordinates.dtype.kind in "iu" else values,
            dtype=self.file_coordinates.dtype,
        )

    def get_indices_in_file_order(self) -> Integers:
        """Return all indices in the file's order or, if the axis has gaps, sorted in the file's direction."""
        if len(self.indices) >= self.size:
            return self.indices
        order = np.argsort(self.get_coordinates(np.arange(self.size)))
        return order if self.file_coordinates[0] < self.file_coordinates[-1] else order[::-1]


def _fit_even_spacing(values: Floats, tolerance: float) -> tuple[Integers, float] | None:
    """Return indices and a step such that `values` ≈ minimum + indices × step, or None if there are none.

    The step is about the smallest difference between values, and `tolerance` is a fraction of it.
    """
    order = np.argsort(values)
    spacings = np.diff(values[order])
    if spacings.min() <= 0 or spacings.max() > 1e7 * spacings.min():
        return None
    indices = np.zeros(len(values), dtype=np.int64)
    indices[order[1:]] = np.cumsum(np.rint(spacings / spacings[spacings < 1.5 * spacings.min()].mean()))
    step = float(np.ptp(values) / indices.max())
    errors = (values - values.min()) / step - indices
    return (indices, step) if np.abs(errors).max() <= tolerance else None


def _fit_slowly_varying_spacing(values: Floats) -> tuple[Integers, float] | None:
    """Return indices and the median step of a Gaussian or Mercator axis, or None if the step jumps."""
    spacings = np.diff(np.sort(values))
    if np.abs(np.diff(np.log(spacings))).max() > _MAX_STEP_CHANGE:
        return None
    return np.argsort(np.argsort(values)), float(np.median(spacings))


def _build_monthly_axis(file_coordinates: np.ndarray, dates: list[Any]) -> Axis | None:
    start = min(dates)
    months = np.array([12.0 * (date.year - start.year) + date.month - start.month for date in dates])
    if not (spacing := _fit_even_spacing(months, 1e-6)):
        return None
    indices, step = spacing
    at_month_end = all(date.day == get_days_in_month(date) for date in dates)

    def compute_coordinate(index: int) -> Any:
        return add_months(start, index * round(step), at_month_end)

    return Axis(file_coordinates, indices, step, "month", compute_coordinate, {"seasonal": 12 / step})


def _build_date_axis(file_coordinates: np.ndarray) -> Axis | None:
    dates = list(
        pd.DatetimeIndex(file_coordinates) if file_coordinates.dtype.kind == "M" else file_coordinates
    )
    start = min(dates)
    days = np.array([(date - start) / timedelta(days=1) for date in dates])
    calendar = getattr(start, "calendar", "standard")
    exact_spacing = _fit_even_spacing(days, 1e-6)
    # Monthly dates are also an integer number of days apart, so the smallest spacing decides.
    has_fixed_day_of_month = len({date.day for date in dates}) == 1 or all(
        date.day == get_days_in_month(date) for date in dates
    )
    may_be_monthly = calendar != "360_day" and (has_fixed_day_of_month or not exact_spacing)
    if (
        may_be_monthly
        and np.diff(np.sort(days)).min() >= _MIN_MONTH_DAYS
        and (monthly_axis := _build_monthly_axis(file_coordinates, dates))
    ):
        return monthly_axis
    if not (spacing := exact_spacing or _fit_even_spacing(days, _SPACING_TOLERANCE)):
        return None
    indices, step = spacing
    periods = {"daily": 1 / step, "seasonal": _DAYS_PER_YEAR.get(calendar, 365.2425) / step}
    return Axis(
        file_coordinates,
        indices,
        step,
        "day",
        lambda index: start + timedelta(seconds=round(86400 * index * step, 3)),
        periods,
    )


def _build_duration_axis(file_coordinates: np.ndarray, unit: str) -> Axis | None:
    """Return the time axis for numbers in `unit` or for timedelta64 values, or None if they are uneven."""
    scale = np.timedelta64(86400 * 10**9, "ns") if file_coordinates.dtype.kind == "m" else 1.0
    values = np.asarray(file_coordinates / scale, dtype=float)
    if not (spacing := _fit_even_spacing(values, _SPACING_TOLERANCE)):
        return None
    indices, step = spacing
    unit = "day" if file_coordinates.dtype.kind == "m" else unit
    days_per_unit = compute_conversion_factor(unit, "day")
    periods = (
        {"daily": 1 / (days_per_unit * step), "seasonal": 365.25 / (days_per_unit * step)}
        if days_per_unit
        else {}
    )
    return Axis(
        file_coordinates, indices, step, unit, lambda index: (values.min() + index * step) * scale, periods
    )


def _validate_coordinate(coordinate: xr.DataArray) -> np.ndarray:
    """Return the values of `coordinate`, which must be at least 3, distinct and not missing."""
    values = coordinate.to_numpy()
    if pd.isna(values).any() or pd.Index(values).has_duplicates:
        raise ValueError(
            f"coordinate {coordinate.name} must have no duplicate or missing values, got "
            f"{pd.Index(values).duplicated().sum()} duplicate and {pd.isna(values).sum()} missing"
        )
    if len(values) < 3:
        raise ValueError(f"coordinate {coordinate.name} must have at least 3 values, got {len(values)}")
    return values


def _make_uneven_spacing_error(coordinate: xr.DataArray) -> ValueError:
    return ValueError(
        f"coordinate {coordinate.name} is not evenly spaced between {coordinate.values[0]} and "
        f"{coordinate.values[-1]}: resample the data to a regular grid, which may have gaps"
    )


def build_time_axis(coordinate: xr.DataArray) -> Axis:
    """Return the axis for a time `coordinate` of dates, durations or numbers."""
    file_coordinates = _validate_coordinate(coordinate)
    axis = (
        _build_date_axis(file_coordinates)
        if contains_dates(file_coordinates)
        else _build_duration_axis(file_coordinates, str(coordinate.attrs.get("units", "")))
    )
    if axis is None:
        raise _make_uneven_spacing_error(coordinate)
    return axis


def _unwrap_longitudes(longitudes: Floats) -> Floats:
    """Return contiguous `longitudes`, adding 360° east of a date line or prime meridian that splits them."""
    ascending = np.sort(longitudes)
    gap_index = int(np.argmax(np.diff(ascending)))
    if ascending[gap_index + 1] - ascending[gap_index] > 1.5 * (360 - np.ptp(longitudes)) > 0:
        return np.where(longitudes <= ascending[gap_index], longitudes + 360, longitudes)
    return longitudes


def build_spatial_axis(coordinate: xr.DataArray, is_longitude: bool) -> Axis:
    """Return the axis for an x or y `coordinate`. A longitude that spans 360° is periodic."""
    file_coordinates = _validate_coordinate(coordinate)
    if file_coordinates.dtype.kind not in "iuf" or not np.isfinite(file_coordinates).all():
        raise ValueError(
            f"coordinate {coordinate.name} must contain finite numbers, got {file_coordinates[0]!r} to "
            f"{file_coordinates[-1]!r}"
        )
    values = (
        _unwrap_longitudes(file_coordinates.astype(float)) if is_longitude else file_coordinates.astype(float)
    )
    if not (spacing := _fit_even_spacing(values, _SPACING_TOLERANCE) or _fit_slowly_varying_spacing(values)):
        raise _make_uneven_spacing_error(coordinate)
    indices, step = spacing
    periods = {}
    period = round(360 / step)
    if is_longitude and indices.max() + 1 >= period and abs(360 / step - period) < 10 * _SPACING_TOLERANCE:
        # Some files repeat their first meridian at the end.
        indices = indices % period
        periods["turn"] = float(period)

    def compute_coordinate(index: int) -> float:
        value = values.min() + index * step
        return value - 360 if value > file_coordinates.max() else value

    return Axis(
        file_coordinates, indices, step, str(coordinate.attrs.get("units", "")), compute_coordinate, periods
    )
