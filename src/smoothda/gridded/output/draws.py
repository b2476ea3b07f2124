"""Posterior draws in the units of the data, with a note on each parameter that is poorly identified."""

import math

import numpy as np
import xarray as xr

from smoothda._utils.arrays import Floats
from smoothda.gridded.inference.fisher_scoring import ScoringIterate
from smoothda.gridded.inference.parameters import PATTERN_ALPHA_RANGE, ParameterConverter, UnconstrainedPrior
from smoothda.gridded.inference.preprocessing import PreprocessedData
from smoothda.gridded.inference.surrogate import MEAN_INFLATION
from smoothda.mcmc.identifiability import PRIOR_QUANTILE_LEVELS, diagnose_identifiability

_SIGNED_PARAMETERS = ("psi", "mu1", "mu2")
_MAX_QUANTILE_RATIO = 10  # 95% quantile over 5% quantile, for a positive parameter to count as identified
_LONG_NAMES = {
    "alpha": "smoothness of the forcing",
    "rho0": "range of the forcing",
    "sigma2": "variance that the forcing adds in a unit of time",
    "zeta": "damping rate",
    "rho1": "square root of the diffusivity along psi",
    "gamma": "square root of the diffusivity along psi over that across it",
    "psi": "angle from {0} towards {1}",
    "mu1": "drift towards {0}",
    "mu2": "drift towards {1}",
    "tau2": "variance of the observation errors",
    "pattern_alpha": "smoothness of the fixed pattern",
    "pattern_range": "range of the fixed pattern",
    "pattern_variance": "variance of the fixed pattern",
}


def _build_unit_conversions(preprocessed: PreprocessedData) -> dict[str, tuple[float, str]]:
    """Return the conversion factor and the unit of each quantity that has a unit."""
    time_axis = preprocessed.grid.axes[0]
    time_unit = time_axis.unit or "unit of time"
    metric = preprocessed.metric
    value_unit = preprocessed.transform.format_latent_unit(
        str(preprocessed.grid.template.attrs.get("units", "unit of the data"))
    )
    length = metric.cell_length, metric.unit
    speed = metric.cell_length / time_axis.step, f"{metric.unit} / {time_unit}"
    variance = preprocessed.value_scale**2, f"({value_unit})²"
    conversions = {
        "rho0": length,
        "sigma2": (preprocessed.value_scale**2 / time_axis.step, f"({value_unit})² / {time_unit}"),
        "zeta": (1 / time_axis.step, f"1 / {time_unit}"),
        "rho1": (metric.cell_length / math.sqrt(time_axis.step), f"{metric.unit} / √{time_unit}"),
        "psi": (1.0, "radians"),
        "mu1": speed,
        "mu2": speed,
        "tau2": variance,
        "pattern_range": length,
        "pattern_variance": variance,
    }
    for name, column in preprocessed.design.items():
        unit_suffix = " / unit of the covariate" if name.startswith("coefficient_") else ""
        conversions[name] = preprocessed.value_scale / column.scale, value_unit + unit_suffix
    if "trend" in preprocessed.design:
        conversions["trend"] = conversions["trend"][0] / time_axis.step, f"{value_unit} / {time_unit}"
    return conversions


def _build_parameter_note(name: str, draws: Floats, prior: UnconstrainedPrior, prior_draws: Floats) -> str:
    """Return a note if the parameter `name` is concentrated at a bound or poorly identified, or else ""."""
    bounds = {"alpha": prior.alpha_range, "pattern_alpha": PATTERN_ALPHA_RANGE}
    support = bounds.get(name, (-math.inf if name in _SIGNED_PARAMETERS else 0, math.inf))
    attributes = {
        "prior_quantiles": np.quantile(prior_draws, PRIOR_QUANTILE_LEVELS),
        "prior_support": support,
    }
    if note := diagnose_identifiability(xr.DataArray(draws, attrs=attributes)):
        return note + (": see --alpha-range" if name == "alpha" and "bound" in note else "")
    q05, q95 = np.quantile(draws, [0.05, 0.95])
    return (
        "not determined to a factor of ten"
        if support == (0, math.inf) and q95 > _MAX_QUANTILE_RATIO * q05
        else ""
    )


def build_posterior_dataset(
    chains: xr.Dataset,
    mode_iterate: ScoringIterate,
    converter: ParameterConverter,
    preprocessed: PreprocessedData,
    seed: int,
) -> xr.Dataset:
    """Return the draws of `chains` in the units of the data, with draws of the regression coefficients.

    The coefficients are drawn from their normal distribution given each draw of the other parameters.
    """
    generator = np.random.default_rng(seed)
    prior = mode_iterate.prior
    positions = prior.mean + prior.sd * generator.normal(size=(len(PRIOR_QUANTILE_LEVELS), len(prior.mean)))
    prior_draws = np.array([converter(prior.compute_theta(position)) for position in positions]).T
    draws = {name: chains[name].to_numpy() for name in converter.names}
    notes = {
        name: _build_parameter_note(name, draws[name], prior, parameter_prior_draws)
        for name, parameter_prior_draws in zip(converter.names, prior_draws, strict=True)
    }

    grid_diagonal = np.linalg.norm(preprocessed.metric.jacobians[0] * preprocessed.grid.shape[1:])
    for name in {"rho0", "pattern_range"} & set(notes):
        if np.median(draws[name]) > grid_diagonal:
            notes[name] = "longer than the grid, so not determined"

    _, coefficients, covariance = mode_iterate.likelihood_value
    inflation = chains[MEAN_INFLATION].to_numpy()
    deviations = (
        generator.normal(size=(*inflation.shape, len(coefficients))) @ np.linalg.cholesky(covariance).T
    )
    for index, name in enumerate(list(preprocessed.design)[: len(coefficients)]):
        is_spatially_uniform = preprocessed.design[name].values[0].size == 1
        draws[name] = coefficients[index] + deviations[..., index] * (
            inflation if is_spatially_uniform else 1
        )

    conversions = _build_unit_conversions(preprocessed)
    variables = {}
    for name, values in draws.items():
        factor, unit = conversions.get(name, (1.0, ""))
        long_name = _LONG_NAMES.get(name, name.replace("_", " ")).format(*preprocessed.metric.directions)
        attributes = {"long_name": long_name, "units": unit, "note": notes.get(name, "")}
        variables[name] = (
            ("chain", "draw"),
            factor * values + preprocessed.value_offset * (name == "mean"),
            attributes,
        )
    return xr.Dataset(variables, chains.coords)
