"""Parallel tempering from the prior, for many, curved or continuous modes, and for non-smooth models.

A chain has one replica per temperature level. The levels target prior × L^β, from β = 0 to 1. The replica at
β = 0 is redrawn from the prior at each scan. Adjacent replicas swap, alternating between even and odd pairs,
so that they traverse the levels non-diffusively. A draw at β = 1 that originates from a new prior draw is
independent of earlier draws, so each chain explores the modes independently, and R-hat compares the results.

Each replica is updated by pCN in the non-centred coordinates, and by a random walk of the hyperparameters.
Burn-in tunes each level's step sizes, and spaces the levels so that all swaps have the same rejection rate.

Tempering can miss a mode with a very small basin. So the replica at β = 1 also receives independent proposals
from the linearised posteriors of any modes that are already known.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda._utils.stream import RandomStream
from smoothda.mcmc.field_kernel import FieldKernel, FieldState
from smoothda.mcmc.informed.mixture import ProposalMixture
from smoothda.mcmc.informed.mode import LinearisedMode, describe_unvisited_modes
from smoothda.mcmc.kernel import ACCEPTED, FAILED, REJECTED, MoveOutcomes, apply_metropolis_test
from smoothda.priors.hierarchy import Theta
from smoothda.problem import InverseProblem

_SCANS_PER_STEP = 8
_PILOT_DRAW_COUNT = 32  # prior draws that determine the smallest positive β
_INITIAL_BETA_RATIO = 4.0  # between adjacent levels
_TARGET_SWAP_REJECTION_RATE = 0.4
_MIN_LEVEL_COUNT = 3
_MAX_LEVEL_COUNT = 64
_FIRST_ROUND_SCAN_COUNT = 96  # before β is first adapted; each later round is twice as long
_TARGET_ACCEPTANCE_RATE = 0.3
_SWAP_MOVE, _STATE_MOVE, _PRECONDITIONED_MOVE, _HYPERPARAMETER_MOVE, _INDEPENDENT_MOVE = range(5)
_MAX_DIRECTION_COUNT = 128


class _PrecisionRatios(NamedTuple):
    """Orthonormal directions of z, and the ratio of the data's precision to the prior's along each."""

    vectors: Floats
    eigenvalues: Floats


def _compute_precision_ratios(modes: Sequence[LinearisedMode]) -> _PrecisionRatios | None:
    """Return the eigenpairs above 1 of the modes' mean Gauss-Newton Hessian, or None if there are none."""
    if not modes:
        return None
    scaled_directions = [
        (mode.directions.singular_values[:, None] * mode.directions.vectors)[:_MAX_DIRECTION_COUNT]
        for mode in modes
    ]
    _, singular_values, vectors = np.linalg.svd(np.vstack(scaled_directions), full_matrices=False)
    eigenvalues = singular_values[:_MAX_DIRECTION_COUNT] ** 2 / len(modes)
    informed_count = np.sum(eigenvalues > 1)
    return (
        _PrecisionRatios(vectors[:informed_count], eigenvalues[:informed_count]) if informed_count else None
    )


class _Replicas(NamedTuple):
    """Arrays with a row for each temperature level, in order of increasing β."""

    whitened: Floats  # z
    positions: Floats  # of θ
    log_prior: Floats  # of the positions
    sd: Floats  # of the prior's coefficients at θ
    noise: Floats
    log_likelihood: Floats

    def select_levels(self, level_indices: np.ndarray) -> _Replicas:
        return _Replicas(*(column[level_indices] for column in self))


@dataclass(slots=True)
class TemperingState(FieldState):
    """The state of a tempering chain. The inherited fields are those of the replica at β = 1."""

    replicas: _Replicas
    betas: Floats
    log_step_sizes: Floats  # (move, level)
    swap_rejection_sums: Floats  # each pair's rejection probability, summed over this round
    scan_count: int = 0
    round_start_scan: int = 0


class Tempered(FieldKernel):
    """A kernel for `sample`: non-reversible parallel tempering, which needs no derivatives.

    An iteration takes on the order of a hundred solves, and more for more informative data.

    Parameters
    ----------
    problem : InverseProblem
        The problem whose posterior is sampled.
    track : mapping, optional
        The name and the flat index of each coordinate to record. By default there are eight.
    modes : sequence of LinearisedMode
        The modes from the search of `posterior`. They are proposed directly, and steps along their informed
        directions are shortened.
    """

    moves: tuple[str, ...] = ("swap", "state", "shaped", "hyperparameters", "independent")

    def __init__(
        self,
        problem: InverseProblem,
        track: Mapping[str, int] | None = None,
        modes: Sequence[LinearisedMode] = (),
    ) -> None:
        super().__init__(problem, track)
        if len(modes) > 1:
            self.describe_missing_mass = partial(describe_unvisited_modes, modes)
        self._mixture = ProposalMixture(problem, list(modes)) if modes else None
        self._precision_ratios = _compute_precision_ratios(modes)
        self._move_cycle = [_STATE_MOVE]
        if self._precision_ratios is not None:
            self._move_cycle.append(_PRECONDITIONED_MOVE)
        if self.hierarchy.free_count:
            self._move_cycle.append(_HYPERPARAMETER_MOVE)

    def _evaluate_hyperparameters(self, positions: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the log prior, the coefficients' sd and the noise factor for each row of `positions`."""
        theta, log_prior = self.hierarchy.transform_from_position(positions.T)
        sd = [self.prior.compute_coefficient_sd(row_theta) for row_theta in theta.split_draws(len(positions))]
        return np.full(len(positions), log_prior), np.array(sd), np.full(len(positions), theta.noise)

    def _draw_positions(self, stream: RandomStream, draw_count: int) -> Floats:
        theta = self.hierarchy.compute_quantiles(
            stream.generator.random((self.hierarchy.free_count, draw_count))
        )
        return self.hierarchy.transform_to_position(theta).reshape(-1, draw_count).T.copy()

    def _build_replicas(
        self, whitened: Floats, positions: Floats, log_prior: Floats, sd: Floats, noise: Floats
    ) -> _Replicas:
        residuals = self.problem.compute_residuals(self.prior.compute_state(sd * whitened))
        log_likelihood = self.problem.convert_misfit_to_log_likelihood(
            np.einsum("ij,ij->i", residuals, residuals), noise
        )
        return _Replicas(
            whitened,
            positions,
            log_prior,
            sd,
            noise,
            np.where(log_likelihood > -np.inf, log_likelihood, -np.inf),
        )

    def _draw_normals(self, stream: RandomStream, row_count: int, column_count: int) -> Floats:
        return stream.draw_normals(row_count * column_count).reshape(row_count, column_count)

    def _draw_from_prior(self, stream: RandomStream, draw_count: int) -> _Replicas:
        whitened = self._draw_normals(stream, draw_count, self.prior.coefficient_count).copy()
        positions = self._draw_positions(stream, draw_count)
        return self._build_replicas(whitened, positions, *self._evaluate_hyperparameters(positions))

    def _copy_posterior_replica(self, state: TemperingState) -> None:
        """Set the field, θ and log-likelihood of `state` from the replica at β = 1."""
        posterior_replica = state.replicas.select_levels(np.array(-1))
        state.field = self.prior.compute_state(posterior_replica.sd * posterior_replica.whitened)
        state.theta = self.hierarchy.transform_from_position(posterior_replica.positions)[0]
        state.log_likelihood = float(posterior_replica.log_likelihood)

    def start(self, stream: RandomStream) -> TemperingState:
        def draw_state() -> TemperingState:
            pilot_draws = self._draw_from_prior(stream, _PILOT_DRAW_COUNT)
            valid_indices = np.flatnonzero(np.isfinite(pilot_draws.log_likelihood))
            log_likelihoods = pilot_draws.log_likelihood[valid_indices] if len(valid_indices) else np.zeros(1)
            # At the smallest positive β, a typical prior draw is nearly as likely as the best.
            log_beta_range = math.log(
                max(np.median(log_likelihoods.max() - log_likelihoods), _INITIAL_BETA_RATIO)
            )
            level_count = min(math.ceil(log_beta_range / math.log(_INITIAL_BETA_RATIO)) + 2, _MAX_LEVEL_COUNT)
            betas = np.concatenate([[0], np.exp(np.linspace(-log_beta_range, 0, level_count - 1))])
            replicas = pilot_draws.select_levels(np.resize(valid_indices, level_count))
            log_step_sizes = np.tile(-0.5 * np.linspace(0, log_beta_range, level_count), (len(self.moves), 1))
            log_step_sizes[_PRECONDITIONED_MOVE] = 0
            state = TemperingState(
                np.empty(0), Theta(), math.nan, replicas, betas, log_step_sizes, np.zeros(level_count - 1)
            )
            self._copy_posterior_replica(state)
            return state

        return self.draw_valid_state(draw_state)

    def _propose_replicas(self, stream: RandomStream, state: TemperingState, move: int) -> _Replicas:
        """Return a proposal for each level. At β = 0, the updated variables are drawn from the prior."""
        current = state.replicas
        level_count = len(state.betas)
        # Randomised step sizes suit modes of different widths.
        step_sizes = np.exp(state.log_step_sizes[move] + stream.draw_normals(level_count))[:, None]
        step_sizes[0] = math.inf
        isotropic_steps = np.minimum(step_sizes, 1)
        rho = np.sqrt(1 - isotropic_steps**2)
        if move == _HYPERPARAMETER_MOVE:
            increments = self.hierarchy.position_sd * self._draw_normals(
                stream, level_count - 1, self.hierarchy.free_count
            )
            positions = np.vstack(
                [self._draw_positions(stream, 1), current.positions[1:] + step_sizes[1:] * increments]
            )
            return self._build_replicas(
                current.whitened, positions, *self._evaluate_hyperparameters(positions)
            )
        normals = self._draw_normals(stream, level_count, self.prior.coefficient_count)
        whitened = rho * current.whitened + isotropic_steps * normals
        if move == _PRECONDITIONED_MOVE:
            assert self._precision_ratios is not None
            vectors, eigenvalues = self._precision_ratios
            directional_steps = np.minimum(step_sizes / np.sqrt(1 + np.outer(state.betas, eigenvalues)), 1)
            directional_correction = (np.sqrt(1 - directional_steps**2) - rho) * (
                current.whitened @ vectors.T
            ) + (directional_steps - isotropic_steps) * (normals @ vectors.T)
            whitened += directional_correction @ vectors
        return self._build_replicas(whitened, current.positions, current.log_prior, current.sd, current.noise)

    def _update_replicas(self, stream: RandomStream, state: TemperingState, move: int, tuning: bool) -> int:
        """Apply a Metropolis step at every level, and return the outcome at β = 1."""
        proposed = self._propose_replicas(stream, state, move)
        log_ratios = state.betas * (proposed.log_likelihood - state.replicas.log_likelihood)
        # The hyperparameters at β = 0 are proposed from the prior, and the others by a random walk.
        log_ratios[1:] += (proposed.log_prior - state.replicas.log_prior)[1:]
        # Where a solve fails the likelihood is 0, at β = 0 too.
        is_accepted = -stream.generator.standard_exponential(len(log_ratios)) <= log_ratios
        for current_column, proposed_column in zip(state.replicas, proposed, strict=True):
            if proposed_column is not current_column:
                current_column[is_accepted] = proposed_column[is_accepted]
        if tuning:
            gain = 1 / (1 + (state.scan_count - state.round_start_scan) / len(self._move_cycle) / 10) ** 0.6
            state.log_step_sizes[move] = np.minimum(
                state.log_step_sizes[move] + gain * (is_accepted - _TARGET_ACCEPTANCE_RATE), 2
            )
        if is_accepted[-1]:
            return ACCEPTED
        return REJECTED if np.isfinite(proposed.log_likelihood[-1]) else FAILED

    def _jump_between_modes(
        self, stream: RandomStream, replicas: _Replicas, mixture: ProposalMixture
    ) -> MoveOutcomes:
        """Propose a batch of independent draws from `mixture`, in turn, for the replica at β = 1."""
        current = replicas.select_levels(np.array([-1]))
        current_batch = mixture.condition_on_position(current.positions[0])
        current_log_density = mixture.compute_log_density(current_batch, current.sd * current.whitened)
        log_weight = (current.log_likelihood - current_log_density).item()

        batch, coefficients = mixture.draw(stream, mixture.batch_size)
        # Fixed hyperparameters have one row for the whole batch.
        positions = np.broadcast_to(batch.positions, (len(coefficients), self.hierarchy.free_count))
        log_prior, sd, noise = self._evaluate_hyperparameters(positions)
        whitened = np.divide(coefficients, sd, out=np.tile(current.whitened, (len(sd), 1)), where=sd > 0)
        proposed = self._build_replicas(whitened, positions, log_prior, sd, noise)
        log_weights = proposed.log_likelihood - mixture.compute_log_density(batch, coefficients)

        move_outcomes = []
        for row, proposed_log_weight in enumerate(np.where(np.isfinite(log_weights), log_weights, np.nan)):
            outcome = apply_metropolis_test(stream.draw_uniform(), proposed_log_weight - log_weight)
            move_outcomes.append((_INDEPENDENT_MOVE, outcome))
            if outcome == ACCEPTED:
                log_weight = proposed_log_weight
                for column, proposed_column in zip(replicas, proposed, strict=True):
                    column[-1] = proposed_column[row]
        return tuple(move_outcomes)

    def _swap_replicas(self, stream: RandomStream, state: TemperingState) -> MoveOutcomes:
        """Swap even or odd pairs of replicas, and return the last pair's outcome if it was proposed."""
        betas = state.betas
        log_likelihoods = state.replicas.log_likelihood
        swap_probabilities = np.exp(
            np.minimum((betas[1:] - betas[:-1]) * (log_likelihoods[:-1] - log_likelihoods[1:]), 0)
        )
        state.swap_rejection_sums += 1 - swap_probabilities
        proposed_pairs = np.arange(state.scan_count % 2, len(swap_probabilities), 2)
        accepted_pairs = proposed_pairs[
            stream.generator.random(len(proposed_pairs)) < swap_probabilities[proposed_pairs]
        ]
        permutation = np.arange(len(betas))
        permutation[accepted_pairs] += 1
        permutation[accepted_pairs + 1] -= 1
        state.replicas = state.replicas.select_levels(permutation)
        if proposed_pairs[-1] < len(swap_probabilities) - 1:
            return ()
        return ((_SWAP_MOVE, ACCEPTED if permutation[-1] < len(swap_probabilities) else REJECTED),)

    def _adapt_temperatures(self, state: TemperingState) -> None:
        """Choose the number of levels and their β to equalise the swap rejection rates."""
        rejection_rates = state.swap_rejection_sums / (state.scan_count - state.round_start_scan)
        cumulative_barrier = np.concatenate([[0], np.cumsum(rejection_rates + 1e-3)])
        level_count = min(
            max(math.ceil(cumulative_barrier[-1] / _TARGET_SWAP_REJECTION_RATE) + 1, _MIN_LEVEL_COUNT),
            _MAX_LEVEL_COUNT,
        )
        previous_indices = np.arange(len(cumulative_barrier))
        fractional_indices = np.interp(
            np.linspace(0, cumulative_barrier[-1], level_count), cumulative_barrier, previous_indices
        )
        # β is interpolated geometrically between positive levels, and linearly from 0 to the first.
        geometric_betas = np.exp(np.interp(fractional_indices, previous_indices[1:], np.log(state.betas[1:])))
        state.betas = geometric_betas * np.minimum(fractional_indices, 1)
        state.log_step_sizes = np.array(
            [np.interp(fractional_indices, previous_indices[1:], row[1:]) for row in state.log_step_sizes]
        )
        state.replicas = state.replicas.select_levels(np.ceil(fractional_indices).astype(int))
        state.swap_rejection_sums = np.zeros(level_count - 1)
        state.round_start_scan = state.scan_count

    def step(self, stream: RandomStream, state: TemperingState, tuning: bool) -> MoveOutcomes:
        move_outcomes: MoveOutcomes = ()
        with np.errstate(all="ignore"):
            for _ in range(_SCANS_PER_STEP):
                # Each move follows swaps of both parities.
                move = self._move_cycle[state.scan_count // 2 % len(self._move_cycle)]
                move_outcomes += (
                    (move, self._update_replicas(stream, state, move, tuning)),
                    *self._swap_replicas(stream, state),
                )
                state.scan_count += 1
            if self._mixture:
                move_outcomes += self._jump_between_modes(stream, state.replicas, self._mixture)
        if tuning and state.scan_count >= 2 * state.round_start_scan + _FIRST_ROUND_SCAN_COUNT:
            self._adapt_temperatures(state)
        self._copy_posterior_replica(state)
        return move_outcomes
