"""The metric and the trajectory length that suit a sample of the posterior.

Two estimates of the covariance bracket the best inverse metric. The inverse of the mean Gauss-Newton Hessian
is narrow, because the states of highest curvature dominate it, and those limit the step size. The sample
covariance is wide, because the tails dominate it. Their geometric mean is used within the informed subspace,
and the prior outside it. For a Gaussian posterior all three agree.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import linalg

from smoothda._utils.arrays import Floats
from smoothda.mcmc.hamiltonian.moves import Tuning
from smoothda.mcmc.informed.surrogate import LinearisedSurrogate
from smoothda.problem import InverseProblem
from smoothda.variational.cost import CostFunction
from smoothda.variational.directions import compute_informed_directions

#: Eigenvalues of the Hessian, relative to the prior's precision, that are kept in its sum and in the metric.
_SUM_CUTOFF = 1e-3
_METRIC_CUTOFF = 0.1
_EFFECTIVE_DRAW_FRACTION = 0.3  # assumed, to discount the noise in the sample covariance's eigenvalues
_LENGTH_PER_SD = 1.3  # of the widest direction; a quarter period would be π/2, but a sample overestimates sd
_MAX_TRAJECTORY_LENGTH = 8.0
_REGULARISATION = 0.05  # of the covariance of θ, relative to the previous inverse metric
_THETA_SAMPLE_SIZE = 48
_MIN_REGRESSION_DRAW_COUNT = 48
_MONITORED_AXIS_COUNT = 8  # the widest, along which separated chains lie


class WindowDraws(NamedTuple):
    """The draws of a warm-up window, with the axes (chain, draw, component)."""

    coefficients: Floats
    positions: Floats
    # These two have the axes (draw, component), and are empty without an adjoint.
    gradients: Floats  # of half the misfit
    position_forces: Floats  # in the previous metric


class _MeanLinearisation(NamedTuple):
    vectors: Floats  # the eigenvectors of the mean Gauss-Newton Hessian of the misfit, as rows
    eigenvalues: Floats
    mean_state: Floats
    mean_gradient: Floats  # of half the misfit


def _select_evenly(rows: Floats, count: int) -> Floats:
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)]


def _average_linearisations(cost: CostFunction, states: Floats, max_rank: int) -> _MeanLinearisation | None:
    """Return the mean over the whitened `states`, or None if the derivative fails at all of them."""
    factor = np.empty((0, len(cost.sd)))
    valid_states, gradients = [], []
    for state in states:
        with suppress(FloatingPointError):
            directions = compute_informed_directions(cost, state, max_rank)
            jacobian = directions.singular_values[:, None] * directions.vectors
            right_vectors, singular_values, _ = linalg.svd(
                np.vstack([factor, jacobian]).T, full_matrices=False
            )
            rank = np.clip(np.sum(singular_values**2 > _SUM_CUTOFF * len(states)), 1, max_rank)
            vectors, eigenvalues = right_vectors.T[:rank], singular_values[:rank] ** 2
            factor = np.sqrt(eigenvalues)[:, None] * vectors
            valid_states.append(state)
            gradients.append(directions.residual @ jacobian)
    if not valid_states:
        return None
    eigenvalues = eigenvalues / len(valid_states)
    rank = max(np.sum(eigenvalues > _METRIC_CUTOFF), 1)
    return _MeanLinearisation(
        vectors[:rank], eigenvalues[:rank], np.mean(valid_states, axis=0), np.mean(gradients, axis=0)
    )


def _fit_position_metric(positions: Floats, forces: Floats, previous: Tuning) -> tuple[Floats, float]:
    """Return a square root of the inverse metric of θ, and the largest variance of `positions` in it.

    The mean Hessian is the second moment of the force. Without forces, the result is the covariance's root.
    """
    identity = np.eye(positions.shape[1])
    if not identity.size:
        return identity, 0.0
    offsets = np.linalg.solve(previous.position_factor, positions.T)
    factor = np.linalg.cholesky(np.cov(offsets) + _REGULARISATION * identity)
    if not len(forces):
        return previous.position_factor @ factor, 0.0
    # In units of the covariance, the mean Hessian is at least the identity.
    curvatures, axes = np.linalg.eigh((forces @ factor).T @ (forces @ factor) / len(forces))
    variances = np.sqrt(np.maximum(curvatures, 1))
    return previous.position_factor @ factor @ (axes / np.sqrt(variances) @ axes.T), float(variances.max())


def _compute_separation(values: Floats) -> float:
    """Return the largest ratio of variance between chains to variance within them, over the last axis."""
    within_variances = values.var(axis=1).mean(axis=0)
    return float(np.max(values.mean(axis=1).var(axis=0, ddof=1) / np.maximum(within_variances, 1e-100)))


def fit_tuning(
    problem: InverseProblem, draws: WindowDraws, previous: Tuning, jacobian_count: int, max_rank: int
) -> tuple[Tuning, float]:
    """Return the tuning for `draws`, and how far their chains are separated.

    The separation is the largest ratio of variance between chains to variance within them.
    """
    hierarchy, prior = problem.hierarchy, problem.prior
    chain_count, draw_count, coefficient_count = draws.coefficients.shape
    positions = draws.positions.reshape(chain_count * draw_count, hierarchy.free_count)
    sampled_positions = _select_evenly(positions, _THETA_SAMPLE_SIZE if hierarchy.free_count else 1)
    thetas = [hierarchy.transform_from_position(position)[0] for position in sampled_positions]
    sd = np.sqrt(np.mean([prior.compute_coefficient_sd(theta) ** 2 for theta in thetas], axis=0))
    cost = CostFunction(problem, hierarchy.transform_from_position(positions.mean(axis=0))[0], sd)
    states = draws.coefficients.reshape(-1, coefficient_count) / np.where(sd > 0, sd, np.inf)
    linearisation = _average_linearisations(cost, _select_evenly(states, jacobian_count), max_rank)
    if linearisation is None:
        return previous, math.inf

    # In these coordinates the mean Hessian of the cost is the identity.
    scales = np.sqrt(1 + linearisation.eigenvalues)
    deviations = (states - states.mean(axis=0)) @ linearisation.vectors.T * scales
    variances, principal_axes = np.linalg.eigh(deviations.T @ deviations / len(states))
    # Marchenko and Pastur: this is the largest sample eigenvalue of an identity covariance.
    noise_edge = (1 + math.sqrt(len(scales) / (_EFFECTIVE_DRAW_FRACTION * len(states)))) ** 2
    metric_variances = np.sqrt(np.maximum(variances / noise_edge, 1))
    precision_root = scales[:, None] * principal_axes / np.sqrt(metric_variances)
    rotation, precision_roots, _ = linalg.svd(precision_root)
    # A direction in which the posterior is wider than the prior keeps the prior's precision.
    singular_values = np.sqrt(np.maximum(precision_roots**2 - 1, _SUM_CUTOFF))
    vectors = rotation.T @ linearisation.vectors
    # The surrogate's gradient at the mean state is the mean gradient.
    residual = vectors @ linearisation.mean_gradient / singular_values
    surrogate = LinearisedSurrogate(cost, linearisation.mean_state, vectors, singular_values, residual)
    surrogate.specialise_to_thetas(thetas)
    if hierarchy.free_count and len(draws.gradients) == len(states) >= _MIN_REGRESSION_DRAW_COUNT:
        all_thetas = hierarchy.transform_from_position(positions.T)[0].split_draws(len(positions))
        variance_rows = np.array([prior.compute_variances(theta) for theta in all_thetas])
        surrogate.fit_data_to_variances(variance_rows, sd * states, draws.gradients)

    position_factor, position_variance = _fit_position_metric(positions, draws.position_forces, previous)
    widest_sd = math.sqrt(max((variances / metric_variances).max(), position_variance, 1))
    tuning = Tuning(surrogate, position_factor, min(_LENGTH_PER_SD * widest_sd, _MAX_TRAJECTORY_LENGTH))
    monitored_values = np.hstack([deviations @ principal_axes[:, -_MONITORED_AXIS_COUNT:], positions])
    return tuning, _compute_separation(monitored_values.reshape(chain_count, draw_count, -1))
