"""Reading of the variable to fit and its covariates, from one file or from a time series of files."""

from collections.abc import Hashable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from smoothda.gridded.grid.regular import check_grid_size
from smoothda.gridded.grid.roles import (
    DimensionRoles,
    decode_time_coordinate,
    infer_coordinate_kind,
    infer_dimension_roles,
)
from smoothda.gridded.grid.units import compute_conversion_factor
from smoothda.gridded.io import netcdf, tables
from smoothda.gridded.io.selection import Selection, get_single_variable, resolve_variable_name


class InputData(NamedTuple):
    """The result of `read`.

    Attributes
    ----------
    data : xarray.DataArray
        The variable to fit.
    covariates : dict of xarray.DataArray
        The covariates, keyed by their requested names.
    attributes : dict
        The global attributes of the first file.
    """

    data: xr.DataArray
    covariates: dict[str, xr.DataArray]
    attributes: dict[str, Any]


def _is_time_or_duration(coordinate: xr.DataArray) -> bool:
    return infer_coordinate_kind(coordinate) == "time" or bool(
        compute_conversion_factor(str(coordinate.attrs.get("units", "")), "second")
    )


def _ensure_time_dimension(dataset: xr.Dataset, variable_names: list[str]) -> xr.Dataset:
    """Return `dataset` with its single time as a dimension of `variable_names`, if they have none.

    A file in a series may store its time as a scalar, or along a dimension that its variables lack.
    """
    time_names = [
        name
        for name, coordinate in dataset.coords.items()
        if coordinate.size == 1 and infer_coordinate_kind(coordinate) == "time"
    ]
    time_names.sort(key=lambda name: "reference" in str(dataset[name].attrs.get("standard_name", name)))
    if not time_names or any(
        infer_coordinate_kind(dataset[dim]) == "time" for dim in dataset[variable_names[0]].dims
    ):
        return dataset
    if any(
        coordinate.ndim == 1 and _is_time_or_duration(coordinate)
        for coordinate in dataset[variable_names[0]].coords.values()
    ):
        return dataset
    dataset = dataset.squeeze(dataset[time_names[0]].dims)
    return dataset.assign({name: dataset[name].expand_dims(time_names[0]) for name in variable_names})


def _format_level_hint(data: xr.DataArray, dims: Sequence[str] | None, selection: Selection) -> str:
    """Return example --level options for `data`, so that one error message lists every required option."""
    if data.ndim <= 3 or selection.levels:
        return ""
    grid_dims = infer_dimension_roles(data, dims).dims
    extra_dims = [dim for dim in data.dims if dim not in grid_dims and data.sizes[dim] > 1]
    return "".join(f" --level {dim}={data[dim].values[0]}" for dim in extra_dims)


def _select_variable_names(
    dataset: xr.Dataset,
    variable: str | None,
    covariates: Sequence[str],
    dims: Sequence[str] | None,
    selection: Selection,
) -> list[str]:
    """Return the names in `dataset` of the variable to fit, followed by those of the covariates."""
    available_names = [str(name) for name in dataset.variables]
    covariates = [resolve_variable_name(name, available_names) for name in covariates]
    if variable:
        return [resolve_variable_name(variable, available_names), *covariates]
    ancillary_names = " ".join(
        str(array.attrs.get("ancillary_variables", "")) for array in dataset.data_vars.values()
    ).split()
    numeric_names = [
        str(name)
        for name, array in dataset.data_vars.items()
        if array.dtype.kind in "iuf" and name not in [*covariates, *ancillary_names]
    ]
    candidates = [name for name in numeric_names if dataset[name].ndim >= 3] or [
        name for name in numeric_names if dataset[name].ndim == 2
    ]
    candidates = ["value"] if "value" in candidates else candidates
    hint = _format_level_hint(dataset[candidates[0]], dims, selection) if len(candidates) > 1 else ""
    return [get_single_variable(candidates, hint), *covariates]


def _read_file(
    path: Path,
    variable: str | None,
    covariates: Sequence[str],
    dims: Sequence[str] | None,
    selection: Selection,
    previous_time_count: int,
) -> tuple[xr.Dataset, list[str], DimensionRoles]:
    """Return the selected data in `path`, the names of its variables, and its dimension roles.

    The `previous_time_count` times from other files count towards the size limit.
    """
    with path.open("rb") as file:
        is_netcdf = file.read(4).startswith(netcdf.FILE_SIGNATURES)
    with ExitStack() as stack:
        if is_netcdf:
            dataset = stack.enter_context(netcdf.open_dataset(path))
        else:
            dataset = tables.read_table(path, variable, covariates, dims, selection.levels)
            selection = replace(selection, levels=())
        names = _select_variable_names(dataset, variable, covariates, dims, selection)
        dataset = _ensure_time_dimension(
            dataset, [name for name in names if name in dataset.data_vars] or names
        )
        roles = infer_dimension_roles(dataset[names[0]], dims)
        dataset = decode_time_coordinate(dataset[names], roles)
        # Assign indices before the selection, so that cells without coordinates keep their file indices.
        unlabelled_dims = [name for name in roles.coordinate_names[1:] if name not in dataset.coords]
        dataset = dataset.assign_coords({dim: np.arange(dataset.sizes[dim]) for dim in unlabelled_dims})
        dataset = dataset.isel(selection.build_indexers(dataset[names[0]], roles))
        time_count, x_count, y_count = (dataset.sizes[dim] for dim in roles.dims)
        check_grid_size(previous_time_count + time_count, x_count * y_count)
        return dataset.load(), names, roles


def _is_scalar_level(coordinate: xr.DataArray) -> bool:
    """Return whether `coordinate` is a level. Other scalars, such as lead time, may vary between files."""
    has_level_name = any(word in str(coordinate.name).lower() for word in ("lev", "depth", "height"))
    return (
        coordinate.ndim == 0
        and (has_level_name or "units" in coordinate.attrs)
        and not _is_time_or_duration(coordinate)
    )


def _describe_mismatch(reference: xr.Dataset, dataset: xr.Dataset, roles: DimensionRoles) -> str:
    """Return the difference that prevents concatenating `dataset` with `reference`, or "" if none does."""

    def has_different_values(name: Hashable) -> bool:
        return name not in dataset.variables or not reference[name].variable.equals(dataset[name].variable)

    def has_different_units(name: Hashable) -> bool:
        return name not in dataset.variables or (
            reference[name].attrs.get("units") != dataset[name].attrs.get("units")
        )

    time_name = roles.coordinate_names[0]
    if any(map(has_different_units, reference.data_vars)):
        return "variables or their units"
    if has_different_units(time_name) or (
        type(dataset[time_name].values[0]) is not type(reference[time_name].values[0])
    ):
        return f"the calendar or units of {time_name}"
    for name, coordinate in reference.coords.items():
        if _is_scalar_level(coordinate) and has_different_values(name):
            return f"scalar coordinate {name}"
        if set(coordinate.dims) & set(roles.dims[1:]) and has_different_values(name):
            return f"grid coordinate {name}"
    return ""


def _concatenate_in_time(datasets: dict[Path, xr.Dataset], roles: DimensionRoles) -> xr.Dataset:
    (first_path, first_dataset), *remaining_items = datasets.items()
    if not remaining_items:
        return first_dataset
    time_dim = roles.dims[0]
    if roles.coordinate_names[0] not in first_dataset.coords:
        raise ValueError(f"{first_path} has no time coordinate, so the files cannot be sorted")
    for path, dataset in remaining_items:
        if mismatch := _describe_mismatch(first_dataset, dataset, roles):
            raise ValueError(f"{path} differs from {first_path} in {mismatch}")
    concatenated = xr.concat(
        datasets.values(), time_dim, data_vars="minimal", coords="minimal", compat="override", join="override"
    )
    return concatenated.sortby(roles.coordinate_names[0])


def read(
    files: str | Path | Sequence[str | Path],
    variable: str | None = None,
    covariates: Sequence[str] = (),
    dims: Sequence[str] | None = None,
    *,
    levels: Sequence[str] = (),
    box: Sequence[float] | None = None,
    period: Sequence[str] | None = None,
    coarsen: int = 1,
) -> InputData:
    """Read data for `fit` as `smoothda fit` does: apply valid ranges and default fills, and decode dates.

    Parameters
    ----------
    files : path, or sequence of paths
        netCDF files or text tables. Multiple files are concatenated in time.
    variable : str, optional
        The name of the variable to fit. Required if a file has several candidates.
    covariates : sequence of str
        The names of the variables to use as regressors for the mean.
    dims : sequence of str, optional
        The time, x and y dimensions. By default they are inferred from attributes and names.
    levels : sequence of str
        "VALUE" or "DIMENSION=VALUE" for each dimension other than time, x and y.
    box : sequence of float, optional
        The west, east, south and north bounds of the region to select.
    period : sequence of str, optional
        The first and last time to select, such as "2020-01" and "2020-06-15".
    coarsen : int
        The subsampling stride along x and y.

    Returns
    -------
    InputData
        The variable as `data`, the `covariates` by name, and the first file's global `attributes`.
    """
    selection = Selection(levels, box, period, coarsen)
    paths = [Path(files)] if isinstance(files, str | Path) else list(dict.fromkeys(map(Path, files)))
    datasets = {}
    time_count = 0
    for path in paths:
        try:
            file_dataset, names, roles = _read_file(path, variable, covariates, dims, selection, time_count)
        except ValueError as error:
            raise ValueError(f"{path}: {str(error).strip()}") from None
        if file_dataset.sizes[roles.dims[0]]:
            datasets[path] = file_dataset
            time_count += file_dataset.sizes[roles.dims[0]]
    if not datasets:
        raise ValueError(
            f"--period must contain at least one of the data's times, got {period}"
            if paths
            else f"files must contain at least one path, got {files!r}"
        )
    dataset = _concatenate_in_time(datasets, roles)
    covariate_arrays = {
        requested_name: dataset[name] for requested_name, name in zip(covariates, names[1:], strict=True)
    }
    return InputData(dataset[names[0]], covariate_arrays, dict(dataset.attrs))
