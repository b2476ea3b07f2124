"""Adaptive Metropolis for a low-dimensional density.

The proposal covariance is estimated from the last three quarters of the chain, and its scale is adapted to an
acceptance rate of 0.234. Both adaptations diminish as the chain grows. They continue after burn-in, so that
the proposal also adapts to a ridge that the chain reaches late.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda._utils.stream import RandomStream
from smoothda._utils.threads import require_thread_safety
from smoothda.mcmc.kernel import ACCEPTED, MoveOutcomes, apply_metropolis_test

ADAPTATION_INTERVAL = 100  # steps per block, between updates of the proposal
_TARGET_ACCEPTANCE_RATE = 0.234
_OPTIMAL_SCALE = 2.38  # divided by √dimension, for a Gaussian target
_MAX_HISTORY_LENGTH = 4000
_SHRINKAGE_POINTS_PER_DIMENSION = 10  # the weight of the previous covariance, as a sample size


class Target(Protocol):
    """A low-dimensional density to sample."""

    names: tuple[str, ...]
    settings: dict[str, Any]

    def log_density(self, position: Floats) -> float:
        """Return the log density up to a constant. May wrap periodic coordinates of `position` in place."""

    def start(self, stream: RandomStream) -> tuple[Floats, Floats]:
        """Return a position of positive density, and an approximate sd for each coordinate."""

    def values(self, position: Floats) -> Sequence[float]:
        """Return the value of each quantity in `names` at `position`."""


@dataclasses.dataclass(slots=True)
class AdaptiveChainState:
    """The position of an adaptive Metropolis chain, and the state of its proposal adaptation."""

    field: Floats  # the position
    log_density: float
    cholesky_factor: Floats  # Cholesky factor of the proposal covariance, before scaling
    scale: float = 1.0
    block_count: int = 0  # including the current block
    accepted_count: int = 0  # in the current block
    increments: list[Floats] = dataclasses.field(default_factory=list)  # unused in the current block
    history: list[Floats] = dataclasses.field(default_factory=list)
    stride: int = 2  # steps between the points of the history
    next_update_block: int = 3  # the block at which the covariance is next estimated


def adapt_proposal(state: AdaptiveChainState) -> None:
    """Update the proposal scale and, from `state.next_update_block` on, the proposal covariance."""
    gain = 3 / (1 + state.block_count / 10) ** 0.7
    state.scale *= math.exp(gain * (state.accepted_count / ADAPTATION_INTERVAL - _TARGET_ACCEPTANCE_RATE))
    if len(state.history) >= _MAX_HISTORY_LENGTH:
        state.history = state.history[::2]
        state.stride *= 2
    if state.block_count >= state.next_update_block:
        # A long chain's covariance changes little, so the interval between estimates grows with it.
        state.next_update_block = state.block_count + 2 + state.block_count // 16
        recent_positions = np.array(state.history[len(state.history) // 4 :])
        # Shrinkage to the previous covariance keeps the estimate positive definite after few accepted moves.
        sample_weight = len(recent_positions) / (
            len(recent_positions) + _SHRINKAGE_POINTS_PER_DIMENSION * len(state.field)
        )
        covariance = (
            sample_weight * np.cov(recent_positions.T)
            + (1 - sample_weight) * state.cholesky_factor @ state.cholesky_factor.T
        )
        state.cholesky_factor = np.asarray(np.linalg.cholesky(covariance), dtype=float)


def _start_block(stream: RandomStream, state: AdaptiveChainState) -> None:
    """Draw the proposal increments of the next `ADAPTATION_INTERVAL` steps."""
    noise = stream.draw_normals(ADAPTATION_INTERVAL * len(state.field)).reshape(ADAPTATION_INTERVAL, -1)
    state.increments = list(noise @ (state.scale * state.cholesky_factor.T))
    state.block_count += 1
    state.accepted_count = 0


def take_metropolis_step(
    stream: RandomStream,
    state: AdaptiveChainState,
    compute_log_density: Callable[[Floats], float],
    adaptation_callback: Callable[[AdaptiveChainState], None] | None,
) -> int:
    """Take one random-walk Metropolis step in place and return its outcome."""
    if not state.increments:
        if adaptation_callback and state.block_count:
            adaptation_callback(state)
        _start_block(stream, state)
    proposal = state.field + state.increments.pop()
    proposal_log_density = compute_log_density(proposal)
    outcome = apply_metropolis_test(stream.draw_uniform(), proposal_log_density - state.log_density)
    if outcome == ACCEPTED:
        state.field = proposal
        state.log_density = proposal_log_density
        state.accepted_count += 1
    step_count = state.block_count * ADAPTATION_INTERVAL - len(state.increments)
    if adaptation_callback and step_count % state.stride == 0:
        state.history.append(state.field)
    return outcome


class TargetKernel[TargetType: Target]:
    """The base class of kernels for a `Target`."""

    def __init__(self, target: TargetType) -> None:
        self.target = target
        self.quantities = target.names
        self.settings = {"sampler": type(self).__name__, **target.settings}

    def compute_signature(self, field: Floats) -> Floats:
        return np.array([self.target.log_density(field.copy()), *self.target.values(field)])

    def check_thread_safety(self, thread_count: int) -> None:
        positions = [self.target.start(RandomStream(index))[0] for index in range(thread_count)]
        require_thread_safety(self.compute_signature, positions)


class AdaptiveMetropolis(TargetKernel[Target]):
    """A kernel for `sample`: random-walk Metropolis with an adaptive proposal.

    Parameters
    ----------
    target : Target
        The density, such as a `smoothda.spde.ParameterPosterior`. It has the attributes `names` and
        `settings`, and the methods `log_density`, `start` and `values`.
    """

    moves: tuple[str, ...] = ("walk",)

    def start(self, stream: RandomStream) -> AdaptiveChainState:
        position, sd = self.target.start(stream)
        scale = _OPTIMAL_SCALE / math.sqrt(len(sd))
        return AdaptiveChainState(position, self.target.log_density(position), np.diag(sd), scale=scale)

    def step(self, stream: RandomStream, state: AdaptiveChainState, tuning: bool) -> MoveOutcomes:
        return ((0, take_metropolis_step(stream, state, self.target.log_density, adapt_proposal)),)

    def record(self, state: AdaptiveChainState) -> Sequence[float]:
        return self.target.values(state.field)
