"""Scores of a filter after its spin-up cycles."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
import xarray as xr

from smoothda._utils.arrays import Floats
from smoothda.errors import CollapseWarning
from smoothda.filters.run import Analysis
from smoothda.scores import compute_normal_crps, score

_SCORING_STRIDE = 5


def _select_scored_cycles(cycle_count: int) -> range:
    """Return every `_SCORING_STRIDE`-th cycle after the spin-up, which is the first fifth of the run."""
    return range(cycle_count // 5, cycle_count, _SCORING_STRIDE)


def suppress_collapse_warnings(steps: Iterator[Analysis]) -> Iterator[Analysis]:
    """Yield `steps` with `CollapseWarning` ignored, because this study causes collapse deliberately."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CollapseWarning)
        yield from steps


def score_particle_filter(
    steps: Iterator[Analysis], truth: Floats, evaluation_matrix: Floats | None = None
) -> xr.Dataset:
    """Return the mean ESS after spin-up, and the RMSE, spread and CRPS over the scored cycles.

    `evaluation_matrix` maps states to the grid of `truth`, unless they are already on it.
    """
    scored_cycles = _select_scored_cycles(len(truth))
    ess_values = []
    scores = []
    for cycle, analysis in enumerate(suppress_collapse_warnings(steps)):
        ess_values.append(analysis.ess)
        if cycle in scored_cycles:
            fields = (
                analysis.particles if evaluation_matrix is None else analysis.particles @ evaluation_matrix
            )
            scores.append(score(fields, truth[cycle], analysis.weights))
    squared_error, variance, crps = np.mean(scores, axis=(0, 2))
    return xr.Dataset(
        {
            "ess": np.mean(ess_values[scored_cycles.start :]),
            "rmse": squared_error**0.5,
            "spread": variance**0.5,
            "crps": crps,
        }
    )


def score_ensemble_kalman_filter(run_filter: Callable[..., xr.Dataset], truth: Floats) -> xr.Dataset:
    """Return the scores of `score_particle_filter`, except the ESS, which equal weights make meaningless."""
    scored_cycles = list(_select_scored_cycles(len(truth)))
    scored_truth = np.full(truth.shape, np.nan)
    scored_truth[scored_cycles] = truth[scored_cycles]
    with warnings.catch_warnings(action="ignore", category=CollapseWarning):
        result = run_filter(truth=scored_truth, progress=False).isel(cycle=scored_cycles)
    root_mean_squares = {name: (result[name] ** 2).mean() ** 0.5 for name in ("rmse", "spread")}
    return xr.Dataset({"ess": np.nan, **root_mean_squares, "crps": result.crps.mean()})


def score_kalman_filter(means: Floats, variances: Floats, truth: Floats) -> dict[str, float]:
    """Return the RMSE and CRPS over the scored cycles. Each argument has shape (cycle, point)."""
    scored_cycles = _select_scored_cycles(len(truth))
    return {
        "kalman_rmse": np.mean((means - truth)[scored_cycles] ** 2) ** 0.5,
        "kalman_crps": compute_normal_crps(means, np.sqrt(variances), truth)[scored_cycles].mean(),
    }
