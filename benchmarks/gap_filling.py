"""Score the filling of cloud-shaped gaps in a (time, lat, lon) file. Usage: python gap_filling.py FILE."""

import os
import sys
import time

from timing import AVAILABLE_CORES, print_table

# isort: split
import gpboost
import numpy as np
import pydineof
import xarray as xr
from scipy import ndimage, stats

from smoothda.gridded import fit, read

HELD_OUT_FRACTION = 0.15
MASK_SMOOTHING_SD_CELLS = 8
type MeanAndSd = tuple[np.ndarray, np.ndarray | None]  # of each held-out value


def predict_with_smoothda(data: xr.DataArray, held_out: np.ndarray) -> MeanAndSd:
    field = fit(data, threads=len(AVAILABLE_CORES))["field"].sel(time=data.time)
    return field["mean"].to_numpy()[held_out], field["observation_sd"].to_numpy()[held_out]


def predict_with_gpboost(data: xr.DataArray, held_out: np.ndarray) -> MeanAndSd:
    days = (data.time - data.time[0]) / np.timedelta64(1, "D")
    east = data.lon * np.cos(np.radians(data.lat.mean()))
    locations = np.stack(
        [coordinate.broadcast_like(data).transpose(*data.dims) for coordinate in (days, east, data.lat)], -1
    )
    observed = data.notnull().to_numpy()
    model = gpboost.GPModel(
        gp_coords=locations[observed],
        cov_function="matern_space_time",
        cov_fct_shape=0.5,
        gp_approx="vecchia",
        num_neighbors=20,
        num_parallel_threads=len(AVAILABLE_CORES),
    )
    model.fit(data.to_numpy()[observed].astype(float), X=np.ones((observed.sum(), 1)))
    prediction = model.predict(
        gp_coords_pred=locations[held_out], X_pred=np.ones((held_out.sum(), 1)), predict_var=True
    )
    return prediction["mu"], np.sqrt(prediction["var"])


def predict_with_pydineof(data: xr.DataArray, held_out: np.ndarray) -> MeanAndSd:
    filled = pydineof.run_2D(data.rename(lat="y", lon="x"), nev=3, ncv=9, seed=0)
    filled = filled.reindex(y=data.lat.to_numpy(), x=data.lon.to_numpy()).transpose("time", "y", "x")
    return filled.to_numpy()[held_out], None


def compute_scores(truth: np.ndarray, mean: np.ndarray, sd: np.ndarray | None) -> list[object]:
    """Return the RMSE, and the Gaussian CRPS and 90% interval coverage if `sd` is given."""
    rmse = np.sqrt(np.nanmean((mean - truth) ** 2))
    if sd is None:
        return [float(rmse), "", ""]
    z = (truth - mean) / sd
    crps = sd * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - 1 / np.sqrt(np.pi))
    return [float(rmse), float(crps.mean()), float(np.mean(np.abs(z) < stats.norm.ppf(0.95)))]


os.sched_setaffinity(0, AVAILABLE_CORES)
full_data = read(sys.argv[1]).data.transpose("time", "lat", "lon")
observed = full_data.notnull().to_numpy()
mask_field = ndimage.gaussian_filter(
    np.random.default_rng(0).normal(size=full_data.shape),
    (0, MASK_SMOOTHING_SD_CELLS, MASK_SMOOTHING_SD_CELLS),
)
held_out_mask = observed & (mask_field > np.quantile(mask_field[observed], 1 - HELD_OUT_FRACTION))
rows = []
for name, predict_held_out in {
    "smoothda": predict_with_smoothda,
    "pydineof": predict_with_pydineof,
    "GPBoost": predict_with_gpboost,
}.items():
    start_time = time.perf_counter()
    prediction = predict_held_out(full_data.where(~held_out_mask), held_out_mask)
    rows.append(
        [
            name,
            time.perf_counter() - start_time,
            *compute_scores(full_data.to_numpy()[held_out_mask], *prediction),
        ]
    )
    print(rows[-1], file=sys.stderr, flush=True)
print_table("Held-out values", ["method", "seconds", "RMSE", "CRPS", "90% interval coverage"], rows)
