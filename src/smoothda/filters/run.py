"""What the particle and ensemble Kalman filters share: the ensemble, and its forecast in each cycle."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from smoothda._utils.arrays import GIB, Floats, Mask, check_memory, validate_finite_array
from smoothda._utils.normals import create_sfc64_generator
from smoothda.covariances import Covariance, White, build_restricted_covariance
from smoothda.filters.collapse import CollapseMonitor
from smoothda.filters.proposals import ParticleForecast, StandardProposal, validate_model_output
from smoothda.filters.series import align_series
from smoothda.filters.state_space import ModelOrFactory, evaluate_at_cycle, resolve_model

MAX_ENSEMBLE_BYTES = 4 * GIB
_PROPOSAL_CACHE_SIZE = 4
type ProposalFactory = Callable[[Any, Covariance, Mask], StandardProposal]


class Analysis(NamedTuple):
    """The ensemble after assimilating one cycle's data, before any resampling or jitter."""

    particles: Floats  # (particle, state), read-only
    weights: Floats
    log_weights: Floats
    ess: float  # for a local filter, the mean over the state variables
    log_evidence: float  # of this cycle's data given the earlier data; NaN for a local filter
    collapsed: bool


def _flag_finite_rows(rows: Floats) -> Mask:
    return np.isfinite(np.einsum("ij->i", rows))


def flag_valid_particles(forecast: ParticleForecast, cycle: int, has_weight: Mask | bool = True) -> Mask:
    """Return which particles have a positive weight and a finite forecast. Raise if there are none."""
    is_valid = has_weight & _flag_finite_rows(forecast.states) & _flag_finite_rows(forecast.innovations)
    if forecast.process_noise is not None:
        is_valid &= _flag_finite_rows(forecast.process_noise)
    if not is_valid.any():
        raise FloatingPointError(
            f"no particle is valid at cycle {cycle}: each has a non-finite state or prediction, "
            "or zero likelihood"
        )
    return is_valid


def make_read_only_view(particles: Floats) -> Floats:
    view = particles.view()
    view.flags.writeable = False
    return view


class FilterRun:
    """The state of one run of a filter. A subclass adds the analysis step."""

    #: What a `CollapseWarning` advises.
    collapse_hint: str
    #: The number of observed cycles over which a collapse must persist.
    collapse_window_length: int

    def __init__(
        self,
        model: ModelOrFactory,
        data: Any,
        noise: Any,
        particle_count: int,
        seed: int,
        build_proposal: ProposalFactory = StandardProposal,
    ) -> None:
        self.model = model
        self.data_by_cycle, self._noise = align_series(model, data, noise)
        initial_model = resolve_model(model, 0)
        probe_states = np.asarray(initial_model.initial(create_sfc64_generator(0), 2))
        _, self.dimension = validate_finite_array(
            "the output of model.initial", probe_states, (2, None)
        ).shape
        max_row_length = max(self.dimension, *map(len, self.data_by_cycle))
        check_memory(
            f"{particle_count} particles of {max_row_length} values",
            particle_count * max_row_length,
            MAX_ENSEMBLE_BYTES,
            "use fewer particles",
        )
        first_draw, second_draw = (
            np.array(initial_model.propagate(create_sfc64_generator(probe_seed), probe_states.copy()))
            for probe_seed in (0, 1)
        )
        self.state_dtype = first_draw.dtype
        self.is_deterministic = np.array_equal(first_draw, second_draw)
        self.seed = seed
        self.generator = create_sfc64_generator(seed)
        self.particle_count = particle_count
        self.particles = validate_model_output(
            "initial", initial_model.initial(self.generator, particle_count), (particle_count, self.dimension)
        )
        self.uniform_log_weights = np.full(particle_count, -math.log(particle_count))
        self.uniform_weights = np.exp(self.uniform_log_weights)
        self._present_by_cycle = [~np.isnan(y) for y in self.data_by_cycle]
        observed_cycle_count = sum(bool(present.any()) for present in self._present_by_cycle)
        self.collapse_monitor = CollapseMonitor(
            max(min(self.collapse_window_length, observed_cycle_count), 1), self.collapse_hint
        )

        self._build_proposal = build_proposal
        self._is_time_invariant = initial_model is model and not callable(self._noise)
        self._proposals_by_mask: dict[bytes, StandardProposal] = {}
        self._next_check_cycle = 0

    def require_float_states(self, feature: str) -> None:
        if self.state_dtype.kind != "f":
            raise TypeError(
                f"{feature} requires float states, but model.propagate returned {self.state_dtype}"
            )

    def _create_proposal(self, cycle: int, present: Mask) -> StandardProposal:
        model = resolve_model(self.model, cycle)
        if not present.any():
            return StandardProposal(model, White(1.0), present)
        covariance = build_restricted_covariance(evaluate_at_cycle(self._noise, cycle), present)
        return self._build_proposal(model, covariance, present)

    def forecast_ensemble(self, cycle: int) -> tuple[StandardProposal, ParticleForecast]:
        """Return the proposal of `cycle`, and its forecast from `self.particles`."""
        present = self._present_by_cycle[cycle]
        key = present.tobytes()
        is_new = key not in self._proposals_by_mask or not self._is_time_invariant
        if is_new:
            if len(self._proposals_by_mask) >= _PROPOSAL_CACHE_SIZE:
                self._proposals_by_mask.clear()
            self._proposals_by_mask[key] = self._create_proposal(cycle, present)
        proposal = self._proposals_by_mask[key]
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            # A growing interval keeps the thorough check cheap, and still follows a state that changes.
            if proposal.observation_count and cycle >= self._next_check_cycle:
                proposal.check_model(self.particles[_flag_finite_rows(self.particles)])
                self._next_check_cycle = 10 * (cycle + 1)
            elif is_new:
                proposal.check_model(self.particles[_flag_finite_rows(self.particles)], is_thorough=False)
            y = self.data_by_cycle[cycle][present]
            return proposal, proposal.forecast_particles(self.generator, self.particles, y)

    def list_replacement_indices(self, forecast: ParticleForecast, cycle: int) -> np.ndarray | None:
        """Return indices that replace invalid particles by copies of valid ones, or None if all are valid."""
        if forecast.process_noise is None and math.isfinite(
            forecast.states.sum() + forecast.innovations.sum()
        ):
            return None
        is_valid = flag_valid_particles(forecast, cycle)
        return None if is_valid.all() else np.resize(np.flatnonzero(is_valid), self.particle_count)
