"""An independence sampler for a low-dimensional, unimodal density.

It proposes from a mixture of Student distributions that is fitted to the target. Some steps are random-walk
steps, which let a chain leave a tail that the mixture underweights. If Laplace approximations cannot cover
the target, the mixture is refitted, and local pCN steps within its components replace the random walk.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda._utils.conventions import Seed, resolve_seed
from smoothda._utils.stream import RandomStream
from smoothda.mcmc.adaptive import Target, TargetKernel
from smoothda.mcmc.kernel import ACCEPTED, MoveOutcomes, apply_metropolis_test
from smoothda.mcmc.refitting import refit_mixture
from smoothda.mcmc.student_mixture import MAX_COMPONENT_COUNT, StudentMixture, fit_mixture

_WALK_SCALE = 1.7  # divided by √dimension
_WALK_PROBABILITY = 0.2
_REFITTED_WALK_PROBABILITY = 0.4
_BATCH_SIZE = 128
_INDEPENDENT_MOVE, _WALK_MOVE = range(2)


class UnimodalTarget(Target, Protocol):
    @property
    def mode(self) -> Floats:
        """The position of the highest density."""

    def conditional_sd(self, position: Floats) -> Floats:
        """Return an approximate sd along each axis, with the other coordinates fixed at `position`."""


class _MixtureFit(NamedTuple):
    mixture: StudentMixture
    is_refitted: bool


@dataclass(slots=True)
class IndependenceState:
    field: Floats
    log_density: float
    proposal_log_density: float
    pending_proposals: list[tuple[Floats, float]]  # the unused part of a batch, with log densities
    cached_record: tuple[Floats, Sequence[float]] | None = None  # the last position and its values


class Independence(TargetKernel[UnimodalTarget]):
    """A kernel for `sample`: independent draws from a Student mixture that is fitted to the target.

    Parameters
    ----------
    target : UnimodalTarget
        The density, such as a `smoothda.spde.ParameterPosterior`. In addition to what
        `AdaptiveMetropolis` requires, it has the attribute `mode` and the method `conditional_sd`.
    seed : int, numpy.random.Generator or None
        The seed of the mixture fit. None draws a new seed.
    thorough : bool, optional
        Whether to refit the mixture in 150,000 evaluations, for a target with funnels or heavy tails. By
        default it is refitted if the initial fit reaches its component limit.
    """

    moves: tuple[str, ...] = ("independent", "walk")

    def __init__(self, target: UnimodalTarget, seed: Seed = 0, thorough: bool | None = None) -> None:
        super().__init__(target)
        self._seed = resolve_seed(seed)
        self._thorough = thorough
        self.settings |= {"fit_seed": self._seed, "thorough": thorough}

    @cached_property
    def _mixture_fit(self) -> _MixtureFit:
        target = self.target
        generator = np.random.default_rng(self._seed)
        mixture = fit_mixture(target.log_density, target.mode, target.conditional_sd(target.mode), generator)
        thorough = self._thorough
        if thorough is None:
            thorough = len(mixture.weights) >= MAX_COMPONENT_COUNT
        if thorough:
            return _MixtureFit(
                refit_mixture(self._compute_log_density_in_period, mixture, generator), is_refitted=True
            )
        return _MixtureFit(mixture, is_refitted=False)

    @property
    def is_refitted(self) -> bool:
        return self._mixture_fit.is_refitted

    def _compute_log_density_in_period(self, position: Floats) -> float:
        """Return the target's log density, or -inf outside the period that the mixture covers."""
        wrapped_position = position.copy()
        target_log_density = self.target.log_density(wrapped_position)
        return -math.inf if (wrapped_position != position).any() else target_log_density

    def start(self, stream: RandomStream) -> IndependenceState:
        position, _ = self.target.start(stream)
        return IndependenceState(
            position, self.target.log_density(position), self._compute_proposal_log_density(position), []
        )

    def _compute_proposal_log_density(self, position: Floats) -> float:
        return self._mixture_fit.mixture.compute_log_density(position[None]).item()

    def _take_independent_step(self, stream: RandomStream, state: IndependenceState) -> int:
        if not state.pending_proposals:
            batch = self._mixture_fit.mixture.draw(stream.generator, _BATCH_SIZE)
            state.pending_proposals = list(
                zip(batch, self._mixture_fit.mixture.compute_log_density(batch).tolist(), strict=True)
            )
        return self._accept_or_reject(stream, state, *state.pending_proposals.pop())

    def _take_local_step(self, stream: RandomStream, state: IndependenceState) -> int:
        (position,) = self._mixture_fit.mixture.draw_local(stream.generator, state.field[None])
        return self._accept_or_reject(stream, state, position, self._compute_proposal_log_density(position))

    def _accept_or_reject(
        self, stream: RandomStream, state: IndependenceState, position: Floats, proposal_log_density: float
    ) -> int:
        """Apply the Metropolis-Hastings test to a proposal that leaves the mixture invariant."""
        target_log_density = self._compute_log_density_in_period(position)
        outcome = apply_metropolis_test(
            stream.draw_uniform(),
            target_log_density - state.log_density + state.proposal_log_density - proposal_log_density,
        )
        if outcome == ACCEPTED:
            state.field = position
            state.log_density = target_log_density
            state.proposal_log_density = proposal_log_density
        return outcome

    def _take_random_walk_step(self, stream: RandomStream, state: IndependenceState) -> int:
        dimension = len(state.field)
        cholesky_factors = self._mixture_fit.mixture.cholesky_factors
        cholesky_factor = cholesky_factors[math.ceil(stream.draw_uniform() * len(cholesky_factors)) - 1]
        position = state.field + _WALK_SCALE / math.sqrt(dimension) * (
            cholesky_factor @ stream.draw_normals(dimension)
        )
        target_log_density = self.target.log_density(position)
        outcome = apply_metropolis_test(stream.draw_uniform(), target_log_density - state.log_density)
        if outcome == ACCEPTED:
            state.field = position
            state.log_density = target_log_density
            state.proposal_log_density = self._compute_proposal_log_density(position)
        return outcome

    def step(self, stream: RandomStream, state: IndependenceState, tuning: bool) -> MoveOutcomes:
        take_walk_step, walk_probability = self._take_random_walk_step, _WALK_PROBABILITY
        if self.is_refitted:
            take_walk_step, walk_probability = self._take_local_step, _REFITTED_WALK_PROBABILITY
        if stream.draw_uniform() < walk_probability:
            return ((_WALK_MOVE, take_walk_step(stream, state)),)
        return ((_INDEPENDENT_MOVE, self._take_independent_step(stream, state)),)

    def record(self, state: IndependenceState) -> Sequence[float]:
        if state.cached_record is None or state.cached_record[0] is not state.field:
            state.cached_record = state.field, self.target.values(state.field)
        return state.cached_record[1]
