"""An exact, mesh-robust sampler for the state and its hyperparameters θ, based on the informed directions.

Set-up linearises the model at each of the posterior's modes. The linearised posteriors, and the prior with a
small weight, form a mixture q over (θ, u). Each step proposes an independent draw from q, accepted on the
ratio of

    W = L(u) / (dq / d prior)

with the true likelihood L. The prior component bounds W, so the chain is exact for any q.

Where the linearisation is inaccurate, those draws are often rejected, especially from a state of high W. Each
step therefore adds two local moves, with a probability that increases with the rejection rate and with W: a
move of θ that transports the state by the linearised posterior, and a Hamiltonian move. Their acceptance
ratio includes the ratio of that probability at the proposed and the current state.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from smoothda._utils.arrays import Floats, validate_positive
from smoothda._utils.conventions import Seed, resolve_seed
from smoothda._utils.stream import RandomStream
from smoothda.errors import NotConvergedError
from smoothda.mcmc.field_kernel import FieldKernel, FieldState
from smoothda.mcmc.informed.mixture import ConditionalBatch, MixtureComponent, ProposalMixture
from smoothda.mcmc.informed.search import ModeSearch, ModeSearchResult
from smoothda.mcmc.informed.trajectory import DivergenceLimits, Dynamics, MisfitGradient
from smoothda.mcmc.kernel import ACCEPTED, FAILED, MoveOutcomes, StepSize, apply_metropolis_test
from smoothda.priors.hierarchy import Theta
from smoothda.problem import InverseProblem

_INDEPENDENT_MOVE, _HYPERPARAMETER_MOVE, _HAMILTONIAN_MOVE = range(3)
_MIN_LOCAL_PROBABILITY = 0.02
_REJECTION_RATE_EXPONENT = 2.5  # rejection_rate to this power is a lower bound on the local move probability
_LOG_WEIGHT_MARGIN = 2.0  # this far above the baseline log weight, the local move probability is 1
_INITIAL_TRANSIENT_STEP_COUNT = 10
DEFAULT_TRAJECTORY_LENGTH = 1.5  # in radians
_MAX_INTEGRATION_STEP_COUNT = 40
#: Loose, because a chain that starts from the prior leaves that state with large forces.
_DIVERGENCE_LIMITS = DivergenceLimits(velocity_update=100.0)


class InformedProposal(NamedTuple):
    """A value of (θ, x). Its likelihood is known only if a Hamiltonian move has set `misfit_gradient`."""

    position: Floats
    theta: Theta
    coefficients: Floats
    log_density: float  # of q, with respect to the prior
    misfit_gradient: MisfitGradient | None = None


@dataclass(slots=True)
class InformedState(FieldState):
    """The state of an informed chain, with its step sizes, pending proposals and tuning statistics."""

    accepted_proposal: InformedProposal
    theta_step: StepSize
    angle: StepSize
    # A separate stream keeps local moves from shifting the random numbers of the independent draws.
    local_stream: RandomStream
    pending_proposals: list[InformedProposal]  # the unused part of the last batch
    # Running means that are frozen after burn-in: of the independent draws' rejections, and of log W.
    rejection_rate: float = 0.5
    baseline_log_weight: float = math.inf
    update_count: int = 0

    @property
    def log_weight(self) -> float:
        return self.log_likelihood - self.accepted_proposal.log_density

    def update_running_means(self, outcome: int) -> None:
        self.update_count += 1
        gain = 2 / (self.update_count + 8)
        self.rejection_rate += gain * ((outcome != ACCEPTED) - self.rejection_rate)
        # The first states come from the prior, and their weights are unrepresentative.
        if self.update_count <= _INITIAL_TRANSIENT_STEP_COUNT:
            self.baseline_log_weight = self.log_weight
        self.baseline_log_weight += gain * (self.log_weight - self.baseline_log_weight)

    def compute_local_move_probability(self, log_weight: float) -> float:
        """Return the probability of each local move from a state with this `log_weight`."""
        min_probability = max(self.rejection_rate**_REJECTION_RATE_EXPONENT, _MIN_LOCAL_PROBABILITY)
        log_weight_excess = log_weight - self.baseline_log_weight - _LOG_WEIGHT_MARGIN
        return max(min_probability, math.exp(2 * min(log_weight_excess, 0)))


#: Maps the state to a proposal and its log acceptance ratio, excluding the likelihood term.
_ProposalFunction = Callable[[InformedState], tuple[InformedProposal, float]]


class Informed(FieldKernel):
    """A kernel for `sample`: independent draws from the posteriors linearised at each mode.

    The mode search runs when the first chain starts. If the modes do not account for the mass, it raises
    `NotConvergedError` with the minima that it found. `posterior` then falls back to tempering.

    Parameters
    ----------
    problem : InverseProblem
        The problem whose posterior is sampled.
    starts : int, optional
        The minimum number of prior draws to search from. By default 256, or fewer if they are expensive.
    rank : int, optional
        The maximum number of directions in a linearisation. By default 2048, or as many as fit in 2 GiB.
    seed : int, numpy.random.Generator or None
        The seed of the mode search. None draws a new seed.
    track : mapping, optional
        The name and the flat index of each coordinate to record. By default there are eight.
    progress : bool, optional
        Whether the search shows a progress bar. By default it is shown only on a terminal.
    trajectory : float
        The maximum length of a Hamiltonian trajectory, in radians. For a strongly non-Gaussian posterior,
        chains mix faster with 3 to 5.
    """

    moves: tuple[str, ...] = ("independent", "hyperparameters", "hamiltonian")

    def __init__(
        self,
        problem: InverseProblem,
        starts: int | None = None,
        rank: int | None = None,
        seed: Seed = 0,
        track: Mapping[str, int] | None = None,
        progress: bool | None = None,
        trajectory: float = DEFAULT_TRAJECTORY_LENGTH,
    ) -> None:
        self._trajectory_length = validate_positive("trajectory", trajectory)
        super().__init__(problem, track, trajectory=self._trajectory_length)
        self.search = ModeSearch(problem, starts, rank, resolve_seed(seed), progress)
        self.settings |= self.search.settings
        self._local_moves = (
            [_HYPERPARAMETER_MOVE, _HAMILTONIAN_MOVE] if self.hierarchy.free_count else [_HAMILTONIAN_MOVE]
        )
        if not self._has_data:
            self._local_moves = []

    @cached_property
    def search_result(self) -> ModeSearchResult:
        return self.search.run_both_stages()

    @cached_property
    def _mixture(self) -> ProposalMixture:
        if self.search_result.failure_reason:
            message = (
                f"the mode search did not converge: {self.search_result.failure_reason}. "
                "Use posterior or Tempered"
            )
            raise NotConvergedError(message, [mode.minimum for mode in self.search_result.modes])
        return ProposalMixture(self.problem, self.search_result.modes)

    def prepare(self) -> None:
        _ = self._mixture

    def _build_proposals(self, batch: ConditionalBatch, coefficients: Floats) -> list[InformedProposal]:
        log_densities = self._mixture.compute_log_density(batch, coefficients).tolist()
        # A fixed θ has one row for the whole batch.
        rows = zip(cycle(batch.positions), cycle(batch.thetas), coefficients, log_densities)
        return [InformedProposal(*row) for row in rows]

    def _evaluate_proposal(self, proposal: InformedProposal) -> FieldState:
        field = self.prior.compute_state(proposal.coefficients)
        if not math.isfinite(proposal.log_density):
            return FieldState(field, proposal.theta, math.nan)
        noise = proposal.theta.noise
        if proposal.misfit_gradient is None:
            return FieldState(field, proposal.theta, self.problem.log_likelihood(field, noise))
        return FieldState(
            field,
            proposal.theta,
            self.problem.convert_misfit_to_log_likelihood(proposal.misfit_gradient.misfit, noise),
        )

    def start(self, stream: RandomStream) -> InformedState:
        """Return a state drawn from the prior, so that chains are overdispersed."""
        hamiltonian_target_rate = 0.75 if self.problem.has_derivatives else 0.3

        def draw_state() -> InformedState:
            (proposal,) = self._build_proposals(*self._mixture.draw(stream, 1, from_prior=True))
            initial_state = self._evaluate_proposal(proposal)
            return InformedState(
                initial_state.field,
                initial_state.theta,
                initial_state.log_likelihood,
                accepted_proposal=proposal,
                theta_step=StepSize(value=0.5, target_rate=0.3, maximum=3.0),
                angle=StepSize(value=0.4, target_rate=hamiltonian_target_rate, maximum=math.pi / 2),
                local_stream=RandomStream(stream.generator.integers(2**62, size=2).tolist()),
                pending_proposals=[],
            )

        return self.draw_valid_state(draw_state)

    def _propose_independent(
        self, stream: RandomStream, state: InformedState
    ) -> tuple[InformedProposal, float]:
        if not state.pending_proposals:
            state.pending_proposals = self._build_proposals(
                *self._mixture.draw(stream, self._mixture.batch_size)
            )
        proposal = state.pending_proposals.pop()
        return proposal, state.accepted_proposal.log_density - proposal.log_density

    def _propose_hyperparameters(
        self, component: MixtureComponent, state: InformedState
    ) -> tuple[InformedProposal, float]:
        assert component.table is not None
        current = state.accepted_proposal
        current_batch = self._mixture.condition_on_position(current.position)
        conditional = current_batch.conditionals[component.mode_index]
        normals = conditional.surrogate.draw_normals(state.local_stream)
        increment = component.table.frame.cholesky_factor @ state.local_stream.draw_normals(
            self.hierarchy.free_count
        )
        proposed_batch = self._mixture.condition_on_position(
            current.position + state.theta_step.value * increment
        )
        coefficients, log_ratio = conditional.transport(
            proposed_batch.conditionals[component.mode_index], current.coefficients[None], normals
        )
        log_ratio += (proposed_batch.log_prior - current_batch.log_prior).item()
        return self._build_proposals(proposed_batch, coefficients)[0], log_ratio

    def _propose_hamiltonian(
        self, component: MixtureComponent, state: InformedState
    ) -> tuple[InformedProposal, float]:
        current = state.accepted_proposal
        batch = self._mixture.condition_on_position(current.position)
        conditional = batch.conditionals[component.mode_index]
        dynamics = Dynamics(self.problem, lambda positions: (batch.log_prior, conditional), np.empty((0, 0)))
        velocity = conditional.surrogate.draw_normals(state.local_stream)
        angle = state.angle.value * (0.5 + 0.5 * state.local_stream.draw_uniform())
        step_count = 1
        if self.problem.has_derivatives:
            step_count = min(
                math.ceil(self._trajectory_length / state.angle.value), _MAX_INTEGRATION_STEP_COUNT
            )
        # At fixed θ, every ξ that gives these coefficients has the same trajectory of them.
        normals = conditional.condition_normals(current.coefficients[None], np.zeros_like(velocity))
        start = dynamics.build_point(normals[0], np.empty(0), current.misfit_gradient)
        state.accepted_proposal = current._replace(misfit_gradient=start.misfit_gradient)
        end = dynamics.integrate(start, velocity[0], angle, step_count, _DIVERGENCE_LIMITS)
        if end is None:
            return state.accepted_proposal, -math.inf
        proposal = self._build_proposals(batch, end.point.coefficients[None])[0]
        return proposal._replace(misfit_gradient=end.point.misfit_gradient), end.log_ratio

    def _try_move(
        self, propose_move: _ProposalFunction, state: InformedState, uniform: float, is_local: bool
    ) -> int:
        """Propose a move, apply the Metropolis-Hastings test to `state`, and return the outcome."""
        try:
            with np.errstate(all="ignore"):
                proposal, log_ratio = propose_move(state)
                proposed_state = self._evaluate_proposal(proposal)
        except FloatingPointError, OverflowError:
            return FAILED
        log_ratio += proposed_state.log_likelihood - state.log_likelihood
        if is_local:
            reverse_probability = state.compute_local_move_probability(
                proposed_state.log_likelihood - proposal.log_density
            )
            log_ratio += math.log(
                reverse_probability / state.compute_local_move_probability(state.log_weight)
            )
        outcome = apply_metropolis_test(uniform, log_ratio)
        if outcome == ACCEPTED:
            state.accepted_proposal = proposal
            state.field = proposed_state.field
            state.theta = proposed_state.theta
            state.log_likelihood = proposed_state.log_likelihood
        return outcome

    def _try_local_move(self, move_index: int, state: InformedState, tuning: bool) -> int:
        propose_move, step_size = self._propose_hamiltonian, state.angle
        if move_index == _HYPERPARAMETER_MOVE:
            propose_move, step_size = self._propose_hyperparameters, state.theta_step
        component = self._mixture.pick_component(state.local_stream.draw_uniform())
        outcome = self._try_move(
            partial(propose_move, component), state, state.local_stream.draw_uniform(), is_local=True
        )
        if tuning:
            step_size.tune(outcome)
        return outcome

    def step(self, stream: RandomStream, state: InformedState, tuning: bool) -> MoveOutcomes:
        outcome = self._try_move(
            partial(self._propose_independent, stream), state, stream.draw_uniform(), is_local=False
        )
        if tuning:
            state.update_running_means(outcome)
        move_outcomes: MoveOutcomes = ((_INDEPENDENT_MOVE, outcome),)
        for move_index in self._local_moves:
            if stream.draw_uniform() < state.compute_local_move_probability(state.log_weight):
                move_outcomes += ((move_index, self._try_local_move(move_index, state, tuning)),)
        return move_outcomes
