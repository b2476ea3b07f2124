"""The warm-up: chains from the known modes run in windows that double, and are retuned after each.

The chains share one tuning, which is fitted to all of their draws. The warm-up ends when they overlap.
"""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from smoothda._utils.stream import RandomStream
from smoothda.mcmc.hamiltonian.metric import WindowDraws, fit_tuning
from smoothda.mcmc.hamiltonian.moves import HamiltonianMoves, HamiltonianState, Tuning, create_step_sizes
from smoothda.mcmc.informed.mode import LinearisedMode
from smoothda.problem import InverseProblem

_CHAIN_COUNTS = 4, 8  # the minimum, and the maximum if there are that many modes
_FIRST_WINDOW_LENGTH = 8
_STEP_SIZE_WINDOW_LENGTH = 24  # after the last change of the metric
#: Chains overlap if the variance between them is below this multiple of the variance within them.
MAX_SEPARATION = 1.0
#: By window length. A short window has few effective draws unless its chains mix well.
_SUFFICIENT_SEPARATIONS = {8: 0.0, 16: 0.0, 32: 0.2}
_TYPICAL_ITERATION_COUNT = 8 + 16 + 32 + 64
_JACOBIAN_SOLVE_FRACTION = 0.5  # relative to a window's solves
_JACOBIAN_COUNTS = 4, 32
_MAX_WINDOW_FLOAT_COUNT = 2**25
_INITIAL_TRAJECTORY_LENGTH = 1.5
_POOLED_UPDATE_COUNT = 40  # sets the gain of a step size that is the mean over chains
_STREAM_KEY = 2**31  # distinguishes these streams from those of the chains, which have the same seed


class WarmUpResult(NamedTuple):
    moves: HamiltonianMoves
    states: list[HamiltonianState]  # the last of each chain
    separation: float  # the largest ratio of variance between chains to variance within them


def _start_at_mode(problem: InverseProblem, mode: LinearisedMode, table_index: int) -> HamiltonianState:
    hierarchy = problem.hierarchy
    position = mode.tables[table_index].frame.centre if mode.tables else np.empty(0)
    theta = hierarchy.transform_from_position(position)[0]
    field = mode.cost.compute_state(mode.minimum.white)
    log_likelihood = problem.log_likelihood(field, theta.noise)
    coefficients = mode.cost.sd * mode.minimum.white
    return HamiltonianState(field, theta, log_likelihood, coefficients, position, create_step_sizes(problem))


class WarmUp:
    """The warm-up of `problem` from `modes`, which are in order of decreasing mass."""

    def __init__(
        self, problem: InverseProblem, modes: Sequence[LinearisedMode], max_rank: int, seed: int
    ) -> None:
        self._problem = problem
        self._max_rank = max_rank
        starts = [(mode, table_index) for mode in modes for table_index in range(len(mode.tables) or 1)]
        chain_count = int(np.clip(len(starts), *_CHAIN_COUNTS))
        self._states = [_start_at_mode(problem, *starts[index % len(starts)]) for index in range(chain_count)]
        self._streams = [RandomStream([seed, _STREAM_KEY, index]) for index in range(chain_count)]
        position_factor = modes[0].tables[0].frame.cholesky_factor if modes[0].tables else np.empty((0, 0))
        self._tuning = Tuning(modes[0].surrogate, position_factor, _INITIAL_TRAJECTORY_LENGTH)
        self._jacobian_solve_count = (
            len(modes[0].directions.vectors) if problem.has_derivatives else 2 * problem.prior.dimension
        )
        self._completed_counts = [0] * chain_count
        self._expected_count = _TYPICAL_ITERATION_COUNT + _STEP_SIZE_WINDOW_LENGTH

    def estimate_fraction(self) -> float:
        return float(np.mean(self._completed_counts)) / self._expected_count

    def _run_window(self, length: int) -> WindowDraws:
        """Advance and tune the chains, pool their step sizes, and return their draws after a transient."""
        moves = HamiltonianMoves(self._problem, self._tuning)
        float_count = length * len(self._states) * self._problem.prior.coefficient_count
        stride = min(math.ceil(float_count / _MAX_WINDOW_FLOAT_COUNT), length // 4)
        self._expected_count = max(
            self._expected_count, self._completed_counts[0] + length + _STEP_SIZE_WINDOW_LENGTH
        )

        def run_chain(index: int) -> list[HamiltonianState]:
            draws = []
            for iteration in range(length):
                moves.step(self._streams[index], self._states[index], tuning=True)
                self._completed_counts[index] += 1
                if iteration >= length // 4 and iteration % stride == 0:
                    draws.append(copy.copy(self._states[index]))
            return draws

        chains = self._problem.execution.map_tasks(run_chain, range(len(self._states)))
        for step_sizes in zip(*(state.step_sizes for state in self._states), strict=True):
            pooled_value = math.exp(np.mean([math.log(step_size.value) for step_size in step_sizes]))
            for step_size in step_sizes:
                step_size.value = pooled_value
                step_size.update_count = max(step_size.update_count // 2, _POOLED_UPDATE_COUNT)
        all_draws = [draw for chain in chains for draw in chain]
        return WindowDraws(
            np.array([[draw.coefficients for draw in chain] for chain in chains]),
            np.array([[draw.position for draw in chain] for chain in chains]),
            np.array([draw.misfit_gradient.gradient for draw in all_draws if draw.misfit_gradient]),
            np.array([draw.position_force for draw in all_draws if draw.position_force is not None]),
        )

    def run_windows(self, max_window_length: int) -> WarmUpResult:
        """Return the tuned moves, once the chains overlap or a window has the maximum length."""
        execution = self._problem.execution
        length = _FIRST_WINDOW_LENGTH
        while True:
            initial_count = execution.request_count
            draws = self._run_window(length)
            affordable_count = (
                _JACOBIAN_SOLVE_FRACTION
                * (execution.request_count - initial_count)
                / self._jacobian_solve_count
            )
            jacobian_count = int(np.clip(affordable_count, *_JACOBIAN_COUNTS))
            self._tuning, separation = fit_tuning(
                self._problem, draws, self._tuning, jacobian_count, self._max_rank
            )
            if length >= max_window_length or separation < _SUFFICIENT_SEPARATIONS.get(
                length, MAX_SEPARATION
            ):
                break
            length *= 2
        self._run_window(_STEP_SIZE_WINDOW_LENGTH)
        return WarmUpResult(HamiltonianMoves(self._problem, self._tuning), self._states, separation)
