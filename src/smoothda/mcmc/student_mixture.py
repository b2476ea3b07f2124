"""A mixture of Student distributions, fitted incrementally to a low-dimensional density.

The initial components are Laplace approximations at the mode and along the ridge through it. Each round then
draws from the newest component, computes the importance weights of all draws, and adds a component where the
weight is largest.
"""

import math
from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from smoothda._utils.arrays import Floats

DEGREES_OF_FREEDOM = 8
_DRAWS_PER_DIMENSION = 30  # from each component
MAX_COMPONENT_COUNT = 30
_MAX_RIDGE_STEP_COUNT = 10  # in each direction
_MAX_RIDGE_STEP_SIZE = 6.0  # in conditional sd
_MAX_LOG_DENSITY_DROP = 6.0  # from the mode to the end of the ridge
_NEWTON_STEP_COUNT = 4
_MAX_IMPORTANCE_WEIGHT = 0.008  # the fit stops when every normalised weight is below this
_MAX_COMPONENT_SD = 30.0  # in any direction, in conditional sd
_PCN_STEP_RANGE = (0.15, 1.3)  # step sizes above 1 are clipped to 1
_WEIGHT_EM_STEP_COUNT = 10
_UNIFORM_WEIGHT_FRACTION = 0.3  # divided equally among the components

LogDensity = Callable[[Floats], float]


class StudentMixture(NamedTuple):
    """A mixture of multivariate Student distributions with `DEGREES_OF_FREEDOM` degrees of freedom."""

    weights: Floats  # (component,)
    centres: Floats  # (component, dimension)
    cholesky_factors: Floats  # (component, dimension, dimension): lower factors of the scale matrices
    inverse_factors: Floats
    centre_densities: Floats  # (component, 1): relative to the first component

    def draw(self, generator: np.random.Generator, draw_count: int) -> Floats:
        """Return independent draws (draw, dimension)."""
        component_indices = generator.choice(len(self.weights), draw_count, p=self.weights)
        normals = generator.standard_normal((draw_count, self.centres.shape[1], 1))
        scales = np.sqrt(DEGREES_OF_FREEDOM / generator.chisquare(DEGREES_OF_FREEDOM, (draw_count, 1)))
        return (
            self.centres[component_indices]
            + scales * (self.cholesky_factors[component_indices] @ normals)[..., 0]
        )

    def draw_local(self, generator: np.random.Generator, positions: Floats) -> Floats:
        """Return a reversible step from each position: pCN in a component drawn given that position."""
        draw_count, dimension = positions.shape
        cumulative_densities = np.cumsum(
            self.weights[:, None] * self.compute_component_densities(positions), axis=0
        )
        component_indices = np.sum(
            cumulative_densities < generator.random(draw_count) * cumulative_densities[-1], axis=0
        )
        # A Student distribution is a scale mixture of normals. The scale is drawn given the position.
        squared_distances = self.compute_squared_distances(positions)[
            component_indices, np.arange(draw_count)
        ]
        scales = np.sqrt(
            (DEGREES_OF_FREEDOM + squared_distances)
            / generator.chisquare(DEGREES_OF_FREEDOM + dimension, draw_count)
        )[:, None]
        step_sizes = np.minimum(generator.uniform(*_PCN_STEP_RANGE, (draw_count, 1)), 1)
        normals = generator.standard_normal((draw_count, dimension, 1))
        noise = scales * (self.cholesky_factors[component_indices] @ normals)[..., 0]
        centres = self.centres[component_indices]
        return centres + np.sqrt(1 - step_sizes**2) * (positions - centres) + step_sizes * noise

    def compute_squared_distances(self, positions: Floats) -> Floats:
        """Return squared Mahalanobis distances (component, draw) of `positions` (draw, dimension)."""
        whitened = self.inverse_factors @ (positions.T - self.centres[:, :, None])
        return (whitened * whitened).sum(axis=1)

    def compute_component_densities(self, positions: Floats) -> Floats:
        """Return the densities (component, draw) at `positions`, up to a common constant factor."""
        exponent = -(DEGREES_OF_FREEDOM + positions.shape[1]) / 2
        return (
            self.centre_densities
            * (1 + self.compute_squared_distances(positions) / DEGREES_OF_FREEDOM) ** exponent
        )

    def compute_log_density(self, positions: Floats) -> Floats:
        return np.log(self.weights @ self.compute_component_densities(positions))


def build_equal_weight_mixture(centres: list[Floats], cholesky_factors: list[Floats]) -> StudentMixture:
    factor_diagonals = np.array([np.diag(cholesky_factor) for cholesky_factor in cholesky_factors])
    return StudentMixture(
        weights=np.full(len(cholesky_factors), 1 / len(cholesky_factors)),
        centres=np.array(centres),
        cholesky_factors=np.array(cholesky_factors),
        inverse_factors=np.linalg.inv(cholesky_factors).astype(float),
        centre_densities=(factor_diagonals[0] / factor_diagonals).prod(axis=1, keepdims=True),
    )


def _compute_laplace_factor(compute_log_density: LogDensity, centre: Floats, sd: Floats) -> Floats:
    """Return the Cholesky factor of the Laplace covariance at `centre`, by finite differences."""
    steps = np.diag(sd / 2)
    curvature = np.eye(len(centre))  # in units of `sd`
    for i, j in combinations_with_replacement(range(len(centre)), 2):
        forward, backward = centre + steps[i], centre - steps[i]
        same_sign_sum = compute_log_density(forward + steps[j]) + compute_log_density(backward - steps[j])
        opposite_sign_sum = compute_log_density(forward - steps[j]) + compute_log_density(backward + steps[j])
        # Next to a bound of the prior, keep the entry of the identity matrix.
        if math.isfinite(same_sign_sum) and math.isfinite(opposite_sign_sum):
            curvature[i, j] = curvature[j, i] = opposite_sign_sum - same_sign_sum
    eigenvalues, eigenvectors = np.linalg.eigh(curvature)
    covariance = eigenvectors / np.maximum(np.abs(eigenvalues), _MAX_COMPONENT_SD**-2) @ eigenvectors.T
    return np.asarray(np.linalg.cholesky(covariance * np.outer(sd, sd)), dtype=float)


def _project_onto_ridge(
    compute_log_density: LogDensity, position: Floats, transverse_directions: Floats
) -> Floats:
    """Take Newton steps along `transverse_directions` (direction, dimension), which have unit curvature."""
    for _ in range(_NEWTON_STEP_COUNT):
        gradient = np.array(
            [
                compute_log_density(position + step) - compute_log_density(position - step)
                for step in transverse_directions / 2
            ]
        )
        if not np.isfinite(gradient).all():
            break
        candidates = [
            position + step_fraction * gradient @ transverse_directions for step_fraction in (0, 0.25, 0.5, 1)
        ]
        position = max(candidates, key=compute_log_density)
    return position


def _iterate_ridge_components(
    compute_log_density: LogDensity, mode: Floats, cholesky_factor: Floats, sd: Floats, sign: int
) -> Iterator[tuple[Floats, Floats]]:
    """Yield centres and Cholesky factors along the direction of largest variance, on the side `sign`."""
    min_log_density = compute_log_density(mode.copy()) - _MAX_LOG_DENSITY_DROP
    centre = mode
    ridge_direction = sign * np.arange(1.0, len(mode) + 1)
    for _ in range(_MAX_RIDGE_STEP_COUNT):
        directions, singular_values, _ = np.linalg.svd(cholesky_factor / sd[:, None])
        ridge_direction = directions[:, 0] * np.sign(ridge_direction @ directions[:, 0])
        transverse_directions = (directions * singular_values).T[1:] * sd
        centre = _project_onto_ridge(
            compute_log_density,
            centre + min(singular_values[0], _MAX_RIDGE_STEP_SIZE) * ridge_direction * sd,
            transverse_directions,
        )
        if not compute_log_density(centre.copy()) > min_log_density:
            return
        cholesky_factor = _compute_laplace_factor(compute_log_density, centre, sd)
        yield centre, cholesky_factor


def _fit_component_weights(mixture: StudentMixture, positions: Floats, importance_weights: Floats) -> Floats:
    """Return the mixture weights fitted by EM, with a lower bound so that all of the ridge is proposed."""
    densities = mixture.compute_component_densities(positions)
    weights = mixture.weights
    for _ in range(_WEIGHT_EM_STEP_COUNT):
        weights = weights * (densities @ (importance_weights / (weights @ densities)))
    min_weights = _UNIFORM_WEIGHT_FRACTION * mixture.weights
    return (1 - _UNIFORM_WEIGHT_FRACTION) * weights / weights.sum() + min_weights


def fit_mixture(
    compute_log_density: LogDensity, mode: Floats, sd: Floats, generator: np.random.Generator
) -> StudentMixture:
    """Return a mixture that covers the density around `mode`.

    `sd` is an approximate sd along each axis, with the other coordinates fixed at the mode. A result with
    `MAX_COMPONENT_COUNT` components may not cover the density.
    """
    centres = [mode]
    cholesky_factors = [_compute_laplace_factor(compute_log_density, mode, sd)]
    for sign in (-1, 1):
        for centre, cholesky_factor in _iterate_ridge_components(
            compute_log_density, mode, cholesky_factors[0], sd, sign
        ):
            centres.append(centre)
            cholesky_factors.append(cholesky_factor)
    draws_per_component = _DRAWS_PER_DIMENSION * len(mode)
    positions = np.empty((0, len(mode)))
    log_densities = np.empty(0)
    while True:
        for component_index in range(len(log_densities) // draws_per_component, len(cholesky_factors)):
            component_draws = build_equal_weight_mixture(
                [centres[component_index]], [cholesky_factors[component_index]]
            ).draw(generator, draws_per_component)
            positions = np.vstack([positions, component_draws])
            log_densities = np.append(
                log_densities, [compute_log_density(position.copy()) for position in component_draws]
            )
        mixture = build_equal_weight_mixture(centres, cholesky_factors)
        importance_weights = softmax(
            np.where(np.isnan(log_densities), -np.inf, log_densities) - mixture.compute_log_density(positions)
        )
        if importance_weights.max() < _MAX_IMPORTANCE_WEIGHT or len(cholesky_factors) >= MAX_COMPONENT_COUNT:
            return mixture._replace(weights=_fit_component_weights(mixture, positions, importance_weights))
        # The weighted mean of its neighbours is closer to the ridge than the maximum-weight draw is.
        max_weight_position = positions[importance_weights.argmax()]
        neighbourhood = build_equal_weight_mixture([max_weight_position], [2 * cholesky_factors[0]])
        neighbour_weights = (
            importance_weights * neighbourhood.compute_component_densities(positions)[0] ** 0.5
        )
        centres.append(neighbour_weights @ positions / neighbour_weights.sum())
        cholesky_factors.append(_compute_laplace_factor(compute_log_density, centres[-1], sd))
