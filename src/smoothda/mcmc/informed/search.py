"""The samplers' set-up: a multistart search for every mode with significant mass.

It has two stages. The short one is enough to choose a sampler and to start Hamiltonian chains. The informed
and the tempered samplers need every mode, so they complete it. Each stage starts from prior draws, and from
two kinds of point that target small basins: the best of a large sample, and points near the known modes.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import batched
from typing import NamedTuple

import numpy as np
import xarray as xr

from smoothda._utils.arrays import FLOAT_BYTES, validate_integer
from smoothda._utils.threads import limit_blas_threads
from smoothda.errors import NotConvergedError
from smoothda.mcmc.informed.mode import LinearisedMode
from smoothda.mcmc.informed.mode_registry import ModeRegistry
from smoothda.mcmc.informed.pilot import run_pilot_search
from smoothda.mcmc.informed.screening import SearchStart, draw_from_prior, screen_starts
from smoothda.problem import MAX_JACOBIAN_BYTES, InverseProblem

_MAX_RANK = 2048
_DEFAULT_START_COUNT = 256
_MIN_START_COUNT = 12
_SOLVE_BUDGET = 12_000  # for the default starts
_JACOBIAN_BUDGET = 300  # finite-difference Jacobians, used if they need more than _SOLVE_BUDGET solves
_SHORT_BUDGET_FRACTION = 0.25
_EXTENSION_FACTOR = 4  # multiplies the start count if there are several modes
_SCREENED_DRAWS_PER_START = 32  # only the best few are minimised
_STARTS_PER_EXTRA_START = 4  # regular starts per screened start, and per start near a mode
#: The starts of a batch do not see each other's modes. Its size must not depend on the number of workers.
_MAX_BATCH_SIZE = 16


class ModeSearchResult(NamedTuple):
    modes: list[LinearisedMode]  # in order of decreasing mass, each prepared for use as a proposal
    failure_reason: str  # empty if the search converged
    start_count: int


class ModeSearch:
    """A search from at least `start_count` starts, or from as many as a default budget of solves allows."""

    def __init__(
        self,
        problem: InverseProblem,
        start_count: int | None,
        max_rank: int | None,
        seed: int,
        progress: bool | None,
    ) -> None:
        start_count = None if start_count is None else validate_integer("starts", start_count)
        max_rank = None if max_rank is None else validate_integer("rank", max_rank)
        self.settings = {"starts": start_count, "rank": max_rank, "search_seed": seed}
        self._problem = problem
        row_bytes = FLOAT_BYTES * max(problem.observations.size, problem.prior.coefficient_count)
        self.max_rank = (
            min(max(MAX_JACOBIAN_BYTES // row_bytes, 1), _MAX_RANK) if max_rank is None else max_rank
        )
        jacobian_solve_count = 0 if problem.has_derivatives else 2 * problem.prior.dimension
        self._default_budget = max(_SOLVE_BUDGET, _JACOBIAN_BUDGET * jacobian_solve_count)
        self._solve_budget = self._default_budget if start_count is None else math.inf
        self._start_count = _DEFAULT_START_COUNT if start_count is None else start_count
        self._seed = seed
        self._progress = progress
        self._generator = np.random.default_rng(seed)
        self._registry: ModeRegistry | None = None
        self._spent_solve_count = 0  # by the regular starts
        self._screened_start_count = 0  # the start count after the last search for small basins
        self._short_result: ModeSearchResult | None = None
        self._complete_result: ModeSearchResult | None = None

    def _build_partial_result(self) -> xr.DataTree:
        modes = self._registry.modes if self._registry else []
        minima = [mode.minimum for mode in modes]
        states = np.reshape(
            [mode.cost.compute_state(mode.minimum.white) for mode in modes],
            (len(modes), self._problem.prior.dimension),
        )
        variables = {
            "state": (("mode", "coordinate"), states),
            "cost": ("mode", [minimum.cost for minimum in minima]),
        }
        return xr.DataTree.from_dict({"modes": xr.Dataset(variables)})

    @contextmanager
    def _show_progress(self, expected_solve_count: float) -> Iterator[None]:
        execution = self._problem.execution
        execution.build_partial_result = self._build_partial_result if execution.is_open else None
        initial_count = execution.request_count

        def estimate_fraction() -> float:
            solve_count = execution.request_count - initial_count
            return solve_count / max(expected_solve_count, 1.1 * solve_count)

        with execution.monitor.show_phase("Searching for modes", self._progress, estimate_fraction):
            yield

    def _run_prior_starts(self, registry: ModeRegistry, start_count: int, max_solve_count: float) -> None:
        """Search from prior draws until the totals reach `start_count` or exceed `max_solve_count`."""
        execution = self._problem.execution
        while (
            completed_count := registry.basins.start_count
        ) < start_count and not registry.exceeds_mode_limit:
            affordable_count = max(
                completed_count * (max_solve_count / max(self._spent_solve_count, 1) - 1),
                _MIN_START_COUNT - completed_count,
            )
            if affordable_count <= 0:
                break
            batch_size = math.ceil(
                min(affordable_count, start_count - completed_count, completed_count, _MAX_BATCH_SIZE)
            )
            initial_count = execution.request_count
            registry.search_from_starts(
                [SearchStart(draw_from_prior(registry.cost, self._generator)[0]) for _ in range(batch_size)]
            )
            self._spent_solve_count += execution.request_count - initial_count

    def _draw_near_mode(self, mode: LinearisedMode) -> SearchStart:
        """Return a point near `mode`, at a distance between the mode's width and the prior's."""
        mode_width = 1 / math.hypot(1, mode.directions.singular_values[0])
        distance = mode_width ** self._generator.random()
        return SearchStart(
            mode.minimum.white + distance * self._generator.standard_normal(len(mode.minimum.white))
        )

    def _search_small_basins(self, registry: ModeRegistry) -> None:
        def search_in_batches(starts: Iterable[SearchStart], from_prior: bool) -> None:
            for batch in batched(starts, _MAX_BATCH_SIZE, strict=False):
                registry.search_from_starts(batch, from_prior)

        start_count = registry.basins.start_count
        extra_count = start_count // _STARTS_PER_EXTRA_START
        if not extra_count or registry.exceeds_mode_limit or start_count == self._screened_start_count:
            return
        seed = int(self._generator.integers(2**62))
        draw_count = _SCREENED_DRAWS_PER_START * start_count
        with np.errstate(over="ignore", invalid="ignore"):
            search_in_batches(
                screen_starts(registry.cost, registry.modes[0], draw_count, extra_count, seed), True
            )
        search_in_batches(
            (
                self._draw_near_mode(registry.modes[index % len(registry.modes)])
                for index in range(extra_count)
            ),
            False,
        )
        self._screened_start_count = registry.basins.start_count

    def _build_result(self, registry: ModeRegistry) -> ModeSearchResult:
        failure_reason = registry.describe_failure()
        for mode in registry.modes:
            mode.prepare_proposal()
        return ModeSearchResult(list(registry.modes), failure_reason, registry.basins.start_count)

    def _compute_short_result(self) -> ModeSearchResult:
        if not self._problem.observations.size:
            return ModeSearchResult([], "", 0)
        if not self._problem.has_derivatives:
            self._problem.check_jacobian_size()
        # An interrupted attempt must not change the result.
        self._generator = np.random.default_rng(self._seed)
        self._spent_solve_count = self._screened_start_count = 0
        with self._show_progress(self._default_budget):
            try:
                cost, first_mode = run_pilot_search(self._problem, self.max_rank, self._generator)
            except (NotConvergedError, FloatingPointError) as error:
                return ModeSearchResult([], str(error), 0)
            self._registry = registry = ModeRegistry(cost, first_mode, self.max_rank)
            self._run_prior_starts(registry, self._start_count, _SHORT_BUDGET_FRACTION * self._solve_budget)
            self._search_small_basins(registry)
            return self._build_result(registry)

    def _compute_complete_result(self, registry: ModeRegistry) -> ModeSearchResult:
        if (
            registry.basins.start_count >= self._start_count
            and len(registry.modes) == 1
            and not registry.describe_failure()
        ):
            return self._build_result(registry)
        with self._show_progress(_EXTENSION_FACTOR * self._default_budget):
            self._run_prior_starts(registry, self._start_count, self._solve_budget)
            if len(registry.modes) == 1 and not registry.describe_failure():
                self._search_small_basins(registry)
            if len(registry.modes) > 1 or registry.describe_failure():
                self._run_prior_starts(
                    registry, _EXTENSION_FACTOR * self._start_count, _EXTENSION_FACTOR * self._solve_budget
                )
                self._search_small_basins(registry)
            if registry.describe_failure():
                self._run_prior_starts(
                    registry, _DEFAULT_START_COUNT, _EXTENSION_FACTOR * self._default_budget
                )
            return self._build_result(registry)

    @limit_blas_threads
    def run_short_stage(self) -> ModeSearchResult:
        """Return the modes that a few thousand solves find."""
        self._short_result = self._short_result or self._compute_short_result()
        return self._short_result

    @limit_blas_threads
    def run_both_stages(self) -> ModeSearchResult:
        """Return the modes, after more starts if there are several or they do not account for the mass."""
        if self._complete_result is None:
            short_result = self.run_short_stage()
            # Unset meanwhile, so that an interrupted search starts again.
            self._short_result = None
            self._complete_result = (
                self._compute_complete_result(self._registry) if self._registry else short_result
            )
            self._short_result = short_result
        return self._complete_result

    def has_small_basins(self) -> bool:
        return self._registry is not None and self._registry.has_small_basins()

    def run_latest_stage(self) -> ModeSearchResult:
        """Return the result of both stages if they have run, and otherwise that of the short one."""
        return self._complete_result or self.run_short_stage()
