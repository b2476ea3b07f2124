"""Kalman filtering of independent modes, each observed at every step:

    x_t = G x_t-1 + N(0, Q),    y_t = x_t + N(0, τ²),    x_1 ~ N(0, P₁)

Modes are complex, and a variance is E|x|². Arrays are (time, mode), with modes innermost so that the loops
vectorise. Every routine costs O(1) per time and mode.
"""

import math
from typing import NamedTuple

import numpy as np

from smoothda._utils.arrays import Complexes, Floats
from smoothda._utils.jit import compile_cached, compile_inlined, compile_nonallocating, multiply_complex

_BLOCK_SIZE = 32  # modes that are filtered together
_STEPS_PER_LOGARITHM = 128  # factors near 1 that are multiplied before taking one logarithm
_MIN_PRODUCT = 1e-250
_MAX_PRODUCT = 1e250

# Row offsets into the likelihood's scratch array, each row with one value per mode of a block. With constant
# offsets into one array, the compiler can prove that the rows do not alias.
_MEAN_RE, _MEAN_IM, _G_RE, _G_IM, _Q, _VARIANCE, _MISFIT, _PRODUCT, _SCRATCH_SIZE = range(
    0, 9 * _BLOCK_SIZE, _BLOCK_SIZE
)


class ModeDynamics(NamedTuple):
    """The state-space parameters of each mode."""

    propagator: Complexes  # G
    process_variance: Floats  # Q
    initial_variance: Floats  # P₁
    noise_variance: float  # τ²


class BlockedSeries(NamedTuple):
    """Observations in the likelihood's memory layout, which keeps a block of modes in cache over all times.

    If every mode of a block is memoryless (G = 0), the likelihood reads only `power`.
    """

    blocks: Floats  # (block, time, real and then imaginary parts)
    power: Floats  # Σ |y_t|² of each mode
    weights: Floats  # number of real coordinates that each mode represents: 1 or 2


@compile_inlined
def _run_kalman_cycle(
    mean: complex, variance: float, y: complex, g: complex, q: float, noise_variance: float
) -> tuple[complex, float, complex, float]:
    """Run one Kalman cycle. Return the next forecast mean and variance, the innovation and its precision."""
    innovation = y - mean
    precision = 1 / (variance + noise_variance)
    gain = variance * precision
    analysis = complex(mean.real + gain * innovation.real, mean.imag + gain * innovation.imag)
    next_variance = (g.real**2 + g.imag**2) * gain * noise_variance + q
    return multiply_complex(g, analysis), next_variance, innovation, precision


@compile_nonallocating
def sum_weighted_logs(values: Floats, weights: Floats) -> float:
    """Return Σ weight · log(value) for weights of 1 or 2.

    Values are multiplied, and a logarithm is taken only when the product nears overflow or underflow.
    """
    log_sum = 0.0
    product = 1.0
    for k in range(len(values)):
        factor = values[k] * values[k] if weights[k] == 2 else values[k]
        if _MIN_PRODUCT < product * factor < _MAX_PRODUCT:
            product *= factor
        else:
            log_sum += math.log(product) + weights[k] * math.log(values[k])
            product = 1.0
    return log_sum + math.log(product)


def split_into_blocks(data: Complexes, weights: Floats) -> BlockedSeries:
    """Return `data` (time, mode) split into zero-padded blocks of `_BLOCK_SIZE` modes."""
    time_count, mode_count = data.shape
    block_count = math.ceil(mode_count / _BLOCK_SIZE)
    padded_data = np.pad(data, [(0, 0), (0, block_count * _BLOCK_SIZE - mode_count)])
    blocked_data = padded_data.reshape(time_count, block_count, _BLOCK_SIZE).swapaxes(0, 1)
    blocks = np.ascontiguousarray(np.concatenate([blocked_data.real, blocked_data.imag], axis=-1))
    power = (padded_data.real**2 + padded_data.imag**2).sum(axis=0)
    return BlockedSeries(blocks, power, weights)


@compile_nonallocating
def _filter_block(scratch: Floats, data: Floats, noise_variance: float) -> None:
    """Filter one block of modes over the times in `data`, updating the rows of `scratch` in place."""
    for t in range(len(data)):
        y = data[t]
        for k in range(_BLOCK_SIZE):
            mean, variance, innovation, precision = _run_kalman_cycle(
                complex(scratch[_MEAN_RE + k], scratch[_MEAN_IM + k]),
                scratch[_VARIANCE + k],
                complex(y[k], y[_BLOCK_SIZE + k]),
                complex(scratch[_G_RE + k], scratch[_G_IM + k]),
                scratch[_Q + k],
                noise_variance,
            )
            scratch[_MEAN_RE + k] = mean.real
            scratch[_MEAN_IM + k] = mean.imag
            scratch[_VARIANCE + k] = variance
            scratch[_MISFIT + k] += (innovation.real**2 + innovation.imag**2) * precision
            # After the first step each factor lies in [½, 1], so the product cannot underflow.
            scratch[_PRODUCT + k] *= (scratch[_Q + k] + noise_variance) * precision


@compile_nonallocating
def _compute_block_deviance(
    dynamics: ModeDynamics, series: BlockedSeries, block_index: int, scratch: Floats
) -> float:
    """Return -2 log-likelihood of one block, excluding the terms in log 2π(Q + τ²)."""
    start_index = block_index * _BLOCK_SIZE
    g = dynamics.propagator[start_index:]
    q = dynamics.process_variance[start_index:]
    initial_variance = dynamics.initial_variance[start_index:]
    weights = series.weights[start_index : start_index + _BLOCK_SIZE]
    mode_count = len(weights)

    deviance = 0.0
    has_memory = False
    for k in range(mode_count):
        has_memory |= (g[k] != 0) | (initial_variance[k] != q[k])
    if not has_memory:
        power = series.power[start_index:]
        for k in range(mode_count):
            deviance += weights[k] * power[k] / (q[k] + dynamics.noise_variance)
        return deviance

    for k in range(mode_count):
        scratch[_MEAN_RE + k] = scratch[_MEAN_IM + k] = scratch[_MISFIT + k] = 0.0
        scratch[_G_RE + k] = g[k].real
        scratch[_G_IM + k] = g[k].imag
        scratch[_Q + k] = q[k]
        scratch[_VARIANCE + k] = initial_variance[k]
    for t in range(0, series.blocks.shape[1], _STEPS_PER_LOGARITHM):
        for k in range(_BLOCK_SIZE):
            scratch[_PRODUCT + k] = 1.0
        _filter_block(
            scratch, series.blocks[block_index, t : t + _STEPS_PER_LOGARITHM], dynamics.noise_variance
        )
        deviance -= sum_weighted_logs(scratch[_PRODUCT : _PRODUCT + mode_count], weights)
    for k in range(mode_count):
        deviance += weights[k] * scratch[_MISFIT + k]
    return deviance


@compile_cached
def compute_log_likelihood(dynamics: ModeDynamics, series: BlockedSeries) -> float:
    """Return the log-likelihood of `series`, with the states integrated out."""
    scratch = np.zeros(_SCRATCH_SIZE)
    time_count = series.blocks.shape[1]
    deviance = time_count * sum_weighted_logs(
        2 * math.pi * (dynamics.process_variance + dynamics.noise_variance), series.weights
    )
    for block_index in range(len(series.blocks)):
        deviance += _compute_block_deviance(dynamics, series, block_index, scratch)
    return -0.5 * deviance


@compile_cached
def _run_forward_pass(dynamics: ModeDynamics, data: Complexes) -> tuple[Complexes, Floats]:
    """Return the Kalman filter's innovations and forecast variances."""
    g, q, initial_variance, noise_variance = dynamics
    innovations = np.empty(data.shape, np.complex128)
    variances = np.empty(data.shape)
    mean = np.zeros(len(g), np.complex128)
    variance = initial_variance.copy()
    for t in range(len(data)):
        for k in range(len(g)):
            variances[t, k] = variance[k]
            cycle_output = _run_kalman_cycle(mean[k], variance[k], data[t, k], g[k], q[k], noise_variance)
            mean[k], variance[k], innovations[t, k], _ = cycle_output
    return innovations, variances


@compile_cached
def apply_data_precision(dynamics: ModeDynamics, data: Complexes) -> Complexes:
    """Return Cov(y)⁻¹ y, computed by the disturbance smoother, which stays accurate for very small τ²."""
    weighted_data, variances = _run_forward_pass(dynamics, data)
    g, noise_variance = dynamics.propagator, dynamics.noise_variance
    next_adjoint = np.zeros(len(g), np.complex128)
    for t in range(len(data) - 1, -1, -1):
        row, variance = weighted_data[t], variances[t]
        for k in range(len(g)):
            propagated_adjoint = multiply_complex(g[k].conjugate(), next_adjoint[k])
            precision = 1 / (variance[k] + noise_variance)
            row[k] = multiply_complex(row[k] - multiply_complex(variance[k], propagated_adjoint), precision)
            next_adjoint[k] = row[k] + propagated_adjoint
    return weighted_data


def filter_modes(dynamics: ModeDynamics, data: Complexes) -> tuple[Complexes, Floats]:
    """Return the mean and the variance of x_t given y_1, ..., y_t."""
    innovations, variances = _run_forward_pass(dynamics, data)
    noise_fractions = dynamics.noise_variance / (variances + dynamics.noise_variance)
    return data - noise_fractions * innovations, noise_fractions * variances


def _compute_backward_gains(dynamics: ModeDynamics, variances: Floats) -> tuple[Complexes, Floats]:
    """Return the smoother gain and Var(x_t | x_t+1, y_1, ..., y_t) for each time except the last."""
    g = dynamics.propagator
    forecast_variances = np.abs(g) ** 2 * variances[:-1] + dynamics.process_variance
    variance_ratios = variances[:-1] / np.maximum(forecast_variances, np.finfo(float).tiny)
    return variance_ratios * g.conj(), variance_ratios * dynamics.process_variance


def smooth_modes(dynamics: ModeDynamics, data: Complexes) -> tuple[Complexes, Floats]:
    """Return the mean and the variance of x_t given all the data."""
    means, variances = filter_modes(dynamics, data)
    gains, conditional_variances = _compute_backward_gains(dynamics, variances)
    for t in reversed(range(len(data) - 1)):
        means[t] += gains[t] * (means[t + 1] - dynamics.propagator * means[t])
        variances[t] = conditional_variances[t] + np.abs(gains[t]) ** 2 * variances[t + 1]
    return means, variances


def draw_mode_path(dynamics: ModeDynamics, data: Complexes, white_noise: Complexes) -> Complexes:
    """Draw the path given all the data (FFBS). `white_noise` holds the modes of standard normal fields."""
    path, variances = filter_modes(dynamics, data)
    gains, conditional_variances = _compute_backward_gains(dynamics, variances)
    path[-1:] += np.sqrt(variances[-1:]) * white_noise[-1:]
    # Add the terms that are independent of x_t+1 for all times at once.
    path[:-1] += np.sqrt(conditional_variances) * white_noise[:-1] - gains * dynamics.propagator * path[:-1]
    for t in reversed(range(len(data) - 1)):
        path[t] += gains[t] * path[t + 1]
    return path
