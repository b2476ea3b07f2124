"""The Hamiltonian kernel: a short mode search, a warm-up, and then moves with a fixed tuning."""

import copy
from collections.abc import Mapping
from functools import cached_property, partial

from smoothda._utils.arrays import validate_integer
from smoothda._utils.conventions import Seed, resolve_seed
from smoothda._utils.stream import RandomStream
from smoothda._utils.threads import limit_blas_threads
from smoothda.errors import NotConvergedError
from smoothda.mcmc.field_kernel import FieldKernel
from smoothda.mcmc.hamiltonian.moves import HamiltonianState, list_move_names
from smoothda.mcmc.hamiltonian.warm_up import WarmUp, WarmUpResult
from smoothda.mcmc.informed.mode import describe_unvisited_modes
from smoothda.mcmc.informed.search import ModeSearch
from smoothda.mcmc.kernel import MoveOutcomes
from smoothda.problem import InverseProblem

#: Each coordinate of a non-Gaussian posterior can mix at its own rate, so a small state is recorded whole.
_MAX_FULLY_TRACKED_DIMENSION = 64


class Hamiltonian(FieldKernel):
    """A kernel for `sample`: Hamiltonian Monte Carlo for a connected posterior, however far from Gaussian.

    A warm-up adapts its metric, step size and trajectory length, so the chains need little burn-in. If the
    model has no adjoint, its moves are pCN steps around the adapted Gaussian. Its chains start at different
    modes, so pass `until` to `sample`, which raises `NotConvergedError` if they stay apart.

    Parameters
    ----------
    problem : InverseProblem
        The problem whose posterior is sampled.
    starts, rank, seed, progress : optional
        As for `Informed`. They apply to the warm-up too.
    track : mapping, optional
        The name and the flat index of each coordinate to record. By default all of a state that has at most
        64, and otherwise eight.
    max_window : int
        The maximum length of a warm-up window, in iterations. Windows double until the chains overlap.
    """

    probe_steps = 2
    extension_fraction = 0.1
    mixing_draw_count = 2000

    def __init__(
        self,
        problem: InverseProblem,
        starts: int | None = None,
        rank: int | None = None,
        seed: Seed = 0,
        track: Mapping[str, int] | None = None,
        progress: bool | None = None,
        max_window: int = 256,
    ) -> None:
        self._seed = resolve_seed(seed)
        self._progress = progress
        self._max_window = validate_integer("max_window", max_window)
        super().__init__(problem, track, max_window=self._max_window)
        self.search = ModeSearch(problem, starts, rank, self._seed, progress)
        self.settings |= self.search.settings
        if not self._has_data:
            raise ValueError("Hamiltonian needs at least one observation, but all are missing: use posterior")
        self.moves = list_move_names(problem)

    def _count_default_tracked(self) -> int:
        is_small = self.prior.dimension <= _MAX_FULLY_TRACKED_DIMENSION
        return self.prior.dimension if is_small else super()._count_default_tracked()

    @cached_property
    @limit_blas_threads
    def _warm_up_result(self) -> WarmUpResult:
        modes, failure_reason, _ = self.search.run_latest_stage()
        if not modes:
            raise NotConvergedError(f"the search found no mode to start from: {failure_reason}. Use Tempered")
        if len(modes) > 1:
            self.describe_missing_mass = partial(describe_unvisited_modes, modes)
        warm_up = WarmUp(self.problem, modes, self.search.max_rank, self._seed)
        with self.problem.execution.monitor.show_phase(
            "Warming up", self._progress, warm_up.estimate_fraction
        ):
            return warm_up.run_windows(self._max_window)

    def prepare(self) -> None:
        _ = self._warm_up_result

    @property
    def separation(self) -> float:
        """The largest ratio of variance between the warm-up's chains to variance within them."""
        return self._warm_up_result.separation

    def start_chain(self, index: int) -> HamiltonianState:
        states = self._warm_up_result.states
        return copy.deepcopy(states[index % len(states)])

    def start(self, stream: RandomStream) -> HamiltonianState:
        """Return a state drawn from the prior, with the warm-up's step sizes."""

        def draw_state() -> HamiltonianState:
            position = self.hierarchy.transform_to_position(self.hierarchy.draw(stream.generator))
            theta = self.hierarchy.transform_from_position(position)[0]
            sd = self.prior.compute_coefficient_sd(theta)
            coefficients = sd * stream.draw_normals(len(sd))
            field = self.prior.compute_state(coefficients)
            log_likelihood = self.problem.log_likelihood(field, theta.noise)
            return HamiltonianState(
                field, theta, log_likelihood, coefficients, position, self.start_chain(0).step_sizes
            )

        return self.draw_valid_state(draw_state)

    def step(self, stream: RandomStream, state: HamiltonianState, tuning: bool) -> MoveOutcomes:
        # The step size that all chains share is more precise than one chain's adaptation would be.
        return self._warm_up_result.moves.step(stream, state, tuning=False)
