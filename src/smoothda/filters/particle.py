"""Sequential importance sampling with resampling, and its local approximation.

Weights are stored as logarithms. A particle with a non-finite state or prediction gets zero weight.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from smoothda._utils.arrays import Floats, validate_choice, validate_integer
from smoothda._utils.conventions import Seed, resolve_seed
from smoothda._utils.normals import draw_standard_normals
from smoothda.filters.collapse import compute_deduplicated_ess
from smoothda.filters.implicit import ImplicitProposal
from smoothda.filters.localisation import Localisation, TaperBuilder
from smoothda.filters.proposals import Likelihood, LikelihoodProposal, OptimalProposal, StandardProposal
from smoothda.filters.regularisation import Regulariser
from smoothda.filters.resampling import RESAMPLING_SCHEMES
from smoothda.filters.run import (
    Analysis,
    FilterRun,
    ProposalFactory,
    flag_valid_particles,
    make_read_only_view,
)
from smoothda.filters.state_space import ModelOrFactory
from smoothda.filters.summary import EnsembleStatistics, compute_weighted_moments, summarise_analyses
from smoothda.filters.transport import LocalAnalysis

_PROPOSAL_CLASSES = {"standard": StandardProposal, "optimal": OptimalProposal, "implicit": ImplicitProposal}
_DEFAULT_LOCAL_JITTER = 0.2  # for a deterministic model


class _ParticleFilter(FilterRun):
    collapse_hint = (
        'Set localisation or proposal="optimal", or increase particles. If the noise is weak, set jitter'
    )
    collapse_window_length = 10

    def run_global_filter(
        self, resampling: str, threshold: float, jitter: float | None
    ) -> Iterator[Analysis]:
        regulariser = Regulariser(self, jitter)
        log_weights = self.uniform_log_weights
        for cycle, y in enumerate(self.data_by_cycle):
            proposal, forecast = self.forecast_ensemble(cycle)
            with np.errstate(over="ignore", invalid="ignore"):
                whitened_innovations = proposal.whiten_innovations(forecast.innovations)
                log_weights = log_weights + (
                    proposal.compute_log_likelihoods(whitened_innovations)
                    if forecast.log_densities is None
                    else forecast.log_densities.sum(axis=1)
                )
                is_valid = flag_valid_particles(forecast, cycle, np.isfinite(log_weights))
                particles = proposal.finish_step(self.generator, forecast, y[proposal.present])
            log_weights = np.where(is_valid, log_weights, -np.inf)
            max_log_weight = log_weights.max()
            weights = np.exp(log_weights - max_log_weight)
            log_evidence = max_log_weight + math.log(weights.sum())
            weights /= weights.sum()
            log_weights = log_weights - log_evidence
            ess = float(1 / (weights @ weights))

            if proposal.observation_count:
                duplicates_persist = jitter == 0 and self.is_deterministic and self.state_dtype.kind == "f"
                self.collapse_monitor.record_cycle(
                    cycle,
                    compute_deduplicated_ess(particles[is_valid], weights[is_valid])
                    if duplicates_persist
                    else ess,
                    whitened_innovations if is_valid.all() else whitened_innovations[is_valid],
                )
            is_collapsed = self.collapse_monitor.is_collapsed
            yield Analysis(
                make_read_only_view(particles), weights, log_weights, ess, log_evidence, is_collapsed
            )

            # Both branches copy, because the model may modify the particles in place.
            if ess < threshold * self.particle_count:
                ancestors = RESAMPLING_SCHEMES[resampling](weights, self.generator)
                self.particles = regulariser.build_offspring(particles, log_weights, ancestors)
                log_weights = self.uniform_log_weights
            else:
                self.particles = particles.copy()

    def _add_independent_jitter(self, particles: Floats, jitter: float) -> Floats:
        """Replace the fraction `jitter`² of each variable's variance with noise, preserving its moments."""
        mean, variance = compute_weighted_moments(particles, self.uniform_weights)
        noise = np.sqrt(variance) * draw_standard_normals(self.generator, particles.size).reshape(
            particles.shape
        )
        return mean + math.sqrt(1 - jitter**2) * (particles - mean) + jitter * (noise - noise.mean(axis=0))

    def run_local_filter(self, tapers: TaperBuilder, jitter: float | None) -> Iterator[Analysis]:
        local_analysis = LocalAnalysis(self.dimension, self.particle_count, self.is_deterministic)
        if jitter is None:
            jitter = _DEFAULT_LOCAL_JITTER if self.is_deterministic else 0.0
        for cycle, y in enumerate(self.data_by_cycle):
            proposal, forecast = self.forecast_ensemble(cycle)
            if (indices := self.list_replacement_indices(forecast, cycle)) is not None:
                forecast = forecast.select_particles(indices)
            states, ess = forecast.states, float(self.particle_count)
            if proposal.observation_count:
                taper = tapers.get_taper(cycle, proposal.present)
                if forecast.log_densities is None:
                    whitened_innovations = proposal.symmetric_whitener(forecast.innovations)
                    states, ess = local_analysis.assimilate_innovations(taper, states, whitened_innovations)
                else:
                    whitened_innovations = proposal.whiten_innovations(forecast.innovations)
                    states, ess = local_analysis.assimilate_log_densities(
                        taper, states, forecast.innovations, forecast.log_densities
                    )
                self.collapse_monitor.record_cycle(cycle, ess, whitened_innovations)
            particles = proposal.finish_step(
                self.generator, forecast._replace(states=states), y[proposal.present]
            )
            yield Analysis(
                make_read_only_view(particles),
                self.uniform_weights,
                self.uniform_log_weights,
                ess,
                math.nan,
                self.collapse_monitor.is_collapsed,
            )
            has_jitter = jitter and proposal.observation_count
            self.particles = (
                self._add_independent_jitter(particles, jitter) if has_jitter else particles.copy()
            )


def _select_proposal(name: str, noise: Any, likelihood: Likelihood | None, is_local: bool) -> ProposalFactory:
    validate_choice("proposal", name, _PROPOSAL_CLASSES)
    if (noise is None) == (likelihood is None):
        raise TypeError(f"pass either noise or likelihood, got {'neither' if noise is None else 'both'}")
    if is_local and name == "implicit":
        raise ValueError('localisation requires proposal="standard" or "optimal", got "implicit"')
    if likelihood is None:
        return _PROPOSAL_CLASSES[name]
    if name != "standard":
        raise ValueError(
            f'likelihood requires proposal="standard", got "{name}", which needs Gaussian errors'
        )
    if not callable(likelihood):
        raise TypeError(f"likelihood must be a function of (values, predictions), got {likelihood!r}")
    if getattr(likelihood, "has_labels", False):
        raise ValueError(
            "a filter cannot align a likelihood's labelled parameters: pass NumPy arrays in the model's order"
        )
    return partial(LikelihoodProposal, likelihood)


def _start_filter(
    model: ModelOrFactory,
    data: ArrayLike,
    noise: Any,
    particles: int,
    likelihood: Likelihood | None,
    proposal: str,
    resampling: str,
    threshold: float,
    localisation: Localisation | None,
    jitter: float | None,
    seed: Seed,
) -> tuple[FilterRun, Iterator[Analysis]]:
    """Validate the arguments of `analyses`, and return the run and its lazy sequence of analyses."""
    validate_choice("resampling", resampling, RESAMPLING_SCHEMES)
    if not 0 <= threshold <= 1:
        raise ValueError(f"threshold must be between 0 and 1, got {threshold}")
    if jitter is not None and not 0 <= jitter <= 1:
        raise ValueError(f"jitter must be between 0 and 1, got {jitter}")
    build_proposal = _select_proposal(proposal, noise, likelihood, localisation is not None)
    particle_count = validate_integer("particles", particles)
    run = _ParticleFilter(
        model, data, 1.0 if noise is None else noise, particle_count, resolve_seed(seed), build_proposal
    )
    if localisation is None:
        return run, run.run_global_filter(resampling, threshold, jitter)
    run.require_float_states("localisation")
    return run, run.run_local_filter(TaperBuilder(localisation, run.dimension), jitter)


def analyses(
    model: ModelOrFactory,
    data: ArrayLike,
    noise: Any = None,
    particles: int = 400,
    *,
    likelihood: Likelihood | None = None,
    proposal: str = "standard",
    resampling: str = "systematic",
    threshold: float = 0.5,
    localisation: Localisation | None = None,
    jitter: float | None = None,
    seed: Seed = 0,
) -> Iterator[Analysis]:
    """Run a particle filter and yield the analysis ensemble of each cycle.

    Parameters
    ----------
    model : StateSpace, or a function of the cycle index that returns one
        Any object with the same functions is accepted. Cycle 0 propagates the initial state to the time of
        the first observations.
    data : array, shape (cycles, observations), or a list of vectors
        The observations, with NaN for missing values.
    noise : float, array or Covariance, or a function of the cycle index that returns one
        The covariance of one cycle's Gaussian observation errors. Pass either this or `likelihood`.
    particles : int
        The ensemble size.
    likelihood : callable, optional
        Maps (values, predictions), both of shape (particles, observations), to pointwise log densities, as
        `scipy.stats.poisson.logpmf` does. Its output is ignored where a value is missing.
    proposal : {"standard", "optimal", "implicit"}
        The proposal distribution. "optimal" requires linear observations, and a model with `drift` and
        `cross_covariance`. "implicit" allows nonlinear ones, and requires `drift` and `process_covariance`.
    resampling : {"systematic", "multinomial"}
        The resampling scheme of a global filter.
    threshold : float
        A global filter resamples when its ESS falls below this fraction of `particles`.
    localisation : Localisation, optional
        Selects the local filter, which is approximate but scales to high dimensions.
    jitter : float, optional
        The sd of the noise added after resampling or a local analysis, as a fraction of the ensemble spread.
        By default a global filter jitters only the directions that the model's noise does not reach, such as
        static parameters, and a local filter uses 0.2 if the model is deterministic. 0 disables it.
    seed : int, numpy.random.Generator or None
        The random seed. None draws one from system entropy.

    Returns
    -------
    iterator of Analysis
        Each has the `particles` (particles, state), their `weights` and `log_weights`, the `ess`, the cycle's
        `log_evidence`, and whether the filter has `collapsed`.

    Warns
    -----
    CollapseWarning
        At the first cycle in which a collapse is detected.
    """
    options = likelihood, proposal, resampling, threshold, localisation, jitter, seed
    return _start_filter(model, data, noise, particles, *options)[1]


def particle_filter(
    model: ModelOrFactory,
    data: ArrayLike,
    noise: Any = None,
    particles: int = 400,
    *,
    likelihood: Likelihood | None = None,
    truth: ArrayLike | None = None,
    proposal: str = "standard",
    resampling: str = "systematic",
    threshold: float = 0.5,
    localisation: Localisation | None = None,
    jitter: float | None = None,
    seed: Seed = 0,
    progress: bool | None = None,
) -> xr.Dataset:
    """Run a particle filter and return summary statistics of each cycle.

    Parameters
    ----------
    model, data, noise, particles, likelihood, proposal, resampling, threshold, localisation, jitter, seed
        As for `analyses`.
    truth : array, shape (cycles, state), optional
        The true states, against which the filter is scored. NaN marks a value to omit from the scores.
    progress : bool, optional
        Whether to show a progress bar. By default it is shown only on a terminal.

    Returns
    -------
    xarray.Dataset
        `mean` and `variance` (cycle, state). By cycle: `spread`, `ess` and `collapsed`; for a global filter
        `largest_weight` and `log_evidence`; and if `truth` is given, `rmse` and `crps`. The sum of
        `log_evidence` is `log_marginal_likelihood`, whose exponential is unbiased if nothing is jittered. The
        attribute `collapsed` is 1 if a collapse was detected in any cycle.

    Warns
    -----
    CollapseWarning
        If a collapse is detected.
    """
    options = likelihood, proposal, resampling, threshold, localisation, jitter, seed
    run, steps = _start_filter(model, data, noise, particles, *options)
    return summarise_analyses(run, steps, EnsembleStatistics(run, data, truth), progress)
