"""netCDF files in common layouts yield the same grid, or an error that names the cause."""

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support.gridded_files import SAMPLE_ARRAY, SAMPLE_VALUES, compute_screened_values, read_grid

from smoothda.gridded import read


def make_calendar_array(calendar, frequency):
    return SAMPLE_ARRAY.assign_coords(
        time=xr.date_range("2001-01-01", periods=4, freq=frequency, calendar=calendar, use_cftime=True)
    )


ARRAY_BY_LAYOUT = {
    "reordered": SAMPLE_ARRAY.transpose("y", "x", "time").isel(y=slice(None, None, -1)),
    "single level": SAMPLE_ARRAY.expand_dims(level=[850]),
    "360_day years": make_calendar_array("360_day", "YS"),
    "noleap months": make_calendar_array("noleap", "MS"),
    "leap years": make_calendar_array("standard", "YE"),
    "months since": SAMPLE_ARRAY.assign_coords(
        time=("time", np.arange(4), {"units": "months since 2000-01-01"})
    ),
    "date line": SAMPLE_ARRAY.rename(x="lon").assign_coords(lon=[170, -180, -170]),
    "undeclared fill": SAMPLE_ARRAY.fillna(9.969209968386869e36),
    "axis attributes": SAMPLE_ARRAY.assign_coords(x=SAMPLE_ARRAY.x.assign_attrs(axis="X")).rename(x="i"),
}


@pytest.mark.parametrize("layout_name", ARRAY_BY_LAYOUT)
def test_netcdf_layouts_yield_same_values(layout_name, tmp_path):
    ARRAY_BY_LAYOUT[layout_name].to_netcdf(tmp_path / "data.nc")
    np.testing.assert_array_equal(compute_screened_values(read_grid(tmp_path / "data.nc")), SAMPLE_VALUES)


def test_packed_values_are_unpacked_and_missing_month_is_inserted(tmp_path):
    encoding = {"value": {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -1}}
    make_calendar_array("standard", "MS").isel(time=[0, 1, 3]).to_netcdf(
        tmp_path / "data.nc", encoding=encoding
    )
    grid = read_grid(tmp_path / "data.nc")
    np.testing.assert_allclose(
        compute_screened_values(grid), np.where(np.arange(4)[:, None, None] == 2, np.nan, SAMPLE_VALUES)
    )
    assert [pd.Timestamp(date).month for date in grid.axes[0].get_coordinates(np.arange(6))] == [
        1,
        2,
        3,
        4,
        5,
        6,
    ]


def write_packed_file(path, file_format="NETCDF4", **attributes):
    """Write the sample as int16. Its missing value is netCDF's default fill, which no attribute declares."""
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        file.history = "A header longer than the data. " * 200
        for dim, size in SAMPLE_ARRAY.sizes.items():
            file.createDimension(dim, size)
            file.createVariable(dim, "f8", (dim,))[:] = np.arange(size)
        variable = file.createVariable("value", "i2", SAMPLE_ARRAY.dims)
        variable.setncatts({"scale_factor": 0.01, **attributes})
        variable[:] = np.ma.masked_array(np.nan_to_num(SAMPLE_VALUES), np.isnan(SAMPLE_VALUES))


@pytest.mark.parametrize("file_format", ["NETCDF4", "NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET"])
def test_default_fills_and_values_outside_valid_range_are_masked(file_format, tmp_path):
    write_packed_file(tmp_path / "data.nc", file_format, valid_max=np.int16(1100))
    np.testing.assert_allclose(
        read(tmp_path / "data.nc").data, np.where(SAMPLE_VALUES > 11, np.nan, SAMPLE_VALUES), 1e-6
    )


@pytest.mark.parametrize("file_format", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_truncated_file_is_rejected_at_any_length(file_format, tmp_path):
    write_packed_file(tmp_path / "data.nc", file_format)
    content = (tmp_path / "data.nc").read_bytes()
    for length in [len(content) - 4, *np.random.default_rng(0).integers(4, len(content) - 4, 15)]:
        (tmp_path / f"{length}.nc").write_bytes(content[:length])
        with pytest.raises(ValueError, match="truncated or corrupt"):
            read(tmp_path / f"{length}.nc")


def test_wrf_string_times_are_decoded_and_moving_nest_is_rejected(tmp_path):
    times = SAMPLE_ARRAY.time.to_index()[0] + pd.to_timedelta([0, 1, 2, 5], "h")
    dims = "Time", "south_north", "west_east"
    latitudes, longitudes = np.meshgrid(40 + 0.1 * np.arange(3), 0.1 * np.arange(5), indexing="ij")
    for name, speed in (("static", 0), ("moving", 0.1)):
        displacement = speed * np.arange(4)[:, None, None]
        variables = {
            "T2": (dims, SAMPLE_VALUES),
            "Times": ("Time", times.strftime("%Y-%m-%d_%H:%M:%S").to_numpy("S19")),
        }
        xr.Dataset(
            variables, {"XLAT": (dims, latitudes + displacement), "XLONG": (dims, longitudes + displacement)}
        ).to_netcdf(tmp_path / name)
    assert read_grid(tmp_path / "static").axes[0].indices.tolist() == [0, 1, 2, 5]
    with pytest.raises(ValueError, match="XLAT changes with time"):
        read(tmp_path / "moving")
