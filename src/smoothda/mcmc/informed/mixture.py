"""The informed sampler's proposal: a mixture of the linearised posteriors of (θ, x) and the prior.

Its draws do not depend on the chain's state, so they are generated in batches, with one row per draw.
"""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax

from smoothda._utils.arrays import Floats
from smoothda._utils.stream import RandomStream
from smoothda.mcmc.informed.conditional import ConditionalGaussian
from smoothda.mcmc.informed.mode import LinearisedMode
from smoothda.mcmc.informed.proposal_table import ProposalTable
from smoothda.mcmc.informed.surrogate import LinearisedSurrogate
from smoothda.priors.hierarchy import Theta
from smoothda.problem import InverseProblem

_PRIOR_WEIGHT = 0.02
_UNIFORM_WEIGHT_FRACTION = 0.2  # guards against a mode whose mass the linearisation underestimates
_MAX_BATCH_SIZE = 32
_MAX_BATCH_FLOAT_COUNT = 2**24
_CACHE_SIZE = 4
_PILOT_DRAW_COUNT = 192
_PROBABILITY_MARGIN = 1e-16


class MixtureComponent(NamedTuple):
    mode_index: int
    table: ProposalTable | None  # None if no hyperparameter is free


class ConditionalBatch(NamedTuple):
    """The mixture's conditional distributions of x at each θ of a batch."""

    positions: Floats
    thetas: list[Theta]
    log_prior: Floats  # of the positions
    variances: Floats  # of x under the prior
    conditionals: list[ConditionalGaussian]  # of x around each mode


def build_conditional_batch(
    problem: InverseProblem, surrogates: list[LinearisedSurrogate], positions: Floats
) -> ConditionalBatch:
    """Return the conditionals of `surrogates` at `positions` (row, hyperparameter)."""
    theta, log_prior = problem.hierarchy.transform_from_position(positions.T)
    thetas = theta.split_draws(len(positions))
    variances = np.array([problem.prior.compute_variances(row_theta) for row_theta in thetas])
    noise = np.full(len(positions), theta.noise)
    conditionals = [ConditionalGaussian(surrogate, variances, noise) for surrogate in surrogates]
    return ConditionalBatch(positions, thetas, np.full(len(positions), log_prior), variances, conditionals)


class ProposalMixture:
    """A mixture with a component for each hyperparameter table of each mode, and one for the prior."""

    def __init__(self, problem: InverseProblem, modes: list[LinearisedMode]) -> None:
        self._problem = problem
        self._prior = problem.prior
        self._hierarchy = problem.hierarchy
        self._surrogates = [mode.surrogate for mode in modes]
        self._build_batch = partial(build_conditional_batch, problem, self._surrogates)
        self.components: list[MixtureComponent] = []
        log_masses = []
        for mode_index, mode in enumerate(modes):
            self.components += [MixtureComponent(mode_index, table) for table in mode.tables] or [
                MixtureComponent(mode_index, None)
            ]
            log_masses += [table.log_mass for table in mode.tables] or [mode.log_mass]
        weights = [1.0]
        if modes:
            min_weight = _UNIFORM_WEIGHT_FRACTION / len(log_masses)
            component_weights = (1 - _UNIFORM_WEIGHT_FRACTION) * softmax(log_masses) + min_weight
            weights = [*(1 - _PRIOR_WEIGHT) * component_weights, _PRIOR_WEIGHT]
        self._log_weights = np.log(weights)
        self._cumulative_weights = np.cumsum(weights)[:-1]

        floats_per_draw = (4 + len(modes)) * self._prior.coefficient_count + sum(
            len(surrogate.data) ** 2 for surrogate in self._surrogates
        )
        self.batch_size = min(max(_MAX_BATCH_FLOAT_COUNT // floats_per_draw, 1), _MAX_BATCH_SIZE)
        # Local moves revisit the same θ, and a fixed θ needs only one factorisation.
        self._build_cached_batch = lru_cache(_CACHE_SIZE)(
            lambda position_bytes: self._build_batch(np.frombuffer(position_bytes)[None])
        )

    def condition_on_position(self, position: Floats) -> ConditionalBatch:
        """Return the cached batch for the single θ at `position`."""
        return self._build_cached_batch(position.tobytes())

    def pick_component(self, uniform: float) -> MixtureComponent:
        """Return a component other than the prior, with probability proportional to its weight."""
        return self.components[
            np.searchsorted(self._cumulative_weights, uniform * self._cumulative_weights[-1])
        ]

    def draw(
        self, stream: RandomStream, draw_count: int, from_prior: bool = False
    ) -> tuple[ConditionalBatch, Floats]:
        """Return `draw_count` draws of θ, as a batch, and of x.

        Every component consumes equally many random numbers, so the choice does not shift later draws.
        """
        component_indices = np.searchsorted(self._cumulative_weights, stream.generator.random(draw_count))
        if from_prior:
            component_indices[:] = len(self.components)
        uniforms = ndtr(stream.draw_normals(self._hierarchy.free_count * draw_count)).reshape(-1, draw_count)
        uniforms = np.clip(uniforms, _PROBABILITY_MARGIN, 1 - _PROBABILITY_MARGIN)
        whitened, normals = stream.draw_normals(2 * draw_count * self._prior.coefficient_count).reshape(
            2, draw_count, -1
        )
        selections = [
            (component_indices == component_index, self.components[component_index])
            for component_index in set(component_indices) - {len(self.components)}
        ]

        if self._hierarchy.free_count:
            positions = self._hierarchy.transform_to_position(self._hierarchy.compute_quantiles(uniforms))
            for row_mask, (_, table) in selections:
                assert table is not None
                positions[:, row_mask] = table.draw(uniforms[:, row_mask])
            batch = self._build_batch(positions.T)
        else:
            batch = self.condition_on_position(np.empty(0))
        coefficients = np.sqrt(batch.variances) * whitened
        for row_mask, (mode_index, _) in selections:
            combined_normals = self._surrogates[mode_index].combine_normals(whitened, normals)
            draws = batch.conditionals[mode_index].transform_normals(combined_normals)
            coefficients[row_mask] = draws[row_mask]
        return batch, coefficients

    def estimate_acceptance_rate(self) -> float:
        """Return the acceptance rate of independent proposals, estimated from their importance weights."""
        problem, stream = self._problem, RandomStream(0)
        log_weight_batches = []
        with np.errstate(all="ignore"):
            for _ in range(math.ceil(_PILOT_DRAW_COUNT / self.batch_size)):
                batch, coefficients = self.draw(stream, self.batch_size)
                residuals = problem.compute_residuals(self._prior.compute_state(coefficients))
                noise = np.array([theta.noise for theta in batch.thetas])
                log_likelihoods = problem.convert_misfit_to_log_likelihood(
                    np.sum(residuals**2, axis=1), noise
                )
                log_weight_batches.append(log_likelihoods - self.compute_log_density(batch, coefficients))
            log_weights = np.concatenate(log_weight_batches)
            weights = softmax(np.where(np.isfinite(log_weights), log_weights, -np.inf))
        return float(np.nan_to_num((np.minimum.outer(weights, weights).sum() - 1) / (len(weights) - 1)))

    def compute_log_density(self, batch: ConditionalBatch, coefficients: Floats) -> Floats:
        """Return the mixture's log density with respect to the prior of θ and x."""
        conditional_log_densities = [
            conditional.compute_log_density(coefficients) for conditional in batch.conditionals
        ]
        log_terms = np.tile(self._log_weights[:, None], len(coefficients))
        for log_term, (mode_index, table) in zip(log_terms, self.components, strict=False):
            log_term += conditional_log_densities[mode_index]
            if table is not None:
                log_term += table.compute_log_density(batch.positions.T) - batch.log_prior
        return np.logaddexp.reduce(log_terms, axis=0)
