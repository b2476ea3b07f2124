"""Pointwise verification scores of an ensemble against the truth. The first axis indexes the members."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from smoothda._utils.arrays import Floats, convert_masked_to_nan, validate_finite_array
from smoothda._utils.labels import align_to_labels, get_axis_labels


class Scores(NamedTuple):
    """Pointwise scores, each with the shape of `truth`."""

    squared_error: Floats  # of the ensemble mean
    variance: Floats
    crps: Floats


def _sort_with_weights(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return `values` sorted along the last axis, and `weights` in the corresponding order."""
    values = np.ascontiguousarray(values)
    if np.ptp(weights) == 0:
        return np.sort(values), weights
    order = np.argsort(values)
    return np.take_along_axis(values, order, axis=-1), weights[order]


def _validate_ensemble(members: Any, truth: ArrayLike) -> tuple[Floats, Floats]:
    """Return `members`, and `truth` with NaN where it is missing. Labelled arrays are aligned to `truth`."""
    member_axes, truth_axes = get_axis_labels(members), get_axis_labels(truth)
    if member_axes and truth_axes:
        truth_names = {axis.name for axis in truth_axes}
        extra_axes = [axis for axis in member_axes if axis.name not in truth_names]
        if len(extra_axes) == 1 and hasattr(members, "dims"):
            members = align_to_labels("members", members, [*extra_axes, *truth_axes])
        else:
            truth = align_to_labels("truth", truth, member_axes[1:])
    truth = convert_masked_to_nan("truth", truth)
    return validate_finite_array("members", members, (None, *truth.shape)), truth


def score(members: ArrayLike, truth: ArrayLike, weights: ArrayLike | None = None) -> Scores:
    """Return the pointwise scores of a weighted ensemble.

    Parameters
    ----------
    members : array, shape (members, ...)
        The ensemble.
    truth : array, shape (...)
        The true values, NaN or masked where missing. The result is NaN there.
    weights : array, shape (members,), optional
        The member weights, which need not sum to 1. They are equal by default.

    Returns
    -------
    Scores
        `squared_error` of the mean, `variance` and the continuous ranked probability score `crps`.
    """
    weight_axes = get_axis_labels(weights) or []
    member_axes = get_axis_labels(members) or []
    named_axes = [axis for axis in member_axes if axis.name in {axis.name for axis in weight_axes}]
    weights = align_to_labels("weights", weights, named_axes or member_axes[:1] or None)
    members, truth = _validate_ensemble(members, truth)
    is_missing = np.isnan(truth)
    errors = np.moveaxis(members - np.where(is_missing, 0.0, truth), 0, -1)
    member_count = errors.shape[-1]
    weights = (
        np.ones(member_count)
        if weights is None
        else validate_finite_array("weights", weights, (member_count,))
    )
    if (weights < 0).any() or not weights.sum() > 0:
        raise ValueError(
            f"weights must be non-negative with a positive sum, got {np.array2string(weights, threshold=10)}"
        )
    weights = weights / weights.sum()
    bias = errors @ weights
    variance = (errors - bias[..., None]) ** 2 @ weights

    # The CRPS is twice the mean quantile loss, with each member at the midpoint of its CDF step.
    errors, sorted_weights = _sort_with_weights(errors, weights)
    quantile_levels = np.cumsum(sorted_weights, axis=-1) - sorted_weights / 2
    crps = 2 * np.vecdot(sorted_weights * errors, (errors > 0) - quantile_levels)
    return Scores(np.where(is_missing, np.nan, bias**2)[()], variance, np.where(is_missing, np.nan, crps)[()])


def compute_normal_crps(mean: ArrayLike, sd: ArrayLike, truth: ArrayLike) -> Floats:
    """Return the continuous ranked probability score of a normal distribution.

    Parameters
    ----------
    mean, sd : array
        The mean and standard deviation at each point.
    truth : array
        The true values. The shapes of `mean`, `sd` and `truth` must broadcast.

    Returns
    -------
    array
        The score at each point.
    """
    z = np.subtract(truth, mean) / sd
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    return sd * (z * (2 * ndtr(z) - 1) + 2 * density - 1 / np.sqrt(np.pi))


def covers(members: ArrayLike, truth: ArrayLike, level: float = 0.9) -> Floats:
    """Return whether the ensemble's central interval contains the truth, at each point.

    Parameters
    ----------
    members : array, shape (members, ...)
        The ensemble, with equal weights.
    truth : array, shape (...)
        The true values, NaN or masked where missing. The result is NaN there.
    level : float
        The nominal coverage: the interval contains an additional exchangeable member with this probability.

    Returns
    -------
    array, shape (...)
        1 where the interval contains `truth`, and 0 elsewhere.
    """
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, got {level}")
    if not np.ndim(truth):
        truth = np.full(np.shape(members)[1:], convert_masked_to_nan("truth", truth))
    members, truth = _validate_ensemble(members, truth)
    low, high = np.quantile(members, [(1 - level) / 2, (1 + level) / 2], axis=0, method="weibull")
    return np.where(np.isnan(truth), np.nan, (low <= truth) & (truth <= high))[()]
