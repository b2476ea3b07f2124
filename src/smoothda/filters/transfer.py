"""Posterior draws and small-ball masses of a conditioned diffusion, by transfer operators on a state grid.

Both alternate Brownian transitions with each time's factor of exp(-Φ), so they need no MCMC. The observation
times must lie on the model's time grid.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from smoothda._utils.arrays import (
    GIB,
    Floats,
    check_memory,
    validate_finite_array,
    validate_integer,
    validate_positive,
)
from smoothda.models.conditioned_diffusion import ConditionedDiffusion, compute_second_difference

MAX_TABLE_BYTES = GIB
_TABLE_COUNT = 3  # arrays of shape (time, state) that are allocated simultaneously
_MAX_NEGATIVE_LOG_WEIGHT = 200  # log-weights are clipped at minus this, so that products do not underflow


def _check_table_size(state_count: int, time_count: int) -> None:
    float_count = state_count * max(state_count, _TABLE_COUNT * time_count)
    check_memory(
        f"{state_count} states at {time_count} times", float_count, MAX_TABLE_BYTES, "use fewer steps"
    )


def _compute_state_spacing(model: ConditionedDiffusion) -> float:
    """Return half the smaller of the sd of a Brownian increment and that of an observation error."""
    return 0.5 * min(model.dt, 1 / model.precision) ** 0.5


def _compute_log_weights(model: ConditionedDiffusion, states: Floats) -> Floats:
    """Return each time's term of -Φ at `states`, of shape (time, state)."""
    interpolation_matrix = model.observation.copy()
    interpolation_matrix.eliminate_zeros()
    if interpolation_matrix.nnz != len(model.values):
        raise ValueError(
            f"the observation times must be multiples of the model's time step, dt = {model.dt:g}"
        )
    observed_indices = interpolation_matrix.indices
    log_weights = -model.quadrature_weights[:, None] * model.psi(states)
    log_weights[-1] += model.potential(states[-1])
    misfits = 0.5 * model.precision * (states[observed_indices] - model.values[:, None]) ** 2
    np.subtract.at(log_weights, observed_indices, misfits)
    if np.isnan(log_weights).any():
        raise ValueError(
            f"the states must lie within model.bounds = {model.bounds}, "
            f"got values from {states.min():g} to {states.max():g}"
        )
    return log_weights


def posterior_paths(model: ConditionedDiffusion, count: int, generator: np.random.Generator) -> Floats:
    """Draw independent paths from the posterior.

    The states are discretised at half the smaller of the sd of an increment and that of an observation error.

    Parameters
    ----------
    model : ConditionedDiffusion
        The diffusion, conditioned on its observations.
    count : int
        The number of paths.
    generator : numpy.random.Generator
        The random number generator.

    Returns
    -------
    array, shape (count, times)
    """
    count = validate_integer("count", count)
    time_count = len(model.times)
    spacing = _compute_state_spacing(model)
    low, high = (np.array(model.bounds) - model.start) / spacing
    grid = model.start + spacing * np.arange(math.floor(low) + 1, math.ceil(high))
    _check_table_size(len(grid), time_count)
    log_weights = _compute_log_weights(model, np.broadcast_to(grid, (time_count, len(grid))))
    log_weights -= log_weights.max(axis=1, keepdims=True)
    transition = np.exp(-np.minimum((grid[:, None] - grid) ** 2 / (2 * model.dt), _MAX_NEGATIVE_LOG_WEIGHT))

    # Backward pass: the total weight of all paths that continue from each state.
    backward_weights = np.exp(np.maximum(log_weights, -_MAX_NEGATIVE_LOG_WEIGHT))
    for i in range(time_count - 2, 0, -1):
        backward_weights[i] *= transition @ backward_weights[i + 1]
        backward_weights[i] /= backward_weights[i].max()

    # Forward pass: sample each path's grid index.
    grid_indices = np.full((time_count, count), np.argmin(np.abs(grid - model.start)))
    for i in range(1, time_count):
        cdf = np.cumsum(transition[grid_indices[i - 1]] * backward_weights[i], axis=1)
        grid_indices[i] = (cdf < generator.random((count, 1)) * cdf[:, -1:]).sum(axis=1)

    max_transition_cost = (np.diff(grid[grid_indices], axis=0) ** 2).max() / (2 * model.dt)
    max_misfit = -np.take_along_axis(log_weights, grid_indices, axis=1)[1:].min()
    if max(max_transition_cost, max_misfit) >= _MAX_NEGATIVE_LOG_WEIGHT:
        raise FloatingPointError(
            "the observations are too far from any likely path of the diffusion: a sampled path has the "
            f"log-weight {-max(max_transition_cost, max_misfit):.0f} in one step, and log-weights are "
            f"clipped at {-_MAX_NEGATIVE_LOG_WEIGHT}"
        )
    return grid[grid_indices.T]


def log_ball_mass(model: ConditionedDiffusion, centre: ArrayLike, radius: float, states: int = 63) -> float:
    """Return the log posterior mass of the paths that stay within `radius` of `centre`.

    In coordinates relative to `centre`, each Brownian transition is a sine series with absorbing boundaries
    at ±`radius`. That is exact in continuous time, so the time step need not be small relative to radius².

    Parameters
    ----------
    model : ConditionedDiffusion
        The diffusion, conditioned on its observations.
    centre : array, shape (times,)
        A path that starts at x(0).
    radius : float
        The radius of the ball, in the supremum norm.
    states : int
        The minimum number of grid states across the ball's diameter.

    Returns
    -------
    float
        The log mass, up to an additive constant that depends only on `model`.
    """
    path = validate_finite_array("centre", centre, model.times.shape)
    radius = validate_positive("radius", radius)
    states = max(validate_integer("states", states), math.ceil(2 * radius / _compute_state_spacing(model)))
    if states % 2 == 0:
        states += 1  # so that a grid state lies on the centre
    _check_table_size(states, len(path))

    wavenumbers = np.arange(1, states + 1)
    angles = np.pi * wavenumbers / (states + 1)
    offsets = radius * (2 * angles / np.pi - 1)
    sine_basis = np.sqrt(2 / (states + 1)) * np.sin(np.outer(wavenumbers, angles))
    decay_rates = (np.pi * wavenumbers / (2 * radius)) ** 2 * model.dt / 2
    decay_factors = np.exp(-np.minimum(decay_rates - decay_rates[0], _MAX_NEGATIVE_LOG_WEIGHT))

    # The log Cameron-Martin factor of the shift to `centre`, after summation by parts.
    shift_log_weights = compute_second_difference(path)[:, None] / model.dt * offsets
    log_weights = _compute_log_weights(model, path[:, None] + offsets) + shift_log_weights
    log_mass = -decay_rates[0] * (len(path) - 1) - model.norm2(path) / 2
    coefficients = sine_basis[:, states // 2]
    for row in log_weights[1:]:
        density = (decay_factors * coefficients) @ sine_basis * np.exp(row - row.max())
        log_mass += row.max() + math.log(density.sum())
        coefficients = sine_basis @ density / density.sum()
    return float(log_mass)
