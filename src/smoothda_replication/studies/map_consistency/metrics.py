"""Metrics that the figures and claims have in common."""

import xarray as xr

from smoothda_replication.pipeline.claims import intervals
from smoothda_replication.pipeline.claims.intervals import Estimate
from smoothda_replication.pipeline.claims.summary import Summary
from smoothda_replication.studies.map_consistency.settings import MapSettings


def load_limit_errors(summary: Summary[MapSettings], model_name: str, limit_name: str) -> xr.Dataset:
    """Return the MAP's errors by truth and noise level, for one model and one limit."""
    return summary[
        f"map_{'diffusion' if model_name == 'diffusion' else 'flow'}_limits/{model_name}_{limit_name}"
    ]


def estimate_convergence_slope(errors: xr.DataArray) -> Estimate:
    """Return the log-log slope of `errors` against the level.

    The first level is excluded, because the prior still affects the error there.
    """
    asymptotic_errors = errors.isel(level=slice(1, None))
    return intervals.estimate_log_log_slope(asymptotic_errors.level, asymptotic_errors)
