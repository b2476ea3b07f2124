"""Jitter after resampling, in the directions that the model's noise does not reach.

The model never separates the copies that resampling makes in those directions, so the ensemble would
degenerate. They are found by propagating copies of a few states. The jitter is a Gaussian kernel with
shrinkage, followed by a linear map to the posterior's estimated mean and covariance. The other variables
follow by regression, which preserves the correlations. A model whose noise reaches every direction is never
jittered.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import softmax

from smoothda._utils.arrays import Floats, Mask
from smoothda._utils.normals import create_sfc64_generator, draw_standard_normals
from smoothda.filters.run import FilterRun
from smoothda.filters.state_space import resolve_model

_PROBE_STATE_COUNT = 4
_MIN_COPY_COUNT = 16  # of each probe state
_MAX_PROBE_STEP_COUNT = 16  # noise can reach a variable through several steps of the dynamics
_MAX_ROTATION_DIMENSION = 256  # above this, only single variables are tested, and not their combinations
_NULL_VARIANCE = 1e-10  # of the noise in a direction, relative to that in its variables
_MIN_INITIAL_VARIANCE = 1e-6  # in the same units; a direction with less is a known constant
_RANK_TOLERANCE = 1e-7
_MAX_SUPPORT_FLOAT_COUNT = 2**17
_MAX_SUPPORT_DRAW_COUNT = 10_000
# The following were tuned on Lorenz-63 trajectories that neither the tests nor the benchmarks use.
_MIN_TEMPERED_ESS = 10.0
_INFLATION_COEFFICIENT = 2.0  # times the squared shift of the mean over the ESS, for a deterministic model
_NOISE_EDGE_FACTOR = 4.0


class _JitteredSubspace(NamedTuple):
    variables: Mask
    combinations: Floats  # (state, combination) of the other variables


def _find_unreached_subspace(run: FilterRun, initial_states: Floats) -> _JitteredSubspace:
    dimension = run.dimension
    tests_combinations = dimension <= _MAX_ROTATION_DIMENSION
    copy_count = max(_MIN_COPY_COUNT, dimension // 2 * tests_combinations)
    states = np.resize(initial_states, (_PROBE_STATE_COUNT, dimension)).repeat(copy_count, axis=0)
    generator = create_sfc64_generator(0)
    is_reached = np.full(dimension, False)
    scatter = np.zeros((dimension, dimension) if tests_combinations else 0)
    combinations = np.empty((dimension, 0))
    for step in range(1, min(_MAX_PROBE_STEP_COUNT, len(run.data_by_cycle)) + 1):
        with np.errstate(all="ignore"):
            states = np.array(resolve_model(run.model, step - 1).propagate(generator, states))
            copies = states.reshape(_PROBE_STATE_COUNT, copy_count, dimension)
            differences = (copies - copies[:, :1]).reshape(-1, dimension)
            # A matrix product can round identical rows differently.
            is_noise = np.abs(differences) > 100 * np.finfo(states.dtype).eps * np.abs(states).mean(axis=0)
        is_reached |= is_noise.any(axis=0)
        if tests_combinations and is_reached.any():
            differences = differences[np.isfinite(differences).all(axis=1)].astype(float)
            scatter += differences.T @ differences
            sd = np.sqrt(np.diag(scatter) / (step * len(states)))[is_reached]
            correlation = scatter[np.ix_(is_reached, is_reached)] / (step * len(states) * np.outer(sd, sd))
            eigenvalues, eigenvectors = np.linalg.eigh(np.nan_to_num(correlation))
            null_vectors = eigenvectors[:, eigenvalues < _NULL_VARIANCE] / sd[:, None]
            coordinates = (initial_states - initial_states.mean(axis=0))[:, is_reached] @ null_vectors
            variances, rotation = np.linalg.eigh(coordinates.T @ coordinates / len(coordinates))
            combinations = np.zeros((dimension, np.sum(variances > _MIN_INITIAL_VARIANCE)))
            combinations[is_reached] = null_vectors @ rotation[:, variances > _MIN_INITIAL_VARIANCE]
        # A variable that is equal in every state, such as a mode at rest, has nothing to jitter.
        is_constant = (states == states[0]).all(axis=0) & (initial_states == initial_states[0]).all(axis=0)
        if (is_reached | is_constant).all() and not combinations.size:
            return _JitteredSubspace(np.full(dimension, False), combinations)
    return _JitteredSubspace(~is_reached, combinations)


def _temper_weights(log_weights: Floats, min_ess: float) -> Floats:
    """Return the weights, raised to the largest power 2^(-k/2) that gives them an ESS of `min_ess`."""
    for _ in range(400):
        weights = softmax(log_weights)
        if 1 / (weights @ weights) >= min_ess:
            break
        log_weights = log_weights / math.sqrt(2)
    return weights


def _compute_covariance(values: Floats, weights: Floats) -> Floats:
    anomalies = values - weights @ values
    return anomalies.T * weights @ anomalies


def _compute_matrix_power(matrix: Floats, power: float) -> Floats:
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    is_positive = eigenvalues > _RANK_TOLERANCE**2 * eigenvalues[-1]
    return eigenvectors[:, is_positive] * eigenvalues[is_positive] ** power @ eigenvectors[:, is_positive].T


def _denoise_covariance(covariance: Floats, ess: float, shift: Floats, weights: Floats) -> Floats:
    """Remove insignificant sampling error from the posterior `covariance` of variables with a white prior.

    Over many cycles that error would multiply, and collapse a static parameter. By the law of total variance,
    the covariance falls on average by the squared `shift` of the mean, which is estimated far more precisely.
    """
    rank = len(shift)
    shift_variance = weights @ weights - 1 / len(weights)  # from sampling error alone
    expected = np.linalg.inv(np.eye(rank) + np.outer(shift, shift)) * (1 + shift_variance)
    ratios, vectors = linalg.eigh(covariance, expected)
    # The edge of the spectrum of a sample covariance, with a margin.
    is_noise = np.abs(np.log(np.maximum(ratios, 1e-300))) < _NOISE_EDGE_FACTOR * math.sqrt((rank + 1) / ess)
    factor = expected @ vectors
    return factor * np.where(is_noise, 1, ratios) @ factor.T


class Regulariser:
    """Jitters the resampled particles of one run. A given `jitter` applies to every direction."""

    def __init__(self, run: FilterRun, jitter: float | None) -> None:
        self._run = run
        self._jitter = jitter
        self._is_enabled = jitter != 0 and run.state_dtype.kind == "f"
        self._initial_states = run.particles[: 4 * _MAX_ROTATION_DIMENSION].astype(float)
        self._has_been_negative = (run.particles < 0).any(axis=0)
        #: The variables that the model has not changed so far, and their values after the last resampling.
        self._static_indices = np.arange(run.dimension)
        self._static_values = run.particles.copy() if self._is_enabled else run.particles

    @cached_property
    def _subspace(self) -> _JitteredSubspace:
        if self._jitter:
            return _JitteredSubspace(np.full(self._run.dimension, True), np.empty((self._run.dimension, 0)))
        return _find_unreached_subspace(self._run, self._initial_states)

    @cached_property
    def _initial_range(self) -> tuple[Floats, Floats]:
        draw_count = min(_MAX_SUPPORT_DRAW_COUNT, _MAX_SUPPORT_FLOAT_COUNT // self._run.dimension + 1)
        draws = resolve_model(self._run.model, 0).initial(create_sfc64_generator(0), draw_count)
        states = np.vstack([self._initial_states, draws])
        return states.min(axis=0), states.max(axis=0)

    def _reflect_into_support(self, particles: Floats) -> Floats:
        """Outside its prior's range, a static variable may make the model invalid."""
        low, high = np.full(self._run.dimension, -np.inf), np.full(self._run.dimension, np.inf)
        if len(static := self._static_indices):
            low[static], high[static] = (bounds[static] for bounds in self._initial_range)
        low = np.where(self._has_been_negative, low, np.maximum(low, 0))
        return np.clip(2 * np.clip(particles, low, high) - particles, low, high)

    def _draw_increments(
        self, z: Floats, log_weights: Floats, tempered_weights: Floats, ancestors: np.ndarray
    ) -> Floats:
        """Return the change in the whitened coordinates `z` of each of `ancestors`."""
        count, rank = len(ancestors), z.shape[1]
        weights = np.exp(log_weights)
        shift = weights @ z
        ess = 1 / float(tempered_weights @ tempered_weights)
        covariance = _compute_covariance(z, tempered_weights)
        if not (self._run.is_deterministic and self._subspace.variables.all()):
            covariance = _denoise_covariance(covariance, ess, shift, weights)
        elif self._jitter is None:
            covariance *= 1 + _INFLATION_COEFFICIENT * (shift @ shift) / ess
        root = _compute_matrix_power(covariance, 0.5)
        # Silverman's rule for a kernel density estimate.
        bandwidth = self._jitter or min((4 / ((rank + 2) * count)) ** (1 / (rank + 4)), 1)
        noise = draw_standard_normals(self._run.generator, count * rank).reshape(count, rank) @ root
        anomalies = math.sqrt(1 - bandwidth**2) * z[ancestors] + bandwidth * noise
        anomalies -= anomalies.mean(axis=0)
        # The linear map between the two covariances that moves the particles least.
        transform = root @ _compute_matrix_power(root @ anomalies.T @ anomalies @ root / count, -0.5) @ root
        return shift + anomalies @ transform - z[ancestors]

    def build_offspring(self, particles: Floats, log_weights: Floats, ancestors: np.ndarray) -> Floats:
        """Return the jittered copies of the `ancestors` among the weighted `particles`."""
        if not self._is_enabled or not (self._subspace.variables.any() or self._subspace.combinations.size):
            return particles[ancestors]
        is_valid = log_weights > -np.inf
        stored_values = self._static_values.astype(particles.dtype)
        is_unchanged = (particles[:, self._static_indices] == stored_values)[is_valid].all(axis=0)
        self._static_indices = self._static_indices[is_unchanged]
        valid_ancestors = (np.cumsum(is_valid) - 1)[ancestors]
        offspring = self._add_jitter(
            particles[is_valid].astype(float), log_weights[is_valid], valid_ancestors
        )
        offspring = offspring.astype(particles.dtype)
        self._static_values = offspring[:, self._static_indices]
        return offspring

    def _add_jitter(self, particles: Floats, log_weights: Floats, ancestors: np.ndarray) -> Floats:
        offspring = particles[ancestors]
        self._has_been_negative |= (particles < 0).any(axis=0)
        # Whole numbers are counts or categories, which must stay whole.
        is_continuous = (particles != np.rint(particles)).any(axis=0) & (particles != particles[0]).any(
            axis=0
        )
        anomalies = (particles - particles.mean(axis=0)) * is_continuous
        coordinates = np.hstack(
            [anomalies[:, self._subspace.variables & is_continuous], anomalies @ self._subspace.combinations]
        )
        coordinates = coordinates[:, coordinates.any(axis=0)]
        if not coordinates.size:
            return offspring
        basis, singular_values, _ = np.linalg.svd(coordinates / coordinates.std(axis=0), full_matrices=False)
        z = math.sqrt(len(basis)) * basis[:, singular_values > _RANK_TOLERANCE * singular_values[0]]

        # A few dominant particles say little about the covariance, so it is estimated from flatter weights.
        tempered_weights = _temper_weights(log_weights, min(_MIN_TEMPERED_ESS, len(z) / 3))
        increments = self._draw_increments(z, log_weights, tempered_weights, ancestors)
        regression_weights = tempered_weights + 1e-6 / len(z)
        centred_z = z - regression_weights @ z / regression_weights.sum()
        slopes = np.linalg.solve(
            centred_z.T * regression_weights @ centred_z, centred_z.T * regression_weights @ anomalies
        )
        return self._reflect_into_support(offspring + increments @ slopes)
