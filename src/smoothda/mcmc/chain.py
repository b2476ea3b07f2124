"""A single chain: its state, thinned trace, outcome counts, running moments and a sample of full states."""

import math
import time

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda._utils.jit import compile_cached
from smoothda._utils.stream import RandomStream
from smoothda.mcmc.kernel import OUTCOMES, Kernel
from smoothda.mcmc.predictive import StoredDraw, count_affordable_draws

_CHECKED_STATE_COUNT = 100
_MIN_REFERENCE_INTERVAL = 8  # iterations


@compile_cached
def _accumulate_moments(
    mean: Floats, squared_deviations: Floats, field: Floats, previous_count: int, total_count: int
) -> None:
    """Apply Welford's update for a `field` that was constant from `previous_count` to `total_count`."""
    weight = (total_count - previous_count) / total_count
    for i in range(len(mean)):
        deviation = field[i] - mean[i]
        mean[i] += weight * deviation
        squared_deviations[i] += weight * previous_count * deviation * deviation


def count_trace_columns(kernel: Kernel) -> int:
    """Return the length of a trace row: the quantities, then a count for each outcome of each move."""
    return len(kernel.quantities) + len(OUTCOMES) * len(kernel.moves)


class ThinnedFields[Item]:
    """From `min_count` to twice as many equally spaced fields of a sequence whose length is unknown."""

    def __init__(self, min_count: int, interval: int = 1) -> None:
        self._min_count = min_count
        self._interval = interval
        self.fields_by_count: dict[int, Item] = {}
        #: The position in the sequence, counted from 1, of the next field to store.
        self.next_count = interval if min_count else math.inf

    def store_field(self, field: Item) -> None:
        self.fields_by_count[int(self.next_count)] = field
        # Dropping every second field keeps the spacing uniform for any final length.
        if len(self.fields_by_count) == 2 * self._min_count:
            self.fields_by_count = dict(list(self.fields_by_count.items())[1::2])
            self._interval *= 2
        self.next_count += self._interval


class Chain:
    """A Markov chain and its output. It holds only plain data, so that a checkpoint can pickle it."""

    def __init__(
        self,
        kernel: Kernel,
        seed: int,
        index: int,
        burn_in: int,
        thin: int,
        stored_state_count: int,
        reference_state_count: int = 0,
    ) -> None:
        self.stream = RandomStream([seed, index])
        self.state = (
            kernel.start_chain(index) if hasattr(kernel, "start_chain") else kernel.start(self.stream)
        )
        self.burn_in = burn_in
        self.thin = thin

        self.iteration_count = 0
        self.target_iteration_count = 0
        self.cpu_seconds = 0.0
        self.outcome_counts = [0] * (len(OUTCOMES) * len(kernel.moves))
        self.trace = np.empty((0, count_trace_columns(kernel)))
        self.stored_states = ThinnedFields[Floats](stored_state_count)
        #: For the kernel's test for missing modes, whatever `stored_state_count` is.
        self.checked_states = ThinnedFields[Floats](
            _CHECKED_STATE_COUNT * hasattr(kernel, "describe_missing_mass")
        )
        #: For the predictive groups, keyed by the number of recorded draws.
        self.stored_draws = ThinnedFields[StoredDraw](min(stored_state_count, count_affordable_draws(kernel)))
        self._current_outputs: Floats | None = None
        #: For verifying a checkpoint. They include burn-in, and each costs a solve.
        self.reference_states = ThinnedFields[Floats](reference_state_count, _MIN_REFERENCE_INTERVAL)

        # A field enters the running sums when the chain leaves it, weighted by its holding time.
        self._current_field = self.state.field
        self._accumulated_count = 0
        self._mean = np.zeros_like(self._current_field)
        self._squared_deviations = np.zeros_like(self._current_field)

    def extend(self, target_iteration_count: int) -> None:
        """Extend the trace to hold `target_iteration_count` iterations, burn-in included."""
        self.target_iteration_count = target_iteration_count
        extra_row_count = target_iteration_count // self.thin - len(self.trace)
        self.trace = np.pad(self.trace, [(0, extra_row_count), (0, 0)])

    def compute_moments(self) -> tuple[Floats, Floats]:
        """Return the field's mean and variance over all iterations after burn-in."""
        mean = self._mean.copy()
        squared_deviations = self._squared_deviations.copy()
        total_count = self.iteration_count - self.burn_in
        _accumulate_moments(
            mean, squared_deviations, self._current_field, self._accumulated_count, total_count
        )
        return mean, squared_deviations / total_count

    def advance(self, kernel: Kernel, end_iteration: int) -> None:
        """Run until `end_iteration` iterations are complete, which is at most `target_iteration_count`."""
        start_time = time.thread_time()
        state = self.state
        outcome_type_count = len(OUTCOMES)
        for _ in range(end_iteration - self.iteration_count):
            for move_index, outcome in kernel.step(self.stream, state, self.iteration_count < self.burn_in):
                self.outcome_counts[outcome_type_count * move_index + outcome] += 1
            if state.field is not self._current_field:
                self._replace_current_field(state.field)
                if self.stored_draws.next_count < math.inf:
                    self._current_outputs = kernel.problem.execution.recall_outputs(state.field)  # type: ignore[attr-defined]
            self.iteration_count += 1
            if self.iteration_count % self.thin == 0:
                self.trace[self.iteration_count // self.thin - 1] = [
                    *kernel.record(state),
                    *self.outcome_counts,
                ]
                if (
                    self.iteration_count // self.thin - self.burn_in // self.thin
                    == self.stored_draws.next_count
                ):
                    self.stored_draws.store_field(
                        StoredDraw(state.field, state.theta.noise, self._current_outputs)
                    )
            for states in (self.stored_states, self.checked_states):
                if self.iteration_count - self.burn_in == states.next_count:
                    states.store_field(state.field)
            if self.iteration_count == self.reference_states.next_count:
                self.reference_states.store_field(state.field)
        self.cpu_seconds += time.thread_time() - start_time

    def _replace_current_field(self, field: Floats) -> None:
        total_count = self.iteration_count - self.burn_in
        if total_count > self._accumulated_count:
            _accumulate_moments(
                self._mean,
                self._squared_deviations,
                self._current_field,
                self._accumulated_count,
                total_count,
            )
            self._accumulated_count = total_count
        self._current_field = field
