"""The `Kernel` protocol that the chain driver requires, the Metropolis test and step-size adaptation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from smoothda._utils.stream import RandomStream

OUTCOMES = REJECTED, ACCEPTED, FAILED = range(3)

#: The move index and the outcome of each proposal in a step.
MoveOutcomes = tuple[tuple[int, int], ...]

# The n-th update of a step size has the gain _GAIN_SCALE / (n + _GAIN_OFFSET)^_GAIN_EXPONENT.
_GAIN_SCALE = 2
_GAIN_OFFSET = 8
_GAIN_EXPONENT = 0.6


class Kernel(Protocol):
    """A Markov kernel. It holds no chain state, so several chains can share it.

    A state is plain data with an attribute `field`: the vector whose moments the driver accumulates. A step
    that changes the field must bind a new array to it.

    A kernel may also define:

    - `field_size`, the field's length, so that a run that exceeds the memory limit is rejected at the start;
    - `problem`, an `InverseProblem`, whose solves can then be counted, limited and sent to workers;
    - `prepare()`, a set-up that the chains share. Its solves are logged, so that it can be resumed;
    - `start_chain(index)`, which replaces `start` for chains that continue a warm-up;
    - `extension_fraction`, by which chains grow between tests of the stopping rule. By default 0.5;
    - `mixing_draw_count`, after which chains that are still far apart are abandoned;
    - `describe_missing_mass(states)`, the reason to distrust converged chains with these states, or "";
    - `label(groups)`, which adds metadata to the groups of a result;
    - `compute_signature(field)`, a vector that depends on the model and the data at `field`. It verifies a
      checkpoint, which otherwise resumes only on a processor that rounds identically;
    - `check_thread_safety(thread_count)`, which raises ValueError if chains cannot run concurrently.
    """

    quantities: tuple[str, ...]  # the names of the values that `record` returns
    moves: tuple[str, ...]
    settings: dict[str, Any]  # stored with the result

    def start(self, stream: RandomStream) -> Any:
        """Return the initial state of a chain."""

    def step(self, stream: RandomStream, state: Any, tuning: bool) -> MoveOutcomes:
        """Update `state` in place and return the moves' outcomes. `tuning` is true during burn-in."""

    def record(self, state: Any) -> Sequence[float]:
        """Return the value of each of `quantities` at `state`."""


def apply_metropolis_test(uniform: float, log_ratio: float) -> int:
    """Return ACCEPTED or REJECTED for the log acceptance ratio, or FAILED if it is NaN (a failed solve)."""
    if math.log(uniform) <= log_ratio:
        return ACCEPTED
    return FAILED if math.isnan(log_ratio) else REJECTED


@dataclass(slots=True)
class StepSize:
    """A step size that Robbins-Monro updates adapt to the acceptance rate `target_rate`. None fixes it."""

    value: float
    target_rate: float | None
    maximum: float = 1.0
    update_count: int = 0

    @classmethod
    def create_fixed_or_adaptive(
        cls, fixed_value: float | None, initial_value: float, target_rate: float, maximum: float = 1.0
    ) -> StepSize:
        """Return a fixed step size, or an adaptive one from `initial_value` if `fixed_value` is None."""
        if fixed_value is None:
            return cls(initial_value, target_rate, maximum)
        if not 0 < fixed_value <= maximum:
            raise ValueError(f"step size must be in (0, {maximum}], got {fixed_value}")
        return cls(fixed_value, None, maximum)

    def tune(self, outcome: int) -> None:
        if self.target_rate is None:
            return
        self.update_count += 1
        # The outcome, unlike the acceptance probability, is the same on every processor.
        rate_error = (outcome == ACCEPTED) - self.target_rate
        log_change = rate_error * _GAIN_SCALE / (self.update_count + _GAIN_OFFSET) ** _GAIN_EXPONENT
        self.value = min(self.value * math.exp(log_change), self.maximum)
