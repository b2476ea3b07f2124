"""Identification of the time, x and y dimensions and coordinates of an array.

A coordinate's kind is time, longitude, latitude, x or y. A dimension's role is time, x or y.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cf_xarray  # noqa: F401  (registers the accessor `cf`)
import xarray as xr

from smoothda.gridded.grid.dates import contains_dates, decode_dates, has_cf_time_units

ROLES = ("time", "x", "y")
#: For files and tables that do not follow the CF conventions.
_NAMES_BY_KIND = {
    "time": ("time", "t", "date", "datetime", "date_time", "timestamp", "valid_time", "times"),
    "longitude": ("lon", "long", "lng", "longitude", "lons", "nav_lon", "xlong"),
    "latitude": ("lat", "latitude", "lats", "nav_lat", "xlat"),
    "x": ("x", "easting", "grid_longitude", "rlon", "projection_x_coordinate"),
    "y": ("y", "northing", "grid_latitude", "rlat", "projection_y_coordinate"),
}
_ROLE_BY_KIND = {"time": "time", "longitude": "x", "latitude": "y", "x": "x", "y": "y"}
_CF_KEY_BY_KIND = {"time": "time", "longitude": "longitude", "latitude": "latitude", "x": "X", "y": "Y"}


def infer_kind_from_name(name: object) -> str | None:
    """Return the coordinate kind for a conventional `name` such as "lon", or None."""
    return next((kind for kind, names in _NAMES_BY_KIND.items() if str(name).strip().lower() in names), None)


def _infer_role_from_name(name: object) -> str | None:
    return _ROLE_BY_KIND.get(infer_kind_from_name(name) or "")


def infer_coordinate_kind(coordinate: xr.DataArray) -> str | None:
    """Return the kind of `coordinate` from its CF attributes, its name or its values, or None if unknown."""
    attributes = {key: value for key, value in coordinate.attrs.items() if isinstance(value, str)}
    attributes["units"] = (
        attributes.get("units", "").replace(" ", "_").replace("East", "east").replace("North", "north")
    )
    accessor = xr.Dataset(coords={"it": ((), 0, attributes)}).cf
    cf_kinds = [
        kind for kind, key in _CF_KEY_BY_KIND.items() if key in accessor.coordinates or key in accessor.axes
    ]
    name_kind = infer_kind_from_name(coordinate.name)
    if cf_kinds and _ROLE_BY_KIND[cf_kinds[0]] != _infer_role_from_name(coordinate.name):
        return cf_kinds[0]
    if cf_kinds or name_kind:
        # Prefer the more specific kind: a longitude is also an x coordinate.
        return min(filter(None, [*cf_kinds, name_kind]), key=list(_NAMES_BY_KIND).index)
    has_dates = coordinate.dtype.kind in "MO" and coordinate.size and contains_dates(coordinate.to_numpy())
    return "time" if has_dates or has_cf_time_units(coordinate) else None


class DimensionRoles(NamedTuple):
    """The names of an array's time, x and y dimensions, and of their coordinates."""

    dims: tuple[str, ...]  # time, x and y
    coordinate_names: tuple[
        str, ...
    ]  # the coordinate along each dimension, or the dimension's name if it has none
    #: The names of the longitude and the latitude, if they are two-dimensional.
    curvilinear_names: tuple[str, str] | None


def _select_coordinate_name(data: xr.DataArray, dim: str, role: str, kinds: dict[str, str | None]) -> str:
    """Return the name of the best coordinate along `dim`: prefer dates, then units, then `dim` itself."""

    def rank_coordinate(name: str) -> tuple[bool, ...]:
        coordinate = data[name]
        has_dates = role == "time" and (
            contains_dates(coordinate.to_numpy()) or has_cf_time_units(coordinate)
        )
        has_units = "units" in coordinate.attrs or kinds.get(name) in ("longitude", "latitude")
        is_reference = "reference" in str(coordinate.attrs.get("standard_name", name))
        is_index = name == dim and (name not in data.coords or coordinate.dtype.kind in "iu")
        return has_dates, not is_reference, has_units, not is_index, name == dim

    candidates = [
        name
        for name, kind in kinds.items()
        if data[name].dims == (dim,) and _ROLE_BY_KIND.get(kind or "") == role
    ]
    return max([dim, *candidates], key=rank_coordinate)


def _resolve_dimension_names(data: xr.DataArray, dims: Sequence[str]) -> list[str]:
    """Return the dimension for each case-insensitive dimension or coordinate name, or "" if it is unknown."""
    dim_by_name = {
        str(name): str(coordinate.dims[0]) for name, coordinate in data.coords.items() if coordinate.ndim == 1
    }
    dim_by_name |= {str(dim): str(dim) for dim in data.dims}
    dim_by_name = {name.lower(): dim for name, dim in dim_by_name.items()} | dim_by_name
    return [dim_by_name.get(name, dim_by_name.get(name.lower(), "")) for name in dims]


def infer_dimension_roles(data: xr.DataArray, dims: Sequence[str] | None) -> DimensionRoles:
    """Return the time, x and y dimensions and coordinates of `data`. `dims` overrides the inference."""
    if 0 in data.shape:
        raise ValueError(f"variable {data.name} must not be empty, got sizes {dict(data.sizes)}")
    kinds = {str(name): infer_coordinate_kind(coordinate) for name, coordinate in data.coords.items()}
    names_2d = {kind: name for name, kind in kinds.items() if data[name].ndim == 2}
    curvilinear_names = (
        (names_2d["longitude"], names_2d["latitude"]) if {"longitude", "latitude"} <= set(names_2d) else None
    )

    # One-dimensional coordinates override two-dimensional ones, and a longer dimension overrides a shorter.
    dim_by_role = (
        dict(zip(("y", "x"), map(str, data[curvilinear_names[0]].dims), strict=True))
        if curvilinear_names
        else {}
    )
    dims_by_size = sorted(map(str, data.dims), key=data.sizes.__getitem__)
    candidate_roles = {
        dim: {_infer_role_from_name(dim)} if dim not in kinds else set() for dim in dims_by_size
    }
    for name, kind in kinds.items():
        if data[name].ndim == 1 and (name in candidate_roles or kinds.get(str(data[name].dims[0])) is None):
            candidate_roles[str(data[name].dims[0])].add(_ROLE_BY_KIND.get(kind or ""))
    dim_by_role |= {role: dim for dim in dims_by_size for role in candidate_roles[dim] if role}

    selected_dims = (
        _resolve_dimension_names(data, dims) if dims else [dim_by_role.get(role, "") for role in ROLES]
    )
    if len(set(selected_dims) - {""}) != len(ROLES):
        raise ValueError(
            f"{data.name or 'the array'} must have one time, one x and one y dimension, got "
            f"{dict(data.sizes)}: specify them with --dims TIME X Y, or pass one file per time"
        )
    if curvilinear_names and set(data[curvilinear_names[0]].dims) != set(selected_dims[1:]):
        curvilinear_names = None
    coordinate_names = [
        _select_coordinate_name(data, dim, role, kinds)
        for dim, role in zip(selected_dims, ROLES, strict=True)
    ]
    return DimensionRoles(tuple(selected_dims), tuple(coordinate_names), curvilinear_names)


def decode_time_coordinate[Labelled: (xr.DataArray, xr.Dataset)](
    data: Labelled, roles: DimensionRoles
) -> Labelled:
    """Return `data` with its time coordinate, if it has one, decoded to dates."""
    time_name = roles.coordinate_names[0]
    return (
        data.assign_coords({time_name: decode_dates(data[time_name])}) if time_name in data.coords else data
    )
