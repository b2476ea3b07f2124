"""One iteration of the Hamiltonian sampler, for a given tuning.

With an adjoint, it is one trajectory of the state and the hyperparameters θ together. A trajectory that
diverges is tried again with shorter steps, so that a chain can enter and leave regions of high curvature.
Without an adjoint, it is many pCN steps around the surrogate, and random-walk steps of θ at fixed ξ.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda._utils.stream import RandomStream
from smoothda.mcmc.field_kernel import FieldState
from smoothda.mcmc.informed.conditional import ConditionalGaussian
from smoothda.mcmc.informed.mixture import build_conditional_batch
from smoothda.mcmc.informed.surrogate import LinearisedSurrogate
from smoothda.mcmc.informed.trajectory import (
    DivergenceLimits,
    Dynamics,
    MisfitGradient,
    TrajectoryEnd,
    TrajectoryPoint,
)
from smoothda.mcmc.kernel import ACCEPTED, FAILED, REJECTED, MoveOutcomes, StepSize, apply_metropolis_test
from smoothda.problem import InverseProblem

_TRAJECTORY_MOVE, _REFINED_MOVE = _STATE_MOVE, _HYPERPARAMETER_MOVE = range(2)
_MAX_STEP_COUNT = 200
_DIVERGENCE_LIMITS = DivergenceLimits(velocity_update=20.0, energy_range=8.0)
_REFINEMENT_FACTOR = 3
_MAX_PCN_ROUND_COUNT = 16
_PCN_STEPS_PER_ROUND = 2


@dataclass(slots=True)
class HamiltonianState(FieldState):
    """A value of (θ, x), with the step size of each adapted move."""

    coefficients: Floats
    position: Floats  # of θ
    step_sizes: list[StepSize]
    misfit_gradient: MisfitGradient | None = None  # None until a trajectory needs it
    position_force: Floats | None = None  # at the start of the last trajectory


class Tuning(NamedTuple):
    """What the warm-up adapts, apart from the step sizes."""

    surrogate: LinearisedSurrogate  # its posterior precision at θ is the metric of the state
    position_factor: Floats  # a square root of the inverse metric of the position of θ
    trajectory_length: float  # the mean, in radians


def list_move_names(problem: InverseProblem) -> tuple[str, ...]:
    if problem.has_derivatives:
        return "hamiltonian", "refined"
    return ("state", "hyperparameters") if problem.hierarchy.free_count else ("state",)


def create_step_sizes(problem: InverseProblem) -> list[StepSize]:
    """Return the initial step size of each adapted move."""
    if problem.has_derivatives:
        return [StepSize(value=0.2, target_rate=0.8, maximum=math.pi / 2)]
    return [
        StepSize(value=0.2, target_rate=0.25, maximum=math.pi / 2),
        StepSize(value=0.5, target_rate=0.3, maximum=3.0),
    ]


class HamiltonianMoves:
    """The moves of `problem` under `tuning`. They hold no chain's state."""

    def __init__(self, problem: InverseProblem, tuning: Tuning) -> None:
        self._problem = problem
        self._tuning = tuning
        self._free_count = problem.hierarchy.free_count
        self._dynamics = Dynamics(problem, self._condition, tuning.position_factor)
        self._fixed_conditioning = None
        if not self._free_count:
            self._fixed_conditioning = self._condition(np.empty((1, 0)))

    def _condition(self, positions: Floats) -> tuple[Floats, ConditionalGaussian]:
        if self._fixed_conditioning:
            return self._fixed_conditioning
        batch = build_conditional_batch(self._problem, [self._tuning.surrogate], positions)
        return batch.log_prior, batch.conditionals[0]

    def _apply_acceptance_test(
        self,
        stream: RandomStream,
        state: HamiltonianState,
        coefficients: Floats,
        position: Floats,
        misfit_gradient: MisfitGradient | None,
        log_ratio: float,
    ) -> int:
        """Add the likelihood term to `log_ratio`, and move `state` if the proposal is accepted."""
        if not log_ratio > -math.inf:
            return REJECTED
        problem = self._problem
        field = problem.prior.compute_state(coefficients)
        theta = (
            state.theta
            if position is state.position
            else problem.hierarchy.transform_from_position(position)[0]
        )
        if misfit_gradient is None:
            log_likelihood = problem.log_likelihood(field, theta.noise)
        else:
            log_likelihood = problem.convert_misfit_to_log_likelihood(misfit_gradient.misfit, theta.noise)
        outcome = apply_metropolis_test(
            stream.draw_uniform(), log_ratio + log_likelihood - state.log_likelihood
        )
        if outcome == ACCEPTED:
            state.field, state.theta, state.log_likelihood = field, theta, log_likelihood
            state.coefficients, state.position, state.misfit_gradient = (
                coefficients,
                position,
                misfit_gradient,
            )
        return outcome

    def _integrate(
        self, start: TrajectoryPoint, velocity: Floats, angle: float, step_count: int
    ) -> TrajectoryEnd | None:
        try:
            return self._dynamics.integrate(start, velocity, angle, step_count, _DIVERGENCE_LIMITS)
        except FloatingPointError:
            return None

    def _run_trajectory(self, stream: RandomStream, state: HamiltonianState) -> MoveOutcomes:
        surrogate = self._tuning.surrogate
        # Random steps pass regions of high curvature, and random lengths avoid periodic orbits.
        max_angle = state.step_sizes[_TRAJECTORY_MOVE].value
        angle = max_angle * (0.5 + 0.5 * stream.draw_uniform())
        length = self._tuning.trajectory_length * (0.5 + stream.draw_uniform())
        step_count = min(math.ceil(length / (0.75 * max_angle)), _MAX_STEP_COUNT)
        _, gaussian = self._condition(state.position[None])
        (normals,) = gaussian.condition_normals(state.coefficients[None], surrogate.draw_normals(stream))
        velocity = np.append(surrogate.draw_normals(stream), stream.draw_normals(self._free_count))
        try:
            start = self._dynamics.build_point(normals, state.position, state.misfit_gradient)
        except FloatingPointError:
            return ((_TRAJECTORY_MOVE, FAILED),)
        state.misfit_gradient, state.position_force = (
            start.misfit_gradient,
            start.force[len(normals) :].copy(),
        )

        def apply_test(end: TrajectoryEnd) -> int:
            point = end.point
            return self._apply_acceptance_test(
                stream, state, point.coefficients, point.position, point.misfit_gradient, end.log_ratio
            )

        if end := self._integrate(start, velocity, angle, step_count):
            return ((_TRAJECTORY_MOVE, apply_test(end)),)
        end = self._integrate(start, velocity, angle / _REFINEMENT_FACTOR, step_count * _REFINEMENT_FACTOR)
        # Delayed rejection: the reverse move is proposed only if its first attempt diverges too.
        is_reversible = end and self._integrate(end.point, -end.velocity, angle, step_count) is None
        return (_TRAJECTORY_MOVE, FAILED), (
            _REFINED_MOVE,
            apply_test(end) if end and is_reversible else REJECTED,
        )

    def _run_pcn_rounds(self, stream: RandomStream, state: HamiltonianState, tuning: bool) -> MoveOutcomes:
        surrogate = self._tuning.surrogate
        log_prior, gaussian = self._condition(state.position[None])
        (normals,) = gaussian.condition_normals(state.coefficients[None], surrogate.draw_normals(stream))
        log_weight = (log_prior - gaussian.compute_log_density(state.coefficients[None])).item()
        move_outcomes = []
        moves = [_STATE_MOVE] * _PCN_STEPS_PER_ROUND + [_HYPERPARAMETER_MOVE] * bool(self._free_count)
        # A random walk needs the square of a trajectory's number of steps.
        round_count = (self._tuning.trajectory_length / state.step_sizes[_STATE_MOVE].value) ** 2
        for move in moves * min(math.ceil(round_count), _MAX_PCN_ROUND_COUNT):
            # The short steps move a chain where the surrogate's tails are too light.
            step_size = state.step_sizes[move].value * stream.draw_uniform()
            position, new_normals, new_log_prior, new_gaussian = state.position, normals, log_prior, gaussian
            if move == _STATE_MOVE:
                new_normals = (
                    math.cos(step_size) * normals + math.sin(step_size) * surrogate.draw_normals(stream)[0]
                )
            else:
                position = position + step_size * self._tuning.position_factor @ stream.draw_normals(
                    self._free_count
                )
                new_log_prior, new_gaussian = self._condition(position[None])
            coefficients = new_gaussian.transform_normals(new_normals[None])
            new_log_weight = (new_log_prior - new_gaussian.compute_log_density(coefficients)).item()
            outcome = self._apply_acceptance_test(
                stream, state, coefficients[0], position, None, new_log_weight - log_weight
            )
            if outcome == ACCEPTED:
                normals, log_prior, gaussian, log_weight = (
                    new_normals,
                    new_log_prior,
                    new_gaussian,
                    new_log_weight,
                )
            if tuning:
                state.step_sizes[move].tune(outcome)
            move_outcomes.append((move, outcome))
        return tuple(move_outcomes)

    def step(self, stream: RandomStream, state: HamiltonianState, tuning: bool) -> MoveOutcomes:
        with np.errstate(all="ignore"):
            if not self._problem.has_derivatives:
                return self._run_pcn_rounds(stream, state, tuning)
            move_outcomes = self._run_trajectory(stream, state)
        if tuning:
            state.step_sizes[_TRAJECTORY_MOVE].tune(move_outcomes[0][1])
        return move_outcomes
