"""The summary statistics of a filter's ensembles, as a dataset."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from smoothda._utils.arrays import Floats
from smoothda._utils.conventions import create_progress_bar
from smoothda._utils.jit import compile_cached
from smoothda.filters.run import Analysis, FilterRun
from smoothda.filters.series import align_truth
from smoothda.results import get_version_attributes
from smoothda.scores import score

_NEGLIGIBLE_WEIGHT = 1e-200


@compile_cached
def compute_weighted_moments(particles: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the weighted mean and variance of each state variable."""
    mean = np.zeros(particles.shape[1])
    variance = np.zeros(particles.shape[1])
    for i in range(len(weights)):
        if weights[i] > _NEGLIGIBLE_WEIGHT:
            for j in range(len(mean)):
                mean[j] += weights[i] * particles[i, j]
    for i in range(len(weights)):
        if weights[i] > _NEGLIGIBLE_WEIGHT:
            for j in range(len(mean)):
                variance[j] += weights[i] * (particles[i, j] - mean[j]) ** 2
    return mean, variance


class EnsembleStatistics:
    """Collects the moments of one ensemble per cycle, and its scores if the true states are given."""

    def __init__(self, run: FilterRun, data: Any, truth: Any, variance_factor: float = 1.0) -> None:
        shape = len(run.data_by_cycle), run.dimension
        self._true_states = None if truth is None else align_truth(run.model, data, truth)
        if self._true_states is not None and self._true_states.shape != shape:
            raise ValueError(f"truth must have shape {shape}, got {self._true_states.shape}")
        self._variance_factor = variance_factor
        self._means, self._variances = np.empty(shape), np.empty(shape)
        self._scores = np.full((2, shape[0]), np.nan)

    def record_ensemble(self, cycle: int, particles: Floats, weights: Floats) -> None:
        self._means[cycle], self._variances[cycle] = compute_weighted_moments(
            np.asarray(particles, dtype=float), weights
        )
        if self._true_states is not None and (present := ~np.isnan(self._true_states[cycle])).any():
            scores = score(particles[weights > 0], self._true_states[cycle], weights[weights > 0])
            self._scores[:, cycle] = (
                math.sqrt(scores.squared_error[present].mean()),
                scores.crps[present].mean(),
            )

    def build_variables(self, prefix: str = "") -> dict[str, Any]:
        """Return the dataset's variables. Call it once, after the last cycle."""
        self._variances *= self._variance_factor
        arrays = {
            "mean": self._means,
            "variance": self._variances,
            "spread": self._variances.mean(axis=1) ** 0.5,
        }
        if self._true_states is not None:
            arrays |= dict(zip(("rmse", "crps"), self._scores, strict=True))
        return {prefix + name: (("cycle", "state")[: values.ndim], values) for name, values in arrays.items()}


def summarise_analyses(
    run: FilterRun, analyses: Iterator[Analysis], statistics: EnsembleStatistics, progress: bool | None
) -> xr.Dataset:
    """Run the filter by consuming `analyses`, and return its statistics."""
    rows = []
    cycle_count = len(run.data_by_cycle)
    with create_progress_bar(progress, "Filtering", total=cycle_count, unit="cycle") as bar:
        for cycle, analysis in enumerate(analyses):
            bar.update()
            statistics.record_ensemble(cycle, analysis.particles, analysis.weights)
            rows.append((analysis.ess, analysis.collapsed, analysis.weights.max(), analysis.log_evidence))
    ess, collapsed, largest_weights, log_evidences = map(np.array, zip(*rows, strict=True))
    variables = statistics.build_variables() | {"ess": ("cycle", ess), "collapsed": ("cycle", collapsed)}
    if not np.isnan(log_evidences).all():
        variables |= {
            "largest_weight": ("cycle", largest_weights),
            "log_evidence": ("cycle", log_evidences),
            "log_marginal_likelihood": log_evidences.sum(),
        }
    attributes = get_version_attributes() | {"seed": str(run.seed), "collapsed": int(collapsed.any())}
    return xr.Dataset(variables, attrs=attributes)
