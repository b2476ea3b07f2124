"""Selection of a subset of a file: by variable, level, bounding box, period and spatial stride."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from smoothda._utils.arrays import Integers, Mask, validate_integer
from smoothda.gridded.grid.dates import contains_dates
from smoothda.gridded.grid.regular import check_no_extra_dimensions
from smoothda.gridded.grid.roles import DimensionRoles, infer_coordinate_kind


def resolve_variable_name(name: str, available_names: Sequence[str]) -> str:
    """Return the entry of `available_names` that matches `name` exactly, or else case-insensitively."""
    lookup = {entry.lower(): entry for entry in available_names} | {entry: entry for entry in available_names}
    if name not in lookup and name.lower() not in lookup:
        raise ValueError(f"the file has no variable {name}: available names are {', '.join(available_names)}")
    return lookup.get(name) or lookup[name.lower()]


def get_single_variable(candidates: Sequence[str], hint: str = "") -> str:
    """Return the only name in `candidates`. If there are several, `hint` ends the error message."""
    if not candidates:
        raise ValueError("the file has no variable with time, x and y dimensions")
    if len(candidates) > 1:
        raise ValueError(
            f"the file has multiple variables ({', '.join(candidates)}): select one, for example with "
            f"--variable {candidates[0]}{hint}"
        )
    return candidates[0]


def _find_level_index(coordinate: xr.DataArray, requested_value: str) -> int:
    values = coordinate.to_numpy()
    matches = values.astype(str) == requested_value
    if values.dtype.kind in "iuf" and requested_value.lstrip("+-").replace(".", "", 1).isdigit():
        matches = np.isclose(values, float(requested_value), rtol=1e-4, atol=0)
    if not matches.any():
        raise ValueError(
            f"--level must be a value of {coordinate.name} ({', '.join(map(str, values[:40]))}), "
            f"got {requested_value}"
        )
    return int(matches.argmax())


def _is_within_bounds(coordinate: xr.DataArray, low: float, high: float) -> xr.DataArray:
    """Return a mask of the values from `low` to `high`. Longitudes run eastwards from `low`, modulo 360°."""
    tolerance = 1e-6 * max(abs(low), abs(high))
    values = coordinate.astype(float)
    if infer_coordinate_kind(coordinate) == "longitude":
        width = high - low if high >= low else (high - low) % 360
        return (values - low + tolerance) % 360 <= width + 2 * tolerance
    return (values >= min(low, high) - tolerance) & (values <= max(low, high) + tolerance)


def _find_enclosing_range(mask: Mask) -> Integers:
    """Return all indices from the first to the last true element of `mask`."""
    indices = np.flatnonzero(mask)
    return np.arange(indices[0], indices[-1] + 1) if len(indices) else indices


@dataclass(frozen=True)
class Selection:
    """The arguments of `read` that select a subset of a variable."""

    levels: Sequence[str] = ()  # each VALUE or DIMENSION=VALUE
    box: Sequence[float] | None = None  # west, east, south and north bounds
    period: Sequence[str] | None = None  # first and last time
    coarsen: int = 1  # stride along x and y

    def __post_init__(self) -> None:
        validate_integer("coarsen", self.coarsen)

    def _select_level_indices(self, data: xr.DataArray, roles: DimensionRoles) -> dict[str, int]:
        extra_dims = [str(dim) for dim in data.dims if dim not in roles.dims]
        indices = {dim: 0 for dim in extra_dims if data.sizes[dim] == 1}
        for level in self.levels:
            name, _, value = level.rpartition("=")
            candidates = (
                [resolve_variable_name(name, extra_dims)]
                if name and extra_dims
                else [dim for dim in extra_dims if dim not in indices] or extra_dims
            )
            if len(candidates) != 1:
                raise ValueError(
                    f"--level {level} must identify exactly one dimension other than time, x and y in "
                    f"{dict(data.sizes)}: use NAME=VALUE"
                )
            indices[candidates[0]] = _find_level_index(data[candidates[0]], value)
        check_no_extra_dimensions(data.isel(indices), roles.dims)
        return indices

    def _select_cell_indices(self, data: xr.DataArray, roles: DimensionRoles) -> dict[str, Integers]:
        _, x_dim, y_dim = roles.dims
        indices = {dim: np.arange(data.sizes[dim]) for dim in (x_dim, y_dim)}
        if self.box:
            west, east, south, north = self.box
            x, y = (data[name] for name in roles.curvilinear_names or roles.coordinate_names[1:])
            masks = _is_within_bounds(x, west, east), _is_within_bounds(y, south, north)
            if roles.curvilinear_names:
                cell_mask = masks[0] & masks[1]
                column_mask = cell_mask.any(y_dim).to_numpy()
                if column_mask[0] and column_mask[-1] and not column_mask.all():
                    raise ValueError(
                        f"--box {west:g} {east:g} {south:g} {north:g} crosses the {x_dim} boundary of the "
                        "curvilinear grid: select a box on one side of it"
                    )
                indices = {
                    x_dim: _find_enclosing_range(column_mask),
                    y_dim: _find_enclosing_range(cell_mask.any(x_dim).to_numpy()),
                }
            else:
                indices = {x_dim: np.flatnonzero(masks[0]), y_dim: np.flatnonzero(masks[1])}
            if not all(map(len, indices.values())):
                extents = [
                    f"{coordinate.name} from {float(coordinate.min()):g} to {float(coordinate.max()):g}"
                    for coordinate in (x, y)
                ]
                raise ValueError(
                    f"--box {west:g} {east:g} {south:g} {north:g} (WEST EAST SOUTH NORTH) contains no cell: "
                    f"the file has {' and '.join(extents)}"
                )
            # Start at the western bound, so that a box that wraps in longitude is coarsened evenly.
            discontinuities = np.flatnonzero(np.diff(indices[x_dim]) > 1) + 1
            indices[x_dim] = np.roll(indices[x_dim], -discontinuities[0] if len(discontinuities) else 0)
        return {dim: np.sort(selected[:: self.coarsen]) for dim, selected in indices.items()}

    def _select_time_indices(self, times: xr.DataArray) -> Integers:
        indices = xr.DataArray(np.arange(times.size), {"time": times.to_numpy()}).sortby("time")
        if self.period:
            try:
                bounds = self.period if contains_dates(times.to_numpy()) else map(float, self.period)
                indices = indices.sel(time=slice(*bounds))
            except ValueError, TypeError, KeyError:
                raise ValueError(
                    f"--period must be two times in the format of {str(times.values[0])[:10]}, got "
                    f"{' '.join(self.period)}"
                ) from None
        return np.sort(indices.to_numpy())

    def build_indexers(self, data: xr.DataArray, roles: DimensionRoles) -> dict[str, int | Integers]:
        """Return the `isel` indexers that apply this selection to `data`."""
        return {
            **self._select_level_indices(data, roles),
            **self._select_cell_indices(data, roles),
            roles.dims[0]: self._select_time_indices(data[roles.coordinate_names[0]]),
        }
