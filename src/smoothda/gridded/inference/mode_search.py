"""Model selection and the search for the posterior mode.

A coarse search on a subsample of the blocks selects among the candidate drifts, and decides whether to
include a time-invariant pattern. The mode is then refined on all the blocks.
"""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda._utils.sources import compute_source_digest
from smoothda.gridded.inference.fisher_scoring import ScoringIterate, evaluate_iterate, maximise_posterior
from smoothda.gridded.inference.initial_drift import estimate_candidate_shifts
from smoothda.gridded.inference.latent import Censoring, LatentField
from smoothda.gridded.inference.parameters import UnconstrainedPrior
from smoothda.gridded.inference.progress import FitProgress
from smoothda.gridded.vecchia import spectrum
from smoothda.gridded.vecchia.likelihood import VecchiaLikelihood, select_evenly_spaced
from smoothda.gridded.vecchia.sites import BlockPartition, partition_sites
from smoothda.mcmc import checkpoint

_SUBSAMPLE_FRACTION = 0.05  # of the blocks
_SUBSAMPLE_SIZE_RANGE = (250, 1200)
_ITERATIONS_PER_CANDIDATE_DRIFT = 3
_MAX_ITERATION_COUNT = 40
_INITIAL_LOG_DIFFUSION = -0.5
_CENSORING_ROUND_COUNT = 4
_SWEEPS_PER_ROUND = 2
_FINAL_INFORMATION_BLOCK_COUNT = 500
_MIN_CLIMATOLOGY_TIME_COUNT = 40

# Thresholds in log density.
_COARSE_TOLERANCE = 0.5
_FINAL_TOLERANCE = 0.1
_MIN_PATTERN_IMPROVEMENT = 6.0
_CONVERGENCE_THRESHOLD = 2.0  # on the predicted improvement


class ModeWithDerivatives(NamedTuple):
    """The posterior mode, with the gradient and the Fisher information of the likelihood in θ there."""

    iterate: ScoringIterate
    gradient: Floats
    information: Floats

    @property
    def failure_message(self) -> str:
        """A description of the convergence failure, or "" if the search converged."""
        if self.iterate.predicted_improvement < _CONVERGENCE_THRESHOLD:
            return ""
        return (
            "the mode search did not converge: the predicted improvement in log density is "
            f"{self.iterate.predicted_improvement:.1f}, and must be below {_CONVERGENCE_THRESHOLD:g}"
        )


def _build_likelihood(
    latent: LatentField, partition: BlockPartition, theta: Floats, subsample: bool
) -> VecchiaLikelihood:
    block_indices = np.arange(len(partition.is_coarse))
    if subsample:
        block_indices = select_evenly_spaced(
            block_indices, int(np.clip(_SUBSAMPLE_FRACTION * len(block_indices), *_SUBSAMPLE_SIZE_RANGE))
        )
    return VecchiaLikelihood(latent.layout, latent.regression_data, partition, block_indices, theta)


def _build_initial_position(prior: UnconstrainedPrior, drift: Floats) -> Floats:
    position = prior.mean.copy()
    position[np.isin(prior.free_indices, [spectrum.DRIFT_X, spectrum.DRIFT_Y])] = drift
    position[prior.free_indices == spectrum.LOG_DIFFUSION] = _INITIAL_LOG_DIFFUSION
    return position


def _run_coarse_search(
    latent: LatentField, alpha_range: tuple[float, float], pattern: bool | None, progress: FitProgress
) -> ScoringIterate:
    """Return the mode on a subsample. If `pattern` is None, a likelihood-ratio threshold decides it."""
    partition = partition_sites(latent.regression_data.sites)
    prior = UnconstrainedPrior(alpha_range, has_pattern=pattern is not False)
    candidates = []
    for shift in estimate_candidate_shifts(latent.values):
        position = _build_initial_position(prior, latent.layout.typical_jacobian @ shift)
        likelihood = _build_likelihood(latent, partition, prior.compute_theta(position), subsample=True)
        candidates.append(
            maximise_posterior(
                likelihood,
                prior,
                position,
                _COARSE_TOLERANCE,
                _ITERATIONS_PER_CANDIDATE_DRIFT,
                progress.record_step,
            )
        )
    iterate = max(candidates, key=lambda candidate: candidate.log_posterior)
    likelihood = _build_likelihood(latent, partition, iterate.theta, subsample=True)
    iterate = maximise_posterior(
        likelihood, prior, iterate.position, _COARSE_TOLERANCE, _MAX_ITERATION_COUNT, progress.record_step
    )
    if pattern is not None:
        return iterate

    without_pattern = evaluate_iterate(likelihood, *prior.drop_pattern(iterate.position))
    if np.isfinite(without_pattern.log_posterior):
        without_pattern = maximise_posterior(
            likelihood,
            without_pattern.prior,
            without_pattern.position,
            _COARSE_TOLERANCE,
            _MAX_ITERATION_COUNT,
            progress.record_step,
        )
    improvement = iterate.likelihood_value.log_likelihood - without_pattern.likelihood_value.log_likelihood
    return iterate if improvement > _MIN_PATTERN_IMPROVEMENT else without_pattern


def _impute_censored_values(
    latent: LatentField, iterate: ScoringIterate, progress: FitProgress
) -> tuple[Floats, Censoring | None, ScoringIterate]:
    """Alternate between updating the pseudo-observations and the parameters, each given the other."""
    progress.start_stage("censoring")
    partition = partition_sites(latent.regression_data.sites)
    for _ in range(_CENSORING_ROUND_COUNT):
        for _ in range(_SWEEPS_PER_ROUND):
            latent = latent.update_pseudo_observations(iterate)
            progress.record_step()
        likelihood = _build_likelihood(latent, partition, iterate.theta, subsample=True)
        iterate = maximise_posterior(
            likelihood, iterate.prior, iterate.position, _COARSE_TOLERANCE, _MAX_ITERATION_COUNT, lambda: None
        )
    latent = latent.update_pseudo_observations(iterate)
    return latent.values, latent.censoring, iterate


def _refine_mode(latent: LatentField, iterate: ScoringIterate, progress: FitProgress) -> ModeWithDerivatives:
    progress.start_stage("refinement")
    likelihood = _build_likelihood(
        latent, partition_sites(latent.regression_data.sites), iterate.theta, subsample=False
    )
    progress.record_step()
    iterate = maximise_posterior(
        likelihood,
        iterate.prior,
        iterate.position,
        _FINAL_TOLERANCE,
        _MAX_ITERATION_COUNT,
        progress.record_step,
    )
    return ModeWithDerivatives(
        iterate,
        *likelihood.compute_derivatives(
            iterate.theta, iterate.likelihood_value, _FINAL_INFORMATION_BLOCK_COUNT
        ),
    )


def _can_fit_per_cell_climatology(latent: LatentField) -> bool:
    """Return whether the cells have enough observations, with no censoring and no static covariate.

    Per-cell means would absorb a static covariate, so that its coefficient could not be identified.
    """
    counts = latent.observed.sum(axis=0)
    has_static_covariate = any(len(column) == 1 for column in latent.design_columns[1:])
    return (
        float(np.median(counts[counts > 0])) >= _MIN_CLIMATOLOGY_TIME_COUNT
        and not has_static_covariate
        and not latent.censoring
    )


class _SearchStageCache:
    """A disk cache of finished stages, keyed by a digest of their inputs. Disabled if `directory` is None."""

    def __init__(self, directory: str | Path | None, latent: LatentField, options: tuple) -> None:
        self._directory = directory
        digest = hashlib.sha256(
            repr((options, latent.layout.periods, compute_source_digest(__name__))).encode()
        )
        for array in (
            (latent.values, *latent.design_columns, latent.layout.regions, latent.layout.jacobians)
            if directory
            else ()
        ):
            digest.update(np.ascontiguousarray(array).data)
        self._key = digest.hexdigest()[:20]

    def load_or_compute[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        if self._directory is None:
            return function(*arguments)
        path = Path(self._directory) / f"{self._key}{function.__name__}"
        if (result := checkpoint.read_checkpoint(path)) is None:
            result = function(*arguments)
            checkpoint.write_checkpoint(path, result)
        return result


def find_mode(
    latent: LatentField,
    harmonics: Floats,
    alpha_range: tuple[float, float],
    pattern: bool | None,
    checkpoint_directory: str | Path | None,
    progress: FitProgress,
) -> tuple[LatentField, ModeWithDerivatives]:
    """Return the latent field with the selected mean model, and the posterior mode.

    The last of `latent.design_columns` must be the grid-wide `harmonics` (time, term).
    """
    cache = _SearchStageCache(checkpoint_directory, latent, (alpha_range, pattern))
    harmonic_count = harmonics.shape[1]
    per_cell_latent = replace(
        latent,
        design_columns=latent.design_columns[: len(latent.design_columns) - harmonic_count],
        per_cell_harmonics=harmonics,
    )
    allows_per_cell_mean = pattern is not False and _can_fit_per_cell_climatology(latent)
    if allows_per_cell_mean and (pattern or harmonic_count):
        latent = per_cell_latent
        pattern = False
    iterate = cache.load_or_compute(_run_coarse_search, latent, alpha_range, pattern, progress)
    if allows_per_cell_mean and iterate.prior.has_pattern:
        latent = per_cell_latent
        iterate = ScoringIterate(*iterate.prior.drop_pattern(iterate.position), iterate.likelihood_value)
    if latent.censoring:
        values, censoring, iterate = cache.load_or_compute(_impute_censored_values, latent, iterate, progress)
        latent = replace(latent, values=values, censoring=censoring)
    return latent, cache.load_or_compute(_refine_mode, latent, iterate, progress)
