"""`fit` on windows of a simulated field with known parameters."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support.windows import TRUE_MEAN, TRUE_PARAMETERS, simulate_window

from smoothda.errors import NotConvergedError
from smoothda.gridded import fit
from smoothda.mcmc import Convergence, summarise

Z_90 = 1.645
KM_PER_DEGREE = 111.2


def fit_with_short_chains(data, **options):
    """Return an unconverged result. Its mode, fields and validation scores equal those of a full fit."""
    with pytest.raises(NotConvergedError) as exception_info:
        fit(data, until=Convergence(max_iterations=100), **options)
    return exception_info.value.result


def assert_parameters_recovered(result, true_parameters, max_z_score=3.5):
    table = summarise(result)
    for name, value in true_parameters.items():
        assert abs(table["mean"][name] - value) < max_z_score * table.sd[name], name


def test_fit_recovers_all_parameters_and_the_field():
    data, field = simulate_window(shape=(24, 24, 20))
    result = fit(data)
    assert_parameters_recovered(result, TRUE_PARAMETERS | {"mean": TRUE_MEAN})
    table = summarise(result)
    assert (table.sd[list(TRUE_PARAMETERS)] < 0.3 * pd.Series(TRUE_PARAMETERS).abs()).all()
    assert (table.note == "").all()
    assert [result.attrs[name] for name in ("transform", "pattern", "cycle")] == ["none"] * 3

    gap_z_scores = ((result["field"]["mean"] - field[:-1]) / result["field"]["sd"]).to_numpy()[np.isnan(data)]
    assert np.mean(np.abs(gap_z_scores) < Z_90) == pytest.approx(0.9, abs=0.025)
    forecast_z_scores = (result["forecast"]["mean"][0] - field[-1]) / result["forecast"]["sd"][0]
    assert 0.6 < np.sqrt((forecast_z_scores**2).mean()) < 1.4
    assert result.attrs["doubts"] == ""


def test_fit_converges_with_unidentified_drift_at_near_zero_autocorrelation():
    true_parameters = TRUE_PARAMETERS | {"zeta": 3.0}
    result = fit(simulate_window(1, (12, 24, 20), true_parameters)[0])
    # The default stopping rule lets `fit` restart with a refitted proposal. Without refitting, the chains
    # need more than the 10,000 iterations after which `fit` abandons its first proposal.
    assert result["posterior"].sizes["draw"] < 10_000
    table = summarise(result)
    assert (table.note[["mu1", "mu2"]] != "").all()
    # The prior sd is 10 cells per step.
    assert (table.sd[["mu1", "mu2"]] > 8).all()
    assert_parameters_recovered(result, {name: true_parameters[name] for name in ("alpha", "tau2")})


def test_fit_is_invariant_to_units_axis_order_and_thread_count():
    data, _ = simulate_window()
    ramp = xr.DataArray(np.arange(12.0) ** 2, {"x": data.x})
    reference_means = summarise(fit_with_short_chains(data + 0.01 * ramp, covariates={"ramp": ramp}))["mean"]
    converted = 1000 * (data + 0.01 * ramp) + 273
    converted = converted.assign_coords(x=500 * data.x + 3, y=500 * data.y, time=6 * data.time)
    converted = converted.transpose("y", "time", "x").isel(y=slice(None, None, -1))
    result = fit_with_short_chains(
        converted, covariates={"ramp": (2 * ramp).assign_coords(x=converted.x)}, threads=2
    )
    converted_means = summarise(result)["mean"]
    converted_means["mean"] -= 273
    factors = {
        "alpha": 1,
        "rho0": 500,
        "sigma2": 1e6 / 6,
        "zeta": 1 / 6,
        "rho1": 500 / 6**0.5,
        "mu1": 500 / 6,
    }
    factors |= {"tau2": 1e6, "mean": 1000, "coefficient_ramp": 500}
    np.testing.assert_allclose(
        converted_means[list(factors)], reference_means[list(factors)] * pd.Series(factors), rtol=1e-4
    )
    assert (result["field"]["mean"] - converted).shape == converted.shape


def test_fit_converts_degrees_to_surface_distances():
    data, _ = simulate_window()
    # Cells of 0.2° by 0.1° are square at 60°N.
    geographic_data = data.assign_coords(x=0.2 * data.x, y=59.55 + 0.1 * data.y).rename(x="lon", y="lat")
    cell_km = 0.1 * KM_PER_DEGREE
    planar_summary = summarise(
        fit_with_short_chains(data.assign_coords(x=cell_km * data.x, y=cell_km * data.y))
    )
    result = fit_with_short_chains(geographic_data)
    assert ((summarise(result)["mean"] - planar_summary["mean"]).abs() < 0.5 * planar_summary.sd).all()
    assert result["posterior"]["rho0"].units == "km"
    with pytest.raises(ValueError, match="pole"):
        fit(geographic_data.assign_coords(lat=81.0 + data.y.to_numpy()))


def test_global_longitude_axis_is_periodic():
    data, _ = simulate_window(shape=(12, 25, 6), torus_size=25, missing_fraction=0)
    data = data.assign_coords(x=14.4 * data.x, y=14.4 * (data.y - 2.5) / 2).rename(x="lon", y="lat")
    result = fit_with_short_chains(data.where((data.lon != 0) & (data.lon != data.lon[12])))
    sd = result["field"]["sd"].mean(["time", "lat"]).to_numpy()
    assert sd[0] == pytest.approx(sd[12], rel=0.05)


@pytest.mark.parametrize("periodic", [False, True])
def test_periodic_flag_makes_boundary_gaps_as_predictable_as_interior_gaps(periodic):
    data, _ = simulate_window(shape=(10, 13, 13), torus_size=13, missing_fraction=0)
    is_observed = ~data.x.isin([0, 6]) & ~data.y.isin([0, 6])
    result = fit_with_short_chains(data.where(is_observed), periodic=periodic)
    sd = result["field"]["sd"].mean("time")
    for axis in ("x", "y"):
        boundary_to_interior = float(sd.isel({axis: 0}).mean() / sd.isel({axis: 6}).mean())
        assert (boundary_to_interior == pytest.approx(1, abs=0.05)) == periodic
        assert (f"periodic in {axis}" in result.attrs["geometry"]) == periodic


def test_fit_recovers_drift_under_time_invariant_pattern():
    data, _ = simulate_window()
    result = fit_with_short_chains(data + 10 * simulate_window(seed=1)[1][0])
    assert_parameters_recovered(result, {"mu1": TRUE_PARAMETERS["mu1"], "mu2": TRUE_PARAMETERS["mu2"]})
    assert summarise(result).sd["mu1"] < 0.3
    assert result.attrs["pattern"] != "none"


def test_fit_detects_and_forecasts_daily_cycle():
    data, field = simulate_window(shape=(24, 9, 8))
    cycle = 6 * np.cos(2 * np.pi * np.arange(25) / 8)[:, None, None]
    result = fit_with_short_chains(
        (data + cycle[:-1]).assign_coords(time=pd.date_range("2020", periods=24, freq="3h"))
    )
    assert_parameters_recovered(result, {"daily_cos1": 6, "daily_sin1": 0, "mu1": 8 * TRUE_PARAMETERS["mu1"]})
    z_scores = (result["forecast"]["mean"][0] - field[-1] - cycle[-1]) / result["forecast"]["sd"][0]
    assert np.abs(z_scores).max() < 4


def test_censored_precipitation_predictions_are_non_negative():
    data, _ = simulate_window(shape=(16, 14, 12))
    result = fit_with_short_chains((data - TRUE_MEAN).clip(min=0) ** 2)
    assert "censored" in result.attrs["transform"]
    assert (
        min(result[group][name].min() for group in ("field", "forecast") for name in ("mean", "lower")) >= 0
    )
    assert_parameters_recovered(
        result, {name: TRUE_PARAMETERS[name] for name in ("alpha", "mu1", "mu2")} | {"mean": 0}
    )


def test_alpha_outside_prior_range_gets_boundary_note():
    note = summarise(fit_with_short_chains(simulate_window()[0], alpha_range=(3.5, 6))).note["alpha"]
    assert "piles up at its lower bound" in note


def test_validation_warns_when_model_omits_pattern():
    data, _ = simulate_window()
    result = fit_with_short_chains(
        data + np.random.default_rng(0).normal(0, 5, data.shape[1:]), pattern=False, alpha=4
    )
    assert "climatology predicted the held-out" in result.attrs["doubts"]


def test_fit_fills_gaps_where_covariate_is_also_missing():
    data, field = simulate_window()
    height = xr.ones_like(data) * np.arange(10.0) ** 2 * 0.05
    result = fit_with_short_chains(data + height, covariates={"height": height.where(data.notnull(), -9999)})
    z_scores = (result["field"]["mean"] - field[:-1] - height) / result["field"]["sd"]
    assert np.abs(z_scores.to_numpy()).max() < 5
    assert np.isfinite(result["forecast"]["mean"]).all()
    with pytest.raises(ValueError, match="height is missing where the data are not"):
        fit(data, covariates={"height": height.where(height.time != 3, -9999)})


def test_fit_rejects_grid_above_size_limit():
    with pytest.raises(ValueError, match=r"over the limit.*--coarsen"):
        fit(xr.DataArray(np.broadcast_to(0.0, (1000, 1000, 1000)), dims=("time", "x", "y")))


def test_fit_recovers_coefficient_of_static_covariate_with_time_dimension():
    data, _ = simulate_window(shape=(56, 7, 6))
    height = xr.ones_like(data) * np.random.default_rng(0).uniform(0, 500, (7, 6))
    cycle = 3 * np.cos(2 * np.pi * data.time / 8)
    time_coordinate = {"time": pd.date_range("2020", periods=56, freq="3h")}
    data = (data + cycle - 0.0065 * height).assign_coords(time_coordinate)
    row = summarise(fit_with_short_chains(data, covariates={"z": height.assign_coords(time_coordinate)})).loc[
        "coefficient_z"
    ]
    assert (row["mean"], row.sd) == pytest.approx((-0.0065, 0), abs=5e-4)
