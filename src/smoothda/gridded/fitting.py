"""Fit the advection-diffusion model to gridded data, in their own units. See docs/fit.md for the method."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import xarray as xr

from smoothda._utils.arrays import validate_choice, validate_integer
from smoothda._utils.conventions import Seed, resolve_seed
from smoothda._utils.threads import limit_blas_threads
from smoothda.errors import NotConvergedError
from smoothda.gridded.grid.regular import Grid, check_grid_size
from smoothda.gridded.inference import mode_search
from smoothda.gridded.inference.latent import LatentField
from smoothda.gridded.inference.mode_search import ModeWithDerivatives
from smoothda.gridded.inference.parameters import ParameterConverter
from smoothda.gridded.inference.preprocessing import PreprocessedData, PreprocessingOptions, preprocess_data
from smoothda.gridded.inference.progress import FitProgress
from smoothda.gridded.inference.surrogate import SpectralFeatures, VecchiaSurrogate
from smoothda.gridded.output import draws, fields, validation
from smoothda.gridded.preprocess import cycles
from smoothda.mcmc.diagnostics import Convergence
from smoothda.mcmc.driver import sample
from smoothda.mcmc.independence import Independence

_ALPHA_BOUNDS = (0.0, 10.0)
_INITIAL_ITERATION_COUNT = 500
# The iteration limit per chain before the proposal is refitted is proportional to the requested ESS.
_REFIT_ITERATIONS_PER_ESS = 10
_MIN_ITERATIONS_BEFORE_REFIT = 10_000


def _resolve_alpha_range(alpha: float | None, alpha_range: Sequence[float]) -> tuple[float, float]:
    """Return the support of α, which is a single point if `alpha` is given."""
    low, high = (alpha, alpha) if alpha is not None else alpha_range
    if not _ALPHA_BOUNDS[0] <= low <= high <= _ALPHA_BOUNDS[1]:
        raise ValueError(
            f"alpha_range must satisfy 0 <= low <= high <= 10, got {alpha_range}"
            if alpha is None
            else f"alpha must be between 0 and 10, got {alpha}"
        )
    return float(low), float(high)


def _run_chains(
    target: VecchiaSurrogate, until: Convergence, checkpoints: str | Path | None, seed: int
) -> xr.DataTree:
    """Sample `target`. If convergence is slow, restart the chains with a refitted proposal."""
    iterations = min(_INITIAL_ITERATION_COUNT, until.max_iterations)
    run_sampler = partial(
        sample, iterations=iterations, keep=0, checkpoints=checkpoints, seed=seed, progress=False
    )
    kernel = Independence(target, seed)
    iterations_before_refit = max(
        math.ceil(_REFIT_ITERATIONS_PER_ESS * until.ess), _MIN_ITERATIONS_BEFORE_REFIT
    )
    if until.max_iterations > iterations_before_refit and not kernel.is_refitted:
        with suppress(NotConvergedError):
            return run_sampler(kernel, until=replace(until, max_iterations=iterations_before_refit))
        kernel = Independence(target, seed, thorough=True)
    return run_sampler(kernel, until=until)


def _sample_posterior(
    preprocessed: PreprocessedData,
    latent: LatentField,
    mode: ModeWithDerivatives,
    until: Convergence,
    checkpoints: str | Path | None,
    seed: int,
) -> tuple[xr.DataTree, xr.Dataset, str]:
    """Return the chains, their draws in the units of the data, and a convergence failure message or ""."""
    iterate = mode.iterate
    jacobian = latent.layout.typical_jacobian
    converter = ParameterConverter(iterate.prior, iterate.theta, jacobian)
    features = SpectralFeatures(iterate.theta, jacobian, preprocessed.grid.shape, int(latent.observed.sum()))
    failure_message = mode.failure_message
    try:
        chains = _run_chains(VecchiaSurrogate(*mode, features, converter), until, checkpoints, seed)
    except NotConvergedError as error:
        chains = error.result
        failure_message = failure_message or str(error)
    return (
        chains,
        draws.build_posterior_dataset(
            chains["posterior"].to_dataset(), iterate, converter, preprocessed, seed
        ),
        failure_message,
    )


def _describe_selected_model(
    preprocessed: PreprocessedData, latent: LatentField, mode: ModeWithDerivatives
) -> dict[str, str]:
    """Return the result attributes that describe the screening, the geometry and the selected model."""
    metric = preprocessed.metric
    geometry = f"a typical cell is {metric.cell_length:.3g} {metric.unit} across"
    geometry += f", and mu1 and mu2 point towards {' and '.join(metric.directions)}"
    for label, period in zip(
        preprocessed.grid.roles.coordinate_names[1:], latent.layout.periods, strict=True
    ):
        geometry += f"; periodic in {label}" if period else ""

    pattern = "a random field that is fixed in time" if mode.iterate.prior.has_pattern else "none"
    cycle_scope = "one for the whole grid"
    if latent.per_cell_harmonics is not None:
        pattern = "each cell's own mean"
        cycle_scope = "each cell's own"
    return {
        "set_aside": "; ".join(preprocessed.screened.report) or "nothing",
        "geometry": geometry,
        "transform": str(preprocessed.transform),
        "pattern": pattern,
        "cycle": f"{' and '.join(preprocessed.cycle_names)}, {cycle_scope}"
        if preprocessed.cycle_names
        else "none",
    }


@limit_blas_threads
def fit(
    data: xr.DataArray,
    *,
    covariates: Mapping[str, xr.DataArray] | None = None,
    trend: bool = False,
    alpha: float | None = None,
    alpha_range: Sequence[float] = (1.0, 4.0),
    forecast: int = 3,
    periodic: bool = False,
    dims: Sequence[str] | None = None,
    transform: str | float = "auto",
    pattern: bool | None = None,
    cycle: str = "auto",
    missing: Sequence[float] = (),
    keep_all: bool = False,
    until: Convergence | None = None,
    checkpoints: str | Path | None = None,
    seed: Seed = 0,
    threads: int = 1,
    progress: bool | None = None,
) -> xr.DataTree:
    """Estimate smoothness, drift and diffusion, fill the gaps, forecast, and validate the predictions.

    Parameters
    ----------
    data : xarray.DataArray
        The observations, with time, x and y dimensions and NaN where missing. `read` loads them from files.
    covariates : mapping of str to xarray.DataArray, optional
        Regressors for the mean, each over a subset of the dimensions of `data`.
    trend : bool
        Whether the mean has a linear trend in time.
    alpha : float, optional
        A fixed smoothness, from 0 to 10. By default it is estimated.
    alpha_range : pair of float
        The bounds of the uniform prior on the smoothness, within 0 and 10. Ignored if `alpha` is given.
    forecast : int
        The number of time steps to forecast.
    periodic : bool
        Whether the data are periodic in x and y. By default the grid is a window on an unbounded field,
        except that a longitude axis that spans 360° is always periodic.
    dims : sequence of str, optional
        The names of the time, x and y dimensions. By default they are inferred from attributes and names.
    transform : str or float
        "auto", "none", "log", or the exponent, from 1 to 10, of a power transform with censored zeros.
    pattern : bool, optional
        Whether to include a time-invariant spatial pattern. By default this is selected from the data.
    cycle : str
        The periodic component of the mean: "auto", "none", "daily" or "seasonal".
    missing : sequence of float
        Sentinel values to treat as missing.
    keep_all : bool
        Whether to disable the screening for undeclared sentinel values and gross errors.
    until : Convergence, optional
        The stopping rule of the chains. The default is `Convergence(max_iterations=100_000)`.
    checkpoints : str or Path, optional
        A checkpoint directory. A repeated fit resumes from it, even with a different `until`.
    seed : int, numpy.random.Generator or None
        The seed for the chains and the held-out values. None uses fresh entropy.
    threads : int
        The number of threads. It does not affect the result.
    progress : bool, optional
        Whether to show a progress bar. By default it is shown only on a terminal.

    Returns
    -------
    xarray.DataTree
        The groups `posterior`, `field`, `forecast` and `check`. Its attributes describe the selected model.

    Raises
    ------
    NotConvergedError
        If the mode search or the chains do not converge. Its `result` is the complete tree.
    """
    until = until or Convergence(max_iterations=100_000)
    validate_integer("max_iterations", until.max_iterations, minimum=20)
    seed = resolve_seed(seed)
    alpha_support = _resolve_alpha_range(alpha, alpha_range)
    options = PreprocessingOptions(
        covariates or {},
        trend,
        validate_integer("forecast", forecast),
        periodic=bool(periodic),
        transform=transform,
        cycle=validate_choice("cycle", cycle, ("auto", "none", *cycles.CYCLE_NAMES)),
        missing_values=missing,
        keep_all=keep_all,
    )
    grid = Grid(data, dims)
    check_grid_size(grid.shape[0] + forecast, math.prod(grid.shape[1:]))
    preprocessed, latent = preprocess_data(grid, options, validate_integer("threads", threads))

    with FitProgress(latent, forecast, progress) as bar:
        latent, mode = mode_search.find_mode(
            latent, preprocessed.harmonics, alpha_support, pattern, checkpoints, bar
        )
        bar.start_stage("sampling")
        chains, posterior, failure_message = _sample_posterior(
            preprocessed, latent, mode, until, checkpoints, seed
        )
        bar.start_stage("validation")
        score_table = validation.score_held_out_predictions(
            preprocessed, latent, mode.iterate, seed, bar.record_step
        )
        bar.start_stage("prediction")
        groups = fields.build_field_datasets(preprocessed, latent, mode.iterate, forecast, bar.record_step)

    groups |= {"posterior": posterior, "check": xr.Dataset(score_table.rename_axis("row"))}
    result = xr.DataTree.from_dict(groups)
    result.attrs = chains.attrs | _describe_selected_model(preprocessed, latent, mode)
    result.attrs |= {
        "doubts": "; ".join(validation.list_validation_warnings(score_table)),
        "converged": int(not failure_message),
    }
    result.attrs |= {"variable": str(data.name or "value")}
    result.attrs |= dict(
        zip(("time_coordinate", "x_coordinate", "y_coordinate"), grid.roles.coordinate_names, strict=True)
    )
    if failure_message:
        raise NotConvergedError(failure_message, result)
    return result
