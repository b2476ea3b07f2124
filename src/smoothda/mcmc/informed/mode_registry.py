"""The modes that a multistart search has found, and the test of whether they account for the mass.

Most starts converge to a known mode by steps with that mode's Jacobian, at one solve per step. Only the other
starts need a full minimisation, so hundreds are affordable.

The search has *converged* when the modes that only one draw reached have negligible mass, which is the
Good-Turing estimate of the mass that no draw reached. The modes that few draws reached must also have little
mass, because another mode with an equally small basin is easily missed.
"""

import copy
import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import softmax

from smoothda._utils.arrays import Floats
from smoothda.errors import NotConvergedError
from smoothda.mcmc.informed.mode import LinearisedMode
from smoothda.mcmc.informed.pilot import MAX_ITERATION_COUNT, minimise_accurately
from smoothda.mcmc.informed.screening import COVERAGE_MARGIN, SearchStart
from smoothda.variational.basins import BasinRegistry
from smoothda.variational.cost import CostFunction, Minimum
from smoothda.variational.descent import minimise_cost
from smoothda.variational.fourdvar import is_same_minimum

_MAX_MODE_COUNT = 48
_MAX_UNVISITED_MASS = 0.005
_MIN_VISIT_COUNT = 8  # another mode with a basin of the same size is then missed once in 2⁸ searches
_MAX_RARELY_VISITED_MASS = 0.1
_MAX_LOG_MASS_DEFICIT = 10.0  # relative to the dominant mode
_COARSE_TOLERANCE = 1e-4
_SAME_MODE_DISTANCE = 1.0  # in sd of the posterior, as is the next
_CAPTURE_DISTANCE = 2.0
_NEAREST_MODE_COUNT = 2  # the known modes whose Jacobians are tried from each start
_CONTRACTION_FACTOR = 0.8  # each step must shorten the distance to the mode by this factor

#: The known or approximate minimum that a start reached, or the reason why it reached none.
type _DescentOutcome = Minimum | NotConvergedError | FloatingPointError


class ModeRegistry:
    """The modes of `cost` that have significant mass, in order of decreasing mass."""

    def __init__(self, cost: CostFunction, first_mode: LinearisedMode, max_rank: int) -> None:
        self.cost = cost
        self.problem = cost.problem
        self.max_rank = max_rank
        self.modes = [first_mode]
        self.basins = BasinRegistry(
            self._refine_minimum, partial(is_same_minimum, cost, distance=_SAME_MODE_DISTANCE)
        )
        self.basins.add_minimum(first_mode.minimum)

    @property
    def exceeds_mode_limit(self) -> bool:
        return len(self.modes) > _MAX_MODE_COUNT

    def _is_in_basin(self, mode: LinearisedMode, whitened: Floats, residual: Floats) -> bool:
        """Return whether steps with the Jacobian of `mode` reach it with a decreasing cost."""
        current_cost = self.cost.compute_value(whitened, residual)
        distance = math.inf
        while distance > _CAPTURE_DISTANCE:
            step = mode.directions.compute_step(whitened, residual, damping=0.0)
            step *= self.cost.compute_trusted_fraction(whitened, step)
            for step_fraction in (1, 0.5, 0.25):
                trial = whitened + step_fraction * step
                trial_residual = self.cost.compute_residual(trial)
                if (trial_cost := self.cost.compute_value(trial, trial_residual)) < current_cost:
                    break
            else:
                return False
            trial_distance = mode.directions.compute_posterior_norm(trial - mode.minimum.white)
            if not trial_distance < _CONTRACTION_FACTOR * distance:
                return False
            whitened, residual, current_cost, distance = trial, trial_residual, trial_cost, trial_distance
        return True

    def _find_local_minimum(self, start: SearchStart) -> Minimum:
        """Return a known minimum, or an approximate new one. It has no side effects."""
        cost = copy.copy(self.cost)  # it caches a derivative
        minimise_approximately = partial(
            minimise_cost,
            cost,
            tolerance=_COARSE_TOLERANCE,
            max_iterations=MAX_ITERATION_COUNT,
            approximate=True,
        )
        whitened = start.whitened
        if start.is_candidate:
            # A known mode's Jacobian, or a step along the gradient, would leave the feature that makes a
            # draw a candidate.
            whitened = minimise_approximately(whitened, "gauss-newton").white
        residual = cost.compute_residual(whitened)
        if cost.compute_value(whitened, residual) == math.inf:
            raise FloatingPointError("the forward model failed at the starting point: the cost is infinite")
        modes_by_distance = sorted(
            self.modes, key=lambda mode: float(np.linalg.norm(whitened - mode.minimum.white))
        )
        for mode in modes_by_distance[:_NEAREST_MODE_COUNT]:
            if self._is_in_basin(mode, whitened, residual):
                return mode.minimum
        minimum = minimise_approximately(whitened, None)
        known_minima = (basin.minimum for basin in self.basins.entries)
        return next(
            (known for known in known_minima if is_same_minimum(cost, known, minimum, _SAME_MODE_DISTANCE)),
            minimum,
        )

    def _descend_from_start(self, start: SearchStart) -> _DescentOutcome:
        try:
            return self._find_local_minimum(start)
        except (NotConvergedError, FloatingPointError) as error:
            return error

    def _refine_minimum(self, outcome: _DescentOutcome) -> Minimum:
        if isinstance(outcome, Exception):
            raise outcome
        if basin := self.basins.find_basin(outcome):
            return basin.minimum
        # Copy the cost, because minimisation adapts its finite-difference step to this location.
        return minimise_accurately(copy.copy(self.cost), outcome.white)

    def _can_have_significant_mass(self, minimum: Minimum) -> bool:
        """Return whether the likelihood at `minimum`, an upper bound on its mass, is significant."""
        residual = self.problem.compute_residual(self.cost.compute_state(minimum.white))
        misfit = float(residual @ residual)
        noise = self.cost.theta.noise
        if "noise" in self.problem.hierarchy.hyperpriors:
            noise = max(noise, misfit / len(residual))
        return (
            self.problem.convert_misfit_to_log_likelihood(misfit, noise)
            > self.modes[0].log_mass - _MAX_LOG_MASS_DEFICIT
        )

    def _add_mode(self, minimum: Minimum) -> None:
        try:
            self.modes.append(LinearisedMode(self.cost, minimum, self.max_rank))
        except FloatingPointError as error:
            # Its mass is unknown, so `describe_failure` must treat it like a stalled minimisation.
            self.basins.record_failure(NotConvergedError(str(error), minimum))
        self.modes.sort(key=lambda mode: -mode.log_mass)
        self.modes = [
            mode for mode in self.modes if mode.log_mass > self.modes[0].log_mass - _MAX_LOG_MASS_DEFICIT
        ]

    def search_from_starts(self, starts: Sequence[SearchStart], from_prior: bool = True) -> None:
        """Minimise from `starts`, and add each new minimum to `modes` if it has significant mass."""
        if self.exceeds_mode_limit:
            return
        with np.errstate(over="ignore", invalid="ignore"):
            for outcome in self.problem.execution.map_tasks(self._descend_from_start, starts):
                previous_basin_count = len(self.basins.entries)
                self.basins.minimise_from(outcome, counted=from_prior)
                for basin in self.basins.entries[previous_basin_count:]:
                    if self._can_have_significant_mass(basin.minimum):
                        self._add_mode(basin.minimum)

    def has_small_basins(self) -> bool:
        """Return whether nearly all converged starts reached minima of negligible mass."""
        minimum_ids = {id(mode.minimum) for mode in self.modes}
        visit_counts = np.array([basin.visit_count for basin in self.basins.entries])
        is_mode = [id(basin.minimum) in minimum_ids for basin in self.basins.entries]
        return bool(_MIN_VISIT_COUNT * visit_counts[is_mode].sum() < visit_counts.sum())

    def describe_failure(self) -> str:
        """Return the reason why the search has not converged, or "" if it has."""
        start_count = self.basins.start_count
        if self.exceeds_mode_limit:
            return f"{start_count} starts found more than {_MAX_MODE_COUNT} modes, which may form a continuum"
        visits_by_minimum = {id(basin.minimum): basin.visit_count for basin in self.basins.entries}
        visit_counts = np.array([visits_by_minimum[id(mode.minimum)] for mode in self.modes])
        mass_fractions = softmax([mode.log_mass for mode in self.modes])
        unvisited_mass = mass_fractions @ (visit_counts <= 1)
        if start_count > 1 and unvisited_mass > _MAX_UNVISITED_MASS:
            return f"modes reached by at most 1 of {start_count} starts have {unvisited_mass:.0%} of the mass"
        min_visit_count = min(_MIN_VISIT_COUNT, start_count // _MIN_VISIT_COUNT)
        rarely_visited_mass = mass_fractions @ (visit_counts < min_visit_count)
        if rarely_visited_mass > _MAX_RARELY_VISITED_MASS:
            return (
                f"modes reached by fewer than {min_visit_count} of {start_count} starts "
                f"have {rarely_visited_mass:.0%} of the mass"
            )
        stalled_minimum = self.basins.best_unconverged_iterate
        if (
            stalled_minimum is not None
            and stalled_minimum.cost < min(mode.minimum.cost for mode in self.modes) + COVERAGE_MARGIN
        ):
            distances = [
                mode.directions.compute_posterior_norm(stalled_minimum.white - mode.minimum.white)
                for mode in self.modes
            ]
            if min(distances) > COVERAGE_MARGIN:
                return (
                    f"a minimisation stalled at cost {stalled_minimum.cost:.4g}, comparable to the modes', "
                    f"but {min(distances):.3g} sd from the nearest mode"
                )
        return ""
