"""The ensemble transform Kalman filter, global or local, with a fixed-lag smoother."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from smoothda._utils.arrays import Floats, check_memory, validate_integer, validate_positive
from smoothda._utils.conventions import Seed, resolve_seed
from smoothda._utils.jit import compile_cached
from smoothda._utils.threads import limit_blas_threads
from smoothda.filters.ensemble_transform import (
    apply_global_transform,
    apply_local_transform,
)
from smoothda.filters.inflation import AdaptiveInflation
from smoothda.filters.localisation import Localisation, TaperBuilder
from smoothda.filters.run import MAX_ENSEMBLE_BYTES, Analysis, FilterRun
from smoothda.filters.state_space import ModelOrFactory
from smoothda.filters.summary import EnsembleStatistics, compute_weighted_moments, summarise_analyses

_REFLECTION_COUNT = 4


@compile_cached
def _inflate_and_rotate(ensemble: Floats, mean: Floats, scales: Floats, normals: Floats) -> None:
    """Inflate the leading variables of `ensemble`, and reflect its anomalies along each row of `normals`.

    Square-root updates concentrate the spread in a few outlying members. Random reflections preserve the mean
    and the covariance, and spread it evenly again.
    """
    member_count, size = ensemble.shape
    for row in ensemble:
        for j in range(size):
            row[j] -= mean[j]
        for j in range(len(scales)):
            row[j] *= scales[j]
    for k in range(len(normals)):
        normal = normals[k]
        offset = normal.sum() / member_count
        for i in range(member_count):
            normal[i] -= offset
        projections = np.dot(normal, ensemble)
        factor = 2 / np.dot(normal, normal)
        for i in range(member_count):
            for j in range(size):
                ensemble[i, j] -= factor * normal[i] * projections[j]
    for row in ensemble:
        for j in range(size):
            row[j] += mean[j]


class _EnsembleKalmanFilter(FilterRun):
    collapse_hint = "Set localisation or reduce its radius, or increase members"
    collapse_window_length = 50  # the inflation recovers from shorter episodes, as at the start

    def run_filter(
        self,
        localisation: Localisation | None,
        inflation: float | None,
        lag: int,
        smoothed: EnsembleStatistics | None,
    ) -> Iterator[Analysis]:
        """Yield each analysis, and record each ensemble in `smoothed` after `lag` more cycles."""
        count, dimension, weights = self.particle_count, self.dimension, self.uniform_weights
        tapers = None if localisation is None else TaperBuilder(localisation, dimension)
        adaptive = AdaptiveInflation(dimension, count, tapers is not None, self.is_deterministic)
        self.inflations = np.ones(len(self.data_by_cycle))
        earlier_states = np.empty((count, 0))
        for cycle in range(len(self.data_by_cycle)):
            proposal, forecast = self.forecast_ensemble(cycle)
            if (indices := self.list_replacement_indices(forecast, cycle)) is not None:
                forecast, earlier_states = forecast.select_particles(indices), earlier_states[indices]
            # The columns are the states of this cycle and of the earlier ones, latest first.
            ensemble = np.empty((count, dimension + earlier_states.shape[1]))
            np.concatenate([forecast.states, earlier_states], axis=1, out=ensemble)
            log_evidence = math.nan if tapers else 0.0
            if proposal.observation_count:
                forecast_variance = compute_weighted_moments(ensemble, weights)[1][:dimension]
                whiten = proposal.symmetric_whitener if tapers else proposal.whiten_innovations
                innovations = np.ascontiguousarray(whiten(forecast.innovations))
                innovation = weights @ innovations
                predictions = (innovation - innovations) / math.sqrt(count - 1)
                taper = tapers.get_taper(cycle, proposal.present) if tapers else None
                if taper is not None:
                    squared_norms = apply_local_transform(
                        ensemble, predictions, innovation, taper, self.generator
                    )
                else:
                    squared_norms, deviance = apply_global_transform(ensemble, predictions, innovation)
                    log_evidence = proposal.convert_deviance_to_log_density(deviance)
                mean, variance = compute_weighted_moments(ensemble, weights)
                scales = (
                    np.full(dimension, inflation)
                    if inflation
                    else adaptive.update_scales(
                        squared_norms, predictions, innovation, taper, forecast_variance, variance
                    )
                )
                self.inflations[cycle] = scales.sum() / dimension
                normals = self.generator.standard_normal((0 if tapers else _REFLECTION_COUNT, count))
                _inflate_and_rotate(ensemble, mean, scales, normals)
                self.collapse_monitor.record_cycle(cycle, count, innovations)
            self.particles = ensemble[:, :dimension].copy()
            is_collapsed = self.collapse_monitor.is_collapsed
            yield Analysis(
                self.particles, weights, self.uniform_log_weights, count, log_evidence, is_collapsed
            )

            earlier_states = ensemble[:, : lag * dimension]
            if smoothed:
                is_last = cycle == len(self.data_by_cycle) - 1
                for age in range(0 if is_last else lag, min(lag, cycle) + 1):
                    states = np.ascontiguousarray(ensemble[:, age * dimension : (age + 1) * dimension])
                    smoothed.record_ensemble(cycle - age, states, weights)


@limit_blas_threads
def ensemble_kalman_filter(
    model: ModelOrFactory,
    data: ArrayLike,
    noise: Any,
    members: int = 40,
    *,
    truth: ArrayLike | None = None,
    localisation: Localisation | None = None,
    inflation: float | None = None,
    lag: int = 0,
    seed: Seed = 0,
    progress: bool | None = None,
) -> xr.Dataset:
    """Run a square-root ensemble Kalman filter and return summary statistics of each cycle.

    Parameters
    ----------
    model, data, noise, truth, seed, progress
        As for `particle_filter`.
    members : int
        The ensemble size, at least 2.
    localisation : Localisation, optional
        Selects the local filter, which needs far fewer members than the state has variables.
    inflation : float, optional
        A fixed factor for the spread of each analysis. 1 disables inflation. By default it is adaptive.
    lag : int
        If positive, also estimate each state from the data of this many later cycles.

    Returns
    -------
    xarray.Dataset
        The variables of `particle_filter`, and each cycle's mean `inflation` of the spread. The `ess` is the
        ensemble size, and the evidence is that of a Gaussian forecast. With a `lag`, the variables
        `smoothed_mean`, `smoothed_variance`, `smoothed_spread`, `smoothed_rmse` and `smoothed_crps` describe
        the smoother.

    Warns
    -----
    CollapseWarning
        If the innovations show that the filter has diverged.
    """
    members = validate_integer("members", members, minimum=2)
    lag = validate_integer("lag", lag, minimum=0)
    if inflation is not None:
        inflation = validate_positive("inflation", inflation)
    if noise is None:
        raise TypeError(
            "noise must be the covariance of Gaussian errors, got None: for others, use particle_filter"
        )
    run = _EnsembleKalmanFilter(model, data, noise, members, resolve_seed(seed))
    run.require_float_states("ensemble_kalman_filter")
    stored_count = min(lag + 1, len(run.data_by_cycle))
    check_memory(
        f"{stored_count} ensembles for lag={lag}",
        stored_count * members * run.dimension,
        MAX_ENSEMBLE_BYTES,
        "use a smaller lag",
    )
    bias_correction = members / (members - 1)
    smoothed = EnsembleStatistics(run, data, truth, bias_correction) if lag else None
    steps = run.run_filter(localisation, inflation, lag, smoothed)
    result = summarise_analyses(run, steps, EnsembleStatistics(run, data, truth, bias_correction), progress)
    smoothed_variables = smoothed.build_variables("smoothed_") if smoothed else {}
    return result.assign(inflation=("cycle", run.inflations), **smoothed_variables)
