"""Checks of what the optimal and implicit proposals assume: x' = drift(x) + N(0, Q), with Q or HQ given."""

import math
from collections.abc import Callable

import numpy as np

from smoothda._utils.arrays import Floats

_LINEARITY_TOLERANCE = 1e-3  # relative to the spread of the predictions
_ROUNDING_ERROR = 1e-6  # relative; single precision meets it
#: In standard errors. With 500 draws or more, a correct model exceeds it in under one entry in 10⁹.
_MAX_Z_SCORE = 8
#: The mean absolute value of normal draws over their RMS (Geary's ratio), and its sd for one draw.
_GEARY_MEAN, _GEARY_SD = math.sqrt(2 / math.pi), math.sqrt(1 - 3 / math.pi)
_ADDITIVITY_TOLERANCE = 0.1  # relative to the noise
_HINT = 'use proposal="standard"'


def _compute_rms(values: Floats) -> Floats:
    return np.sqrt(np.mean(values**2, axis=0))


def estimate_rounding_error(values: Floats) -> Floats:
    return _ROUNDING_ERROR * np.abs(values).max(axis=0)


def check_linear_observations(
    observe: Callable[[Floats], Floats], means: Floats, process_noise: Floats
) -> tuple[Floats, Floats]:
    """Raise ValueError unless `observe` is affine. Return the observed noise and its rounding error."""
    offset = observe(np.zeros_like(means[:1]))
    predictions = observe(means + process_noise)
    observed_noise = observe(process_noise) - offset
    rounding_error = estimate_rounding_error(predictions) + estimate_rounding_error(offset)
    nonlinearity = np.abs(predictions - observe(means) - observed_noise).max(axis=0)
    is_linear = nonlinearity <= _LINEARITY_TOLERANCE * predictions.std(axis=0) + rounding_error
    if not is_linear.all():
        index = np.argmin(is_linear)
        raise ValueError(
            'proposal="optimal" requires a linear model.observe, but observe(x + w) - observe(x) differs '
            f"from observe(w) - observe(0) by {nonlinearity[index]:.3g} in observation {index}: "
            'use proposal="implicit" or "standard"'
        )
    return observed_noise, rounding_error


def check_drift(means: Floats, process_noise: Floats) -> None:
    """Raise ValueError unless the `process_noise` about the drift `means` has the mean 0."""
    bias = process_noise.mean(axis=0)
    tolerance = _MAX_Z_SCORE * _compute_rms(process_noise) / np.sqrt(len(means))
    is_biased = np.abs(bias) > tolerance + estimate_rounding_error(means + process_noise)
    if is_biased.any():
        index = np.argmax(is_biased)
        raise ValueError(
            f"model.drift must be the mean of model.propagate, but in state variable {index} they differ by "
            f"{bias[index]:.3g} on average over {len(means)} draws"
        )


def check_noise_covariance(
    requirement: str,
    expected: Floats,
    row_noise: Floats,
    row_rounding: Floats,
    process_noise: Floats,
    means: Floats,
) -> None:
    """Raise ValueError unless `expected` is the covariance of `row_noise` with `process_noise`."""
    draw_count = len(means)
    estimate = row_noise.T @ process_noise / draw_count
    row_rms, noise_rms = _compute_rms(row_noise), _compute_rms(process_noise)
    # The variance of a product of two jointly normal variables.
    standard_error = np.sqrt((np.outer(row_rms, noise_rms) ** 2 + estimate**2) / draw_count)
    state_rounding = estimate_rounding_error(means + process_noise)
    rounding = np.outer(row_rounding, noise_rms) + np.outer(row_rms + row_rounding, state_rounding)
    is_inconsistent = np.abs(estimate - expected) > _MAX_Z_SCORE * standard_error + rounding
    if is_inconsistent.any():
        row, column = np.argwhere(is_inconsistent)[0]
        raise ValueError(
            f"{requirement} {row} and state variable {column} is {expected[row, column]:.3g}, and "
            f"{draw_count} draws of model.propagate give {estimate[row, column]:.3g} ± "
            f"{standard_error[row, column]:.2g}"
        )


def check_normality(noise: Floats, rounding_error: Floats) -> None:
    """Raise ValueError if a column of `noise` is skewed, or has other tails than a normal distribution."""
    noise = noise[:, _compute_rms(noise) > 10 * rounding_error]
    ratios = np.abs(noise).mean(axis=0) / _compute_rms(noise)
    positive_fractions = (noise > 0).mean(axis=0)
    deviations = np.maximum(np.abs(ratios - _GEARY_MEAN) / _GEARY_SD, np.abs(2 * positive_fractions - 1))
    if (deviations * math.sqrt(len(noise)) > _MAX_Z_SCORE).any():
        index = np.argmax(deviations)
        raise ValueError(
            f"this proposal requires Gaussian process noise, but in {len(noise)} draws of model.propagate, "
            f"{positive_fractions[index]:.0%} are positive and the mean absolute value is "
            f"{ratios[index]:.2f} of the RMS, expected 50% and {_GEARY_MEAN:.2f}: {_HINT}"
        )


def check_additivity(noise: Floats, other_noise: Floats, rounding_error: Floats) -> None:
    """Raise ValueError if the noise that one seed gives differs between two sets of states."""
    differences, noise_rms = _compute_rms(noise - other_noise), _compute_rms(noise)
    is_state_dependent = differences > _ADDITIVITY_TOLERANCE * noise_rms + rounding_error
    if is_state_dependent.any():
        index = np.argmax(is_state_dependent)
        raise ValueError(
            "this proposal requires additive process noise, but with the same random numbers, noise of RMS "
            f"{noise_rms[index]:.3g} differs by {differences[index]:.3g} between states: {_HINT}"
        )
