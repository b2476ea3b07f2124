"""Diagnosis of whether the data identify a hyperparameter. Its draws store its prior as attributes."""

from typing import Any

import numpy as np
import xarray as xr

from smoothda.priors.hyperpriors import Hyperprior

#: The probabilities at which the attribute `prior_quantiles` is evaluated.
PRIOR_QUANTILE_LEVELS = (np.arange(400) + 0.5) / 400
_MAX_SD_RATIO = 0.8  # posterior sd / prior sd, on the scale on which the prior is uniform
#: If the density is highest at a bound, (5% quantile - bound) / (median - bound) is below this value.
_BOUND_DISTANCE_RATIO = 0.15
_BOUND_PROBABILITY = 0.3  # the maximum prior probability between the median and that bound


def build_prior_attributes(hyperprior: Hyperprior) -> dict[str, Any]:
    """Return the attributes that store the quantiles and the support of `hyperprior` with its draws."""
    return {
        "prior_quantiles": hyperprior.quantile(PRIOR_QUANTILE_LEVELS),
        "prior_support": np.array(hyperprior.support),
    }


def diagnose_identifiability(draws: xr.DataArray) -> str:
    """Return a note if `draws` are concentrated at a bound or no narrower than their prior, else ""."""
    if "prior_quantiles" not in draws.attrs:
        return draws.attrs.get("note", "")
    prior_probabilities = np.interp(draws.to_numpy(), draws.attrs["prior_quantiles"], PRIOR_QUANTILE_LEVELS)
    lower_bound, upper_bound = draws.attrs["prior_support"]
    q05, median, q95 = np.quantile(draws, [0.05, 0.5, 0.95])
    if (
        np.median(prior_probabilities) < _BOUND_PROBABILITY
        and q05 - lower_bound < _BOUND_DISTANCE_RATIO * (median - lower_bound) < np.inf
    ):
        return f"piles up at its lower bound, {lower_bound:g}"
    if (
        np.median(prior_probabilities) > 1 - _BOUND_PROBABILITY
        and upper_bound - q95 < _BOUND_DISTANCE_RATIO * (upper_bound - median) < np.inf
    ):
        return f"piles up at its upper bound, {upper_bound:g}"
    if prior_probabilities.std() > _MAX_SD_RATIO * PRIOR_QUANTILE_LEVELS.std():
        return "no narrower than its prior"
    return ""
