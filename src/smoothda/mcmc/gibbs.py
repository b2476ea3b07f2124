"""Centred Metropolis-within-Gibbs: Algorithm 2 of Simandoux, Kantas and Crisan, by random scan.

    state | α, β²   pCN
    α | state, β²   Metropolis on the prior density of the state
    β² | state, α   IG(a + d/2, b + Q/2), with Q = Σ λ^α (u - m)² / weight over all d real coordinates

It departs from the printed algorithm in d, in Q, and in a symmetric proposal for α. A state on a fine mesh
almost determines α, so this kernel mixes more slowly as the mesh is refined.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache, partial

from smoothda._utils.arrays import Floats
from smoothda._utils.stream import RandomStream
from smoothda.mcmc.field_kernel import FieldKernel, FieldState
from smoothda.mcmc.kernel import ACCEPTED, REJECTED, MoveOutcomes, StepSize, apply_metropolis_test
from smoothda.mcmc.pcn import INITIAL_STEP_SIZE, TARGET_ACCEPTANCE_RATE, propose_crank_nicolson
from smoothda.priors.hyperpriors import Hyperprior, InverseGamma
from smoothda.priors.power_law import PowerLawPrior
from smoothda.problem import InverseProblem

_INITIAL_ALPHA_STEP_SIZE = 0.1
_SCALAR_TARGET_ACCEPTANCE_RATE = 0.44
_CACHE_SIZE = 8


@dataclass(slots=True)
class CentredState(FieldState):
    """A chain state in the centred parameterisation, with the step sizes of its moves."""

    state_step: StepSize
    alpha_step: StepSize
    shell_squares: Floats  # the field's sum of squares in each shell


class MetropolisWithinGibbs(FieldKernel):
    """A kernel for `sample`: Algorithm 2 of Simandoux, Kantas and Crisan, corrected.

    Parameters
    ----------
    problem : InverseProblem
        The problem to sample. It needs known noise, and a `PowerLawPrior` whose β² is fixed or
        `InverseGamma`.
    step : float, optional
        The pCN step size √(1 - ρ²). It is tuned during burn-in if not given.
    alpha_step : float, optional
        The width of α's uniform proposal. It is tuned during burn-in if not given.
    track : mapping, optional
        The name and the index of each coordinate to record. By default there are eight.
    """

    prior: PowerLawPrior

    def __init__(
        self,
        problem: InverseProblem,
        step: float | None = None,
        alpha_step: float | None = None,
        track: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__(problem, track, step=step, alpha_step=alpha_step)
        if not isinstance(self.prior, PowerLawPrior) or "noise" in self.hierarchy.free_names:
            raise TypeError(
                "MetropolisWithinGibbs requires a problem with a PowerLawPrior and known noise, got "
                f"{type(self.prior).__name__} and free hyperparameters {self.hierarchy.free_names}: "
                "use posterior or PCN"
            )
        if "beta2" in self.hierarchy.free_names and not isinstance(self.prior.beta2, InverseGamma):
            raise ValueError(
                f"beta2 must be fixed or InverseGamma for the conjugate update, got {self.prior.beta2!r}"
            )
        self.moves: tuple[str, ...] = ("state", *self.hierarchy.free_names)
        updates_by_move = {
            "state": self._update_state,
            "alpha": self._update_alpha,
            "beta2": self._update_beta2,
        }
        self._update_functions = [updates_by_move[name] for name in self.moves]
        self._fixed_state_step = step
        self._fixed_alpha_step = alpha_step
        self._log_determinant = float(self.prior.log_eigenvalues.sum())
        # Most moves leave α unchanged.
        self._compute_shell_powers = lru_cache(_CACHE_SIZE)(self.prior.compute_shell_powers)
        self._compute_unit_sd = lru_cache(_CACHE_SIZE)(partial(self.prior.std, beta2=1.0))

    def start(self, stream: RandomStream) -> CentredState:
        state_step = StepSize.create_fixed_or_adaptive(
            self._fixed_state_step, INITIAL_STEP_SIZE, TARGET_ACCEPTANCE_RATE
        )
        alpha_step = StepSize.create_fixed_or_adaptive(
            self._fixed_alpha_step, _INITIAL_ALPHA_STEP_SIZE, _SCALAR_TARGET_ACCEPTANCE_RATE, math.inf
        )

        def draw_state() -> CentredState:
            theta = self.hierarchy.draw(stream.generator)
            field = self.prior.mean + self.prior.compute_coefficient_sd(theta) * stream.draw_normals(
                self.prior.dimension
            )
            shell_squares = self.prior.sum_squares_by_shell(field)
            return CentredState(
                field, theta, self.problem.log_likelihood(field), state_step, alpha_step, shell_squares
            )

        return self.draw_valid_state(draw_state)

    def step(self, stream: RandomStream, state: CentredState, tuning: bool) -> MoveOutcomes:
        move_index = math.ceil(stream.draw_uniform() * len(self.moves)) - 1
        return ((move_index, self._update_functions[move_index](stream, state, tuning)),)

    def _compute_quadratic_form(self, state: CentredState, alpha: float) -> float:
        """Return Q = Σ λ^α (u - m)² / weight."""
        return float(state.shell_squares.dot(self._compute_shell_powers(alpha)))

    def _get_degrees_of_freedom(self) -> float:
        """Return d, the number of real coordinates."""
        return self.prior.dimension

    def _propose_alpha(self, stream: RandomStream, alpha: float, width: float) -> float:
        return alpha + width * (stream.draw_uniform() - 0.5)

    def _compute_log_normaliser(self, alpha: float) -> float:
        """Return -log |A^-α|^½."""
        return 0.5 * alpha * self._log_determinant

    def _update_state(self, stream: RandomStream, state: CentredState, tuning: bool) -> int:
        sd = math.sqrt(state.theta.amplitude) * self._compute_unit_sd(state.theta.alpha)
        noise = sd * stream.draw_normals(self.prior.dimension)
        field = self.prior.mean + propose_crank_nicolson(
            state.field - self.prior.mean, noise, state.state_step.value
        )
        log_likelihood = self.problem.log_likelihood(field)
        outcome = apply_metropolis_test(stream.draw_uniform(), log_likelihood - state.log_likelihood)
        if outcome == ACCEPTED:
            state.field = field
            state.shell_squares = self.prior.sum_squares_by_shell(field)
            state.log_likelihood = log_likelihood
        if tuning:
            state.state_step.tune(outcome)
        return outcome

    def _update_alpha(self, stream: RandomStream, state: CentredState, tuning: bool) -> int:
        hyperprior = self.prior.alpha
        assert isinstance(hyperprior, Hyperprior)
        current_alpha = state.theta.alpha
        proposed_alpha = self._propose_alpha(stream, current_alpha, state.alpha_step.value)
        outcome = REJECTED
        log_ratio = hyperprior.log_density(proposed_alpha) - hyperprior.log_density(current_alpha)
        if log_ratio > -math.inf:
            quadratic_form_change = self._compute_quadratic_form(
                state, proposed_alpha
            ) - self._compute_quadratic_form(state, current_alpha)
            log_ratio += (
                self._compute_log_normaliser(proposed_alpha)
                - self._compute_log_normaliser(current_alpha)
                - quadratic_form_change / (2 * state.theta.amplitude)
            )
            outcome = apply_metropolis_test(stream.draw_uniform(), log_ratio)
        if outcome == ACCEPTED:
            state.theta = state.theta._replace(alpha=proposed_alpha)
        if tuning:
            state.alpha_step.tune(outcome)
        return outcome

    def _update_beta2(self, stream: RandomStream, state: CentredState, tuning: bool) -> int:
        hyperprior = self.prior.beta2
        assert isinstance(hyperprior, InverseGamma)
        shape = hyperprior.shape + self._get_degrees_of_freedom() / 2
        scale = hyperprior.scale + self._compute_quadratic_form(state, state.theta.alpha) / 2
        state.theta = state.theta._replace(amplitude=scale / stream.generator.standard_gamma(shape))
        return ACCEPTED
