"""Conversion between a labelled input array and NumPy arrays on a regular grid with gaps."""

import math
from collections.abc import Sequence

import numpy as np
import xarray as xr

from smoothda._utils.arrays import Floats, Integers, Mask
from smoothda.gridded.grid.axes import build_spatial_axis, build_time_axis
from smoothda.gridded.grid.geometry import GridMetric, compute_planar_metric, compute_spherical_metric
from smoothda.gridded.grid.roles import decode_time_coordinate, infer_coordinate_kind, infer_dimension_roles
from smoothda.gridded.grid.units import compute_conversion_factor

MAX_CELL_COUNT = 20_000_000  # summed over all times, including forecast times
_ROTATED_LONGITUDE_NAMES = ("grid_longitude", "rlon")


def check_grid_size(time_count: int, cell_count: int) -> None:
    """Raise ValueError if `time_count` × `cell_count` exceeds MAX_CELL_COUNT."""
    if time_count * cell_count > MAX_CELL_COUNT:
        # The suggested factor allows for 3 forecast times and a 10% margin.
        coarsening_factor = math.ceil(math.sqrt(1.1 * (time_count + 3) * cell_count / MAX_CELL_COUNT))
        raise ValueError(
            f"the grid has {time_count:,} times × {cell_count:,} cells, over the limit of "
            f"{MAX_CELL_COUNT:,} values: reduce it with --coarsen {coarsening_factor}, --box or --period"
        )


def check_no_extra_dimensions(data: xr.DataArray, dims: Sequence[str]) -> None:
    """Raise ValueError if `data` has a dimension of size greater than 1 that is not in `dims`."""
    extra_dims = [dim for dim in data.dims if dim not in dims and data.sizes[dim] > 1]
    if extra_dims:
        ranges = [f"{dim} from {data[dim].values[0]} to {data[dim].values[-1]}" for dim in extra_dims]
        options = [f"--level {dim}={data[dim].values[0]}" for dim in extra_dims]
        raise ValueError(
            f"{data.name or 'the array'} has extra dimensions ({' and '.join(ranges)}): select one value of "
            f"each, for example with {' '.join(options)}"
        )


def _is_in_degrees(coordinate: xr.DataArray, max_magnitude: float) -> bool:
    unit = str(coordinate.attrs.get("units", "degrees"))
    return unit.lower().startswith("deg") and not (np.abs(coordinate) > max_magnitude).any()


class Grid:
    """The regular grid of an input array. Arrays on it are (time, x, y), ascending, and NaN where missing.

    Parameters
    ----------
    data : xarray.DataArray
        The input array. Any dimension other than time, x and y must have size 1.
    dims : sequence of str, optional
        The names of the time, x and y dimensions. By default they are inferred.
    """

    def __init__(self, data: xr.DataArray, dims: Sequence[str] | None = None) -> None:
        if not isinstance(data, xr.DataArray):
            raise TypeError(f"data must be an xarray.DataArray, got {type(data).__name__}")
        self.roles = infer_dimension_roles(data, dims)
        self.dims = self.roles.dims
        check_no_extra_dimensions(data, self.dims)
        time_count, x_count, y_count = (data.sizes[dim] for dim in self.dims)
        check_grid_size(time_count, x_count * y_count)
        self.template = decode_time_coordinate(
            data.squeeze([dim for dim in data.dims if dim not in self.dims]), self.roles
        )

        time, x, y = (self.template[name] for name in self.roles.coordinate_names)
        self._is_rotated = bool({x.name, x.attrs.get("standard_name")} & set(_ROTATED_LONGITUDE_NAMES))
        self.is_geographic = (
            infer_coordinate_kind(x) == "longitude" and infer_coordinate_kind(y) == "latitude"
        )
        self.is_geographic &= _is_in_degrees(x, 720) and _is_in_degrees(y, 90.001)
        is_angular = self.is_geographic or (self._is_rotated and _is_in_degrees(y, 90.001))
        # Projected coordinates in a length unit define the metric. Others only index a curvilinear grid.
        self._is_curvilinear = bool(self.roles.curvilinear_names) and not compute_conversion_factor(
            str(x.attrs.get("units", "")), "km"
        )
        self._is_angular = is_angular and not self._is_curvilinear
        if infer_coordinate_kind(x) == "latitude" and infer_coordinate_kind(y) == "longitude":
            raise ValueError(
                f"the x dimension must be the longitude, got {x.name}: "
                f"use --dims {time.name} {y.name} {x.name}"
            )
        is_longitude = is_angular or (infer_coordinate_kind(x) == "longitude" and _is_in_degrees(x, 720))
        self.axes = (
            build_time_axis(time),
            build_spatial_axis(x, is_longitude),
            build_spatial_axis(y, is_longitude=False),
        )
        self.shape = self.axes[0].size, self.axes[1].size, self.axes[2].size
        check_grid_size(self.shape[0], self.shape[1] * self.shape[2])

    def align_array(self, array: xr.DataArray) -> Floats:
        """Return the values of `array` on the grid, with size 1 along each dimension that it lacks."""
        name = array.name or "the data"
        array = array.squeeze([dim for dim in array.dims if dim not in self.dims and array.sizes[dim] == 1])
        if not set(array.dims) <= set(self.dims) or array.dtype.kind not in "iufb":
            raise ValueError(
                f"{name} must be numeric with dimensions among {self.dims}, got dtype {array.dtype} and "
                f"dimensions {array.dims}"
            )
        indexes = {dim: index for dim, index in self.template.indexes.items() if dim in array.indexes}
        array = decode_time_coordinate(array, self.roles).reindex(indexes)
        if any(size != self.template.sizes[dim] for dim, size in array.sizes.items()):
            raise ValueError(
                f"{name} must match the data's sizes {dict(self.template.sizes)}, got {dict(array.sizes)}"
            )
        values = array.variable.set_dims(self.dims).to_numpy()
        axis_indices = [
            axis.indices if dim in array.dims else [0] for dim, axis in zip(self.dims, self.axes, strict=True)
        ]
        grid_values = np.full([max(indices) + 1 for indices in axis_indices], np.nan)
        grid_values[np.ix_(*axis_indices)] = values
        if np.isnan(grid_values).all():
            raise ValueError(f"all values of {name} are missing")
        return grid_values

    def compute_metric(self, has_data: Mask) -> GridMetric:
        """Return the grid's metric, fitted to the cells where `has_data` (x, y) is true."""
        _, x_axis, y_axis = self.axes
        x = x_axis.get_coordinates(np.arange(x_axis.size)).astype(float)
        y = y_axis.get_coordinates(np.arange(y_axis.size)).astype(float)
        if self.roles.curvilinear_names and self._is_curvilinear:
            longitudes, latitudes = (
                self.align_array(self.template[name])[0] for name in self.roles.curvilinear_names
            )
            return compute_spherical_metric(longitudes, latitudes, has_data, ("east", "north"))
        if self._is_angular:
            longitudes, latitudes = np.meshgrid(x, y, indexing="ij")
            return compute_spherical_metric(
                longitudes, latitudes, has_data, ("x", "y") if self._is_rotated else ("east", "north")
            )
        y_scale = 1.0
        if x_axis.unit and y_axis.unit and x_axis.unit != y_axis.unit:
            metres = compute_conversion_factor(x_axis.unit, "m"), compute_conversion_factor(y_axis.unit, "m")
            if not (metres[0] and metres[1]):
                raise ValueError(
                    f"the units of x and y must be equal or both be lengths, got {x_axis.unit!r} and "
                    f"{y_axis.unit!r}"
                )
            y_scale = metres[1] / metres[0]
        return compute_planar_metric(
            x,
            y_scale * y,
            x_axis.unit or y_axis.unit or f"unit of {self.roles.coordinate_names[1]}",
            has_data,
        )

    def _build_coordinates(self, indices: dict[str, Integers]) -> dict[str, xr.Variable]:
        """Return the input's coordinates at `indices`.

        At an index that the input lacks, time, x and y are computed from the step and the others are missing.
        """
        axes = dict(zip(self.dims, self.axes, strict=True))
        coordinates = {}
        for name, coordinate in self.template.coords.items():
            variable = coordinate.variable.to_base_variable()
            for dim in map(str, coordinate.dims):
                axis = axes[dim]
                if np.array_equal(indices[dim], axis.indices):
                    continue
                if name in self.roles.coordinate_names or name == dim:
                    values = (
                        axis.get_coordinates(indices[dim])
                        if name in self.roles.coordinate_names
                        else indices[dim]
                    )
                    variable = xr.Variable(dim, values, variable.attrs, variable.encoding)
                else:
                    indexed_array = xr.DataArray(variable, {dim: axis.indices})
                    variable = indexed_array.reindex({dim: indices[dim]}).variable
            coordinates[str(name)] = variable
        for dim, coordinate_name in zip(self.dims, self.roles.coordinate_names, strict=True):
            coordinates.setdefault(coordinate_name, xr.Variable(dim, indices[dim]))
        return coordinates

    def build_dataset(self, arrays: dict[str, np.ndarray], first_time_index: int = 0) -> xr.Dataset:
        """Return `arrays` as a dataset with the input's dimension order, axis directions and coordinates.

        Each array is (time, x, y) or (x, y). Their first slice is at `first_time_index` on the grid.
        """
        indices = {
            dim: axis.get_indices_in_file_order() for dim, axis in zip(self.dims, self.axes, strict=True)
        }
        if first_time_index:
            indices[self.dims[0]] = first_time_index + np.arange(len(next(iter(arrays.values()))))
        indexers = indices | {self.dims[0]: indices[self.dims[0]] - first_time_index}
        permutations = {
            dim: order for dim, order in indexers.items() if (order != np.arange(len(order))).any()
        }
        variables = {name: (self.dims[-values.ndim :], values) for name, values in arrays.items()}
        dataset = xr.Dataset(variables).isel(permutations).transpose(*self.template.dims)
        return dataset.assign_coords(self._build_coordinates(indices))
