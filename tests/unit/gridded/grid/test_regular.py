"""`Grid` derives its shape and metric from an array's coordinates."""

import numpy as np
import pytest
import xarray as xr
from support.gridded_files import SAMPLE_ARRAY, SAMPLE_VALUES, read_grid


def test_grid_uses_auxiliary_coordinates_and_converts_their_units(tmp_path):
    coordinates = {
        "when": ("t", SAMPLE_ARRAY.time.to_numpy()),
        "x": ("i", [0.0, 2, 4], {"units": "km"}),
        "y": ("j", 2000.0 * np.arange(5), {"units": "m"}),
    }
    data = xr.DataArray(SAMPLE_VALUES, coordinates, ("t", "i", "j"), name="v")
    data.drop_isel(t=2).to_netcdf(tmp_path / "data.nc")
    grid = read_grid(tmp_path / "data.nc")
    metric = grid.compute_metric(np.ones((3, 5), bool))
    assert (grid.shape, metric.cell_length, metric.unit) == ((4, 3, 5), pytest.approx(2), "km")
    np.testing.assert_allclose(metric.jacobians, [np.eye(2)], atol=1e-9)
