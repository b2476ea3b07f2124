"""`read` recovers a grid from one file or from a time series of files."""

import numpy as np
import pytest
import xarray as xr
from support.gridded_files import SAMPLE_ARRAY, read_grid

from smoothda.gridded import read


@pytest.mark.parametrize("seed", range(25))
def test_random_grid_round_trips_through_netcdf(seed, tmp_path):
    generator = np.random.default_rng(seed)
    time_count, x_count, y_count = generator.integers(4, 8, 3)
    values = np.round(generator.normal(280, 3, (time_count, x_count, y_count)), 2)
    values[generator.random(values.shape) < 0.1] = np.nan
    dates = xr.date_range(
        "1999-12-30",
        periods=time_count,
        freq=str(generator.choice(["h", "6h", "D", "MS", "ME", "YS"])),
        calendar=str(generator.choice(["standard", "noleap", "360_day", "julian", "all_leap"])),
        use_cftime=True,
    )
    longitudes = (generator.uniform(-180, 180) + 2.5 * np.arange(x_count) + 180) % 360 - 180
    coordinates = {
        "a": dates,
        "b": ("b", longitudes, {"units": "degrees_east"}),
        "c": ("c", generator.uniform(-60, 50) + np.arange(y_count), {"units": "degrees_north"}),
    }
    data = xr.DataArray(values, coordinates, ("a", "b", "c"), name="v")
    data = data.isel({dim: slice(None, None, generator.choice([1, -1])) for dim in "bc"})
    data = data.transpose(*generator.permutation(data.dims).tolist())
    packing = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32767}
    options = {"encoding": {"v": packing if seed % 2 else {}}}
    options["format"] = "NETCDF4" if seed % 3 else "NETCDF3_CLASSIC"
    # Write a single file, or one file per time in random order.
    arrays = [data] if seed % 4 else [data.isel(a=index) for index in generator.permutation(time_count)]
    paths = [tmp_path / f"{index}.nc" for index in range(len(arrays))]
    for array, path in zip(arrays, paths, strict=True):
        array.to_netcdf(path, **options)
    grid = read_grid(paths)
    np.testing.assert_allclose(grid.align_array(grid.template), values, atol=1e-3)
    assert grid.is_geographic


def test_files_at_different_levels_are_rejected(tmp_path):
    for level, array in ((500, SAMPLE_ARRAY[:2]), (850, SAMPLE_ARRAY[2:])):
        array.assign_coords(level=((), level, {"units": "hPa"})).to_netcdf(tmp_path / f"{level}.nc")
    with pytest.raises(ValueError, match=r"850\.nc differs from .*500\.nc in scalar coordinate level"):
        read([tmp_path / "500.nc", tmp_path / "850.nc"])
