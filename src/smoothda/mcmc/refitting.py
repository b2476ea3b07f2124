"""A Student mixture for a density with funnels or heavy tails, which Laplace approximations cannot cover.

A population of chains samples a tempered density (a power below 1), whose funnels are wider and whose tails
are heavier. Two stages alternate: the population proposes from the mixture, and the mixture is refitted to
the population by EM.
"""

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda.mcmc.student_mixture import (
    DEGREES_OF_FREEDOM,
    LogDensity,
    StudentMixture,
    build_equal_weight_mixture,
)

_POPULATION_SIZE = 300
_COMPONENT_COUNT = 16
_INITIAL_POWER, _FINAL_POWER = 0.65, 0.85  # exponents of the density
#: The final power is still below 1, so that the mixture has the heavier tails.
_POWER_SCHEDULE = np.concatenate([np.full(8, _INITIAL_POWER), np.linspace(_INITIAL_POWER, _FINAL_POWER, 8)])
_REINITIALISATION_ROUNDS = (1, 8)  # the components are reset to positions of the population
_SWEEPS_PER_ROUND = 10  # a sweep is one independent move and two local moves
_FIT_SAMPLE_SIZE = 10_000
_EM_STEP_COUNT = 3
_UNIFORM_WEIGHT_FRACTION = 0.2


def _take_em_step(mixture: StudentMixture, positions: Floats) -> StudentMixture:
    dimension = positions.shape[1]
    responsibilities = mixture.weights[:, None] * mixture.compute_component_densities(positions)
    responsibilities /= responsibilities.sum(axis=0)
    em_weights = (
        responsibilities
        * (DEGREES_OF_FREEDOM + dimension)
        / (DEGREES_OF_FREEDOM + mixture.compute_squared_distances(positions))
    )
    centres = []
    cholesky_factors = []
    for responsibility, position_weights, centre, cholesky_factor in zip(
        responsibilities, em_weights, mixture.centres, mixture.cholesky_factors, strict=True
    ):
        # Shrinkage to the previous parameters stabilises a component that has few positions.
        pseudo_count = 2 * dimension
        centre = (position_weights @ positions + pseudo_count * centre) / (
            position_weights.sum() + pseudo_count
        )
        offsets = positions - centre
        scale_matrix = (
            offsets.T * position_weights @ offsets + pseudo_count * cholesky_factor @ cholesky_factor.T
        ) / (responsibility.sum() + pseudo_count)
        centres.append(centre)
        cholesky_factors.append(np.linalg.cholesky(scale_matrix))
    equal_weight_mixture = build_equal_weight_mixture(centres, cholesky_factors)
    return equal_weight_mixture._replace(
        weights=(1 - _UNIFORM_WEIGHT_FRACTION) * responsibilities.mean(axis=1)
        + _UNIFORM_WEIGHT_FRACTION * equal_weight_mixture.weights
    )


def _fit_by_em(mixture: StudentMixture, positions: Floats, reinitialise: bool) -> StudentMixture:
    if reinitialise:
        cholesky_factor = np.linalg.cholesky(np.atleast_2d(np.cov(positions.T)) / 2).astype(float)
        mixture = build_equal_weight_mixture(
            list(positions[:_COMPONENT_COUNT]), [cholesky_factor] * _COMPONENT_COUNT
        )
    for _ in range(_EM_STEP_COUNT * (1 + reinitialise)):
        mixture = _take_em_step(mixture, positions)
    return mixture


class _ChainPopulation:
    def __init__(
        self, compute_log_density: LogDensity, positions: Floats, generator: np.random.Generator
    ) -> None:
        self._compute_log_density = compute_log_density
        self._generator = generator
        log_densities = self._compute_log_densities(positions)
        valid_indices = np.resize(np.flatnonzero(log_densities > -np.inf), len(positions))
        self.positions = positions[valid_indices]
        self.log_densities = log_densities[valid_indices]

    def _compute_log_densities(self, positions: Floats) -> Floats:
        return np.array([self._compute_log_density(position) for position in positions])

    def accept_or_reject_proposals(self, mixture: StudentMixture, proposals: Floats, power: float) -> None:
        """Apply the Metropolis-Hastings test to `proposals` from a kernel that leaves `mixture` invariant."""
        log_densities = self._compute_log_densities(proposals)
        log_ratios = power * (log_densities - self.log_densities) + mixture.compute_log_density(
            self.positions
        )
        log_ratios -= mixture.compute_log_density(proposals)
        is_accepted = log_ratios > -self._generator.standard_exponential(len(log_densities))
        self.positions[is_accepted] = proposals[is_accepted]
        self.log_densities[is_accepted] = log_densities[is_accepted]


def refit_mixture(
    compute_log_density: LogDensity, mixture: StudentMixture, generator: np.random.Generator
) -> StudentMixture:
    """Return a mixture refitted from the initial `mixture`, using 150,000 density evaluations."""
    population = _ChainPopulation(compute_log_density, mixture.draw(generator, _POPULATION_SIZE), generator)
    history = []
    for round_index, power in enumerate(_POWER_SCHEDULE):
        for _ in range(_SWEEPS_PER_ROUND):
            population.accept_or_reject_proposals(mixture, mixture.draw(generator, _POPULATION_SIZE), power)
            for _ in range(2):
                population.accept_or_reject_proposals(
                    mixture, mixture.draw_local(generator, population.positions), power
                )
            history.append(population.positions.copy())
        recent_positions = np.vstack(history[len(history) // 3 :])
        positions = generator.permutation(recent_positions)[:_FIT_SAMPLE_SIZE]
        mixture = _fit_by_em(mixture, positions, reinitialise=round_index in _REINITIALISATION_ROUNDS)
    return mixture
