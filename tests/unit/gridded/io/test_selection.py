"""The options `levels`, `box`, `period` and `coarsen` of `read` select a subset of a file."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support.gridded_files import read_grid

from smoothda.gridded import read


def test_level_box_period_and_stride_select_expected_subset(tmp_path):
    coordinates = {"time": pd.date_range("2020-01-30", periods=6), "depth": [0.5, 10]}
    coordinates |= {"lat": np.arange(50.0, 40, -1), "lon": np.arange(0.0, 360, 10)}
    data = xr.DataArray(np.random.default_rng(0).normal(size=(6, 2, 10, 36)), coordinates, name="v")
    data.to_netcdf(path := tmp_path / "data.nc")
    with pytest.raises(ValueError, match=r"--level depth=0\.5"):
        read(path)
    subset = read(
        path, levels=["10"], box=[-20, 20, 43, 47], period=["2020-02", "2020-02-03"], coarsen=2
    ).data
    xr.testing.assert_equal(subset, data.sel(depth=10, lon=[0, 20, 340], lat=[47, 45, 43])[2:5])


def test_coarsening_scales_step_of_dimensions_without_coordinates(tmp_path):
    xr.DataArray(np.ones((4, 6, 6)), dims=("time", "x", "y"), name="v").to_netcdf(tmp_path / "data.nc")
    assert [axis.step for axis in read_grid(tmp_path / "data.nc", coarsen=2).axes] == [1, 2, 2]
