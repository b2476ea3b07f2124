"""The preconditioned Crank-Nicolson kernel: Algorithm 1 of Simandoux, Kantas and Crisan.

It updates standard normal coordinates by z' = ρz + sξ, with step size s = √(1 - ρ²). That preserves their
distribution, so the acceptance ratio contains only the likelihood and does not degrade as the mesh is
refined. The state is u = m + C(θ)^½ z. Free hyperparameters θ take random-walk steps in unconstrained
coordinates while z is fixed: the non-centred parameterisation.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from numpy.typing import ArrayLike

from smoothda._utils.arrays import Floats
from smoothda._utils.stream import RandomStream
from smoothda.mcmc.field_kernel import FieldKernel, FieldState
from smoothda.mcmc.kernel import ACCEPTED, MoveOutcomes, StepSize, apply_metropolis_test
from smoothda.priors.hierarchy import Theta
from smoothda.problem import InverseProblem

INITIAL_STEP_SIZE = 0.3
TARGET_ACCEPTANCE_RATE = 0.25
_MAX_HYPERPARAMETER_STEP = 2.5
STATE_MOVE, HYPERPARAMETER_MOVE = range(2)


def propose_crank_nicolson(current: Floats, noise: Floats, step: float) -> Floats:
    """Return the pCN proposal √(1 - step²) · current + step · noise."""
    return math.sqrt(1 - step * step) * current + step * noise


@dataclass(slots=True)
class NonCentredState(FieldState):
    """A chain state in the non-centred parameterisation, with the step sizes of its moves."""

    whitened: Floats  # z
    position: Floats  # of θ
    log_prior: float  # of the position
    sd: Floats  # of the prior's coefficients at θ
    step_sizes: list[StepSize]  # of each move
    next_move: int = STATE_MOVE


class PCN(FieldKernel):
    """A kernel for `sample`: pCN, alternating with a non-centred move of any free hyperparameters.

    Parameters
    ----------
    problem : InverseProblem
        The problem whose posterior is sampled.
    step, hyper_step : float, optional
        The step size √(1 - ρ²) of the state, and that of the hyperparameters in units of their prior sd.
        Each is tuned during burn-in if not given.
    start : array of the state's shape, optional
        The initial state, used with the hyperpriors' medians. By default chains start from prior draws.
    track : mapping, optional
        The name and the flat index of each coordinate to record. By default there are eight.
    """

    def __init__(
        self,
        problem: InverseProblem,
        step: float | None = None,
        hyper_step: float | None = None,
        start: ArrayLike | None = None,
        track: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__(problem, track, step=step, hyper_step=hyper_step)
        self.moves: tuple[str, ...] = (
            ("state", "hyperparameters") if self.hierarchy.free_count else ("state",)
        )
        self._fixed_steps = step, hyper_step
        self._initial_field = None if start is None else self.prior.flatten_state("start", start)

    def _evaluate_field(self, whitened: Floats, theta: Theta, sd: Floats) -> tuple[Floats, float]:
        """Return the field for the whitened coordinates z, and its log-likelihood."""
        field = self.prior.compute_state(sd * whitened)
        return field, self.problem.log_likelihood(field, theta.noise)

    def start(self, stream: RandomStream) -> NonCentredState:
        step_sizes = [
            StepSize.create_fixed_or_adaptive(fixed_step, INITIAL_STEP_SIZE, TARGET_ACCEPTANCE_RATE, maximum)
            for fixed_step, maximum in zip(self._fixed_steps, (1.0, _MAX_HYPERPARAMETER_STEP), strict=True)
        ]

        def draw_state() -> NonCentredState:
            position = self.hierarchy.transform_to_position(
                self.hierarchy.draw(stream.generator)
                if self._initial_field is None
                else self.hierarchy.compute_central_values()
            )
            theta, log_prior = self.hierarchy.transform_from_position(position)
            sd = self.prior.compute_coefficient_sd(theta)
            if self._initial_field is None:
                whitened = stream.draw_normals(len(sd)).copy()
            else:
                whitened = self.prior.whiten_state(self._initial_field, sd)
            field, log_likelihood = self._evaluate_field(whitened, theta, sd)
            return NonCentredState(
                field, theta, log_likelihood, whitened, position, log_prior, sd, step_sizes
            )

        return self.draw_valid_state(draw_state)

    def _propose_whitened(self, stream: RandomStream, whitened: Floats, step: float) -> tuple[Floats, float]:
        """Return a proposed z, and the part of the log prior ratio that the proposal does not cancel."""
        return propose_crank_nicolson(whitened, stream.draw_normals(len(whitened)), step), 0.0

    def _move_state(self, stream: RandomStream, state: NonCentredState) -> int:
        whitened, log_ratio = self._propose_whitened(
            stream, state.whitened, state.step_sizes[STATE_MOVE].value
        )
        field, log_likelihood = self._evaluate_field(whitened, state.theta, state.sd)
        outcome = apply_metropolis_test(
            stream.draw_uniform(), log_ratio + log_likelihood - state.log_likelihood
        )
        if outcome == ACCEPTED:
            state.whitened = whitened
            state.field = field
            state.log_likelihood = log_likelihood
        return outcome

    def _move_hyperparameters(self, stream: RandomStream, state: NonCentredState) -> int:
        step_sizes = state.step_sizes[HYPERPARAMETER_MOVE].value * self.hierarchy.position_sd
        position = state.position + step_sizes * stream.draw_normals(len(state.position))
        theta, log_prior = self.hierarchy.transform_from_position(position)
        sd = self.prior.compute_coefficient_sd(theta)
        field, log_likelihood = self._evaluate_field(state.whitened, theta, sd)
        log_ratio = log_likelihood + log_prior - state.log_likelihood - state.log_prior
        outcome = apply_metropolis_test(stream.draw_uniform(), log_ratio)
        if outcome == ACCEPTED:
            state.position = position
            state.log_prior = log_prior
            state.theta = theta
            state.sd = sd
            state.field = field
            state.log_likelihood = log_likelihood
        return outcome

    def step(self, stream: RandomStream, state: NonCentredState, tuning: bool) -> MoveOutcomes:
        move = state.next_move
        state.next_move = (move + 1) % len(self.moves)
        outcome = (
            self._move_state(stream, state)
            if move == STATE_MOVE
            else self._move_hyperparameters(stream, state)
        )
        if tuning:
            state.step_sizes[move].tune(outcome)
        return ((move, outcome),)
