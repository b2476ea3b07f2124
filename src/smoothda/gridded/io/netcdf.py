"""Lazy reading of netCDF files, with netCDF4's masking of fill values, default fills and valid ranges."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr
from scipy.io import netcdf_file
from xarray.core import indexing

from smoothda.gridded.grid.dates import decode_dates, has_cf_time_units
from smoothda.gridded.grid.roles import infer_coordinate_kind, infer_kind_from_name

FILE_SIGNATURES = (b"CDF", b"\x89HDF")


class _MaskedBackendArray(xr.backends.BackendArray):
    """A lazy array that is NaN wherever netCDF4 masks it. xarray masks only declared fill values."""

    def __init__(self, variable: Any, dtype: np.dtype) -> None:
        self._variable = variable
        self.shape = variable.shape
        self.dtype = np.result_type(dtype, np.float32)

    def _read_values(self, key: tuple) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            return np.ma.filled(np.ma.asarray(self._variable[key], self.dtype), np.nan)

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER_1VECTOR, self._read_values
        )


def _check_not_truncated(path: Path, file: Any) -> None:
    """Raise OSError for a truncated classic file. netCDF4 reads missing bytes as zeros, but SciPy fails."""
    if (
        sum(variable.size * variable.dtype.itemsize for variable in file.variables.values())
        > path.stat().st_size
    ):
        raise OSError(f"its size of {path.stat().st_size:,} bytes is less than that of its variables")
    if file.data_model != "NETCDF3_64BIT_DATA":
        try:
            with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
                netcdf_file(stream, mmap=True).close()
        except ValueError, TypeError:
            raise OSError(
                f"its size of {path.stat().st_size:,} bytes is less than its header declares"
            ) from None


def _assign_string_time_coordinate(dataset: xr.Dataset) -> xr.Dataset:
    """Return `dataset` with a variable of date strings as the time coordinate of a dimension without one."""
    time_dims = {
        coordinate.dims
        for coordinate in dataset.coords.values()
        if infer_coordinate_kind(coordinate) == "time"
    }
    for name, array in dataset.data_vars.items():
        if (
            array.ndim == 1
            and array.dtype.kind in "SUO"
            and array.dims not in time_dims
            and infer_kind_from_name(name) == "time"
        ):
            return dataset.assign_coords({name: decode_dates(array)})
    return dataset


def _normalise_coordinates(dataset: xr.Dataset) -> xr.Dataset:
    """Return `dataset` with undeclared coordinates set and times decoded.

    A longitude or latitude that is repeated at each time is reduced to two dimensions.
    """
    kinds = {
        name: infer_coordinate_kind(array)
        for name, array in dataset.data_vars.items()
        if array.dtype.kind in "iuf"
    }
    max_ndim = {"time": 1, "x": 1, "y": 1, "longitude": 2, "latitude": 2}
    dataset = dataset.set_coords(
        [name for name, kind in kinds.items() if kind and dataset[name].ndim <= max_ndim[kind]]
    )
    dataset = _assign_string_time_coordinate(dataset)
    for name, coordinate in dataset.coords.items():
        if coordinate.ndim == 3 and infer_coordinate_kind(coordinate) in ("longitude", "latitude"):
            if not coordinate.variable[0].equals(coordinate.variable[-1]):
                raise ValueError(f"coordinate {name} changes with time: resample the data to a fixed grid")
            dataset = dataset.assign_coords({name: coordinate.variable[0]})
        elif coordinate.ndim <= 1 and has_cf_time_units(coordinate):
            # If the fit uses this coordinate, `decode_time_coordinate` raises the error later.
            with suppress(ValueError):
                dataset = dataset.assign_coords({name: decode_dates(coordinate)})
    return dataset


@contextmanager
def open_dataset(path: Path) -> Iterator[xr.Dataset]:
    """Yield the netCDF file at `path` as a lazy dataset. Raise ValueError if it is truncated or corrupt."""
    try:
        with netCDF4.Dataset(path) as file:
            if file.data_model.startswith("NETCDF3"):
                _check_not_truncated(path, file)
            with warnings.catch_warnings(action="ignore"):
                store = xr.backends.NetCDF4DataStore(file)
                dataset = xr.open_dataset(
                    store, decode_times=False, decode_timedelta=False, decode_coords="all"
                )
            for name, array in dataset.data_vars.items():
                if array.ndim >= 2 and array.dtype.kind in "iuf":
                    file[str(name)].set_auto_maskandscale(True)
                    values = indexing.LazilyIndexedArray(_MaskedBackendArray(file[str(name)], array.dtype))
                    dataset[name] = xr.Variable(array.dims, values, array.attrs, array.encoding)
            yield _normalise_coordinates(dataset)
    except (OSError, RuntimeError, UnicodeError, AttributeError, IndexError) as error:
        raise ValueError(f"the file is truncated or corrupt: download or copy it again ({error})") from None
