"""`smoothda fit`: its output directory, output files and exit statuses."""

from pathlib import Path

import filelock
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support.windows import simulate_window

from smoothda import results
from smoothda.cli import main
from smoothda.gridded import command
from smoothda.gridded.inference import mode_search


@pytest.fixture
def data(tmp_path, monkeypatch):
    """Write data.nc with month-end times, descending latitudes and never-observed cells."""
    monkeypatch.chdir(tmp_path)
    simulated, _ = simulate_window(shape=(10, 9, 8))
    simulated[:, :2, :2] = np.nan
    coordinates = {
        "time": xr.date_range("2000-01-31", periods=10, freq="ME", calendar="noleap"),
        "lon": ("lon", 0.1 * np.arange(9), {"units": "degrees_east"}),
        "lat": ("lat", -0.1 * np.arange(8), {"units": "degrees_north"}),
    }
    attributes = {"units": "K", "standard_name": "air_temperature", "grid_mapping": "crs"}
    data = xr.DataArray(simulated.data, coordinates, attrs=attributes).transpose("time", "lat", "lon")
    crs = (), np.int32(0), {"grid_mapping_name": "latitude_longitude"}
    xr.Dataset({"tas": data, "crs": crs}, attrs={"source": "a simulation"}).to_netcdf("data.nc")
    return data


def test_unconverged_fit_is_flagged_saved_and_resumed(data, capsys, monkeypatch):
    assert main(["fit", "data.nc", "--max-iterations", "20", "--quiet"]) == 1
    captured = capsys.readouterr()
    assert "NOT CONVERGED" in captured.err
    assert captured.out == Path("data-fit/summary.txt").read_text(encoding="utf-8")
    assert {path.name for path in Path("data-fit").glob("[!.]*")} == set(command.OUTPUT_FILE_NAMES)
    assert results.load("data-fit/fit.nc").attrs["converged"] == 0
    assert main(["fit", "data.nc"]) == 2
    assert "exists: pass --overwrite" in capsys.readouterr().err

    monkeypatch.setattr(mode_search, "maximise_posterior", None)
    assert main(["fit", "data.nc", "--overwrite", "--ess", "100"]) == 0
    assert pd.read_csv("data-fit/summary.csv", index_col=0).units["mu1"] == "[km / month]"

    field = xr.load_dataset("data-fit/fit.nc", group="field", decode_coords="all")
    assert field["mean"].dims == data.dims
    assert (field["mean"] - data).shape == data.shape
    assert np.abs(field["mean"] - data).max() < 1
    assert field["mean"].attrs["units"] == "K"
    assert field["mean"].encoding["grid_mapping"] == "crs"
    assert field.attrs["source"] == "a simulation"
    xr.testing.assert_equal(field["never_observed"].variable == 1, data.isnull().all("time").variable)
    forecast_times = xr.load_dataset("data-fit/fit.nc", group="forecast").time
    assert (forecast_times.dt.calendar, list(forecast_times.dt.day)) == ("noleap", [30, 31, 31])
    with netCDF4.Dataset("data-fit/fit.nc", "a") as file:
        file["field"].createVariable("user_variable", "f4", ("lat",))[:] = 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--threads", "0"], "threads must be"),
        (["--ess", "-5"], "ess must be"),
        (["--variable", "rain"], "no variable rain"),
        (["--alpha-range", "4", "1"], "alpha_range must satisfy 0 <= low <= high <= 10, got [4.0, 1.0]"),
        (["--transform", "cube"], "transform must be"),
        (["--box", "50", "60", "0", "1"], "contains no cell"),
        (["-o", "data.nc/out"], "cannot write to"),
    ],
)
def test_invalid_option_is_reported_before_mode_search(options, message, data, capsys, monkeypatch):
    monkeypatch.setattr(mode_search, "find_mode", None)
    assert main(["fit", "data.nc", *options]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["data.nc"]


@pytest.mark.parametrize(("options", "expected"), [([], False), (["--periodic"], True)])
def test_periodic_flag_is_forwarded_to_fit(options, expected, data):
    assert main(["fit", "data.nc", "--max-iterations", "20", "--quiet", *options]) == 1
    geometry = results.load("data-fit/fit.nc").attrs["geometry"]
    assert geometry.endswith("periodic in lon; periodic in lat") == expected


def test_locked_output_directory_is_rejected(data, capsys):
    with filelock.FileLock("data-fit/.checkpoints/lock"):
        assert main(["fit", "data.nc"]) == 2
    assert "another fit is writing" in capsys.readouterr().err


def test_keyboard_interrupt_prints_single_line_and_exits_130(data, capsys, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(mode_search, "find_mode", raise_interrupt)
    assert main(["fit", "data.nc", "--quiet"]) == 130
    assert capsys.readouterr().err.strip() == "smoothda: interrupted. Repeat the command to resume."


def test_format_1_result_with_months_since_units_loads():
    result = results.load(Path(__file__).parents[2] / "baseline" / "format-1-months-since.nc")
    assert "since" in result["posterior"]["mu1"].units
    assert result["forecast"]["mean"].shape == (3, 4, 4)
    assert np.isfinite(result["field"]["mean"]).all()
