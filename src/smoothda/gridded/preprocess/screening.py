"""Quality control: exclusion of sentinel values, constant cells, constant times and isolated spikes.

A sentinel is an undeclared missing-value code, such as -9999. Genuine extremes are kept, because they lie in
a continuous tail of the distribution and have similar neighbours.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from smoothda._utils.arrays import Floats, Integers, Mask
from smoothda.gridded.preprocess.transforms import has_mass_at_zero, is_skewed

_MAX_SENTINEL_COUNT = 20  # more distinct values beyond a gap indicate a second population
_MAX_NEGATIVE_SENTINEL_COUNT = 3
_MIN_SAMPLE_COUNT = 3  # of repeats, distinct values or neighbours, for a rule to apply
_MAX_VALID_MAGNITUDE = 1e30
_PERSISTENT_OFFSET_FRACTION = 0.9  # of a cell's observed times
_MAX_FLOOR_DISTANCE = 10.0  # from the valid range, in multiples of its width
#: With fewer distinct values than this the tail's shape is unknown, so a sentinel must exceed the largest
#: valid value by _SPARSE_TAIL_FACTOR.
_MIN_TAIL_UNIQUE_COUNT = 200
_SPARSE_TAIL_FACTOR = 100.0
_ZERO_TOLERANCE = 1e-6  # relative to the maximum value
_COMMON_VALUE_FRACTION = 0.01  # a constant is valid if it exceeds this fraction of the non-constant data
_MAX_EXPECTED_FALSE_POSITIVES = 0.01  # the expected number of series that are constant at random
#: A spike's excess over its neighbours exceeds these multiples of the 90% quantile of all local extrema's
#: excesses, and of its neighbours' range.
_SPIKE_QUANTILE_FACTOR = 10.0
_SPIKE_RANGE_FACTOR = 3.0
#: A covariate can have a few widely separated valid values, so its sentinels must lie beyond a wider gap.
COVARIATE_GAP_FACTOR = 20.0


class ScreeningResult(NamedTuple):
    """The result of `screen_values`."""

    values: Floats  # NaN where excluded
    excluded_mask: Mask  # true where a value was excluded
    report: list[str]  # one line for each rule that excluded values


def _find_main_cluster(unique_values: Floats, gap_factor: float) -> tuple[int, int]:
    """Return the first and last index of the main cluster of the sorted `unique_values`.

    The cluster grows from the shortest half of the values until it meets gaps of `gap_factor` × its width.
    """
    half_count = max(len(unique_values) // 2, 1)
    low = int(np.argmin(unique_values[half_count:] - unique_values[:-half_count]))
    high = low + half_count
    gaps = np.diff(unique_values)
    while True:
        wide_gaps = np.flatnonzero(gaps > gap_factor * (unique_values[high] - unique_values[low]))
        bounds = (
            int(wide_gaps[wide_gaps < low].max(initial=-1)) + 1,
            int(wide_gaps[wide_gaps >= high].min(initial=len(gaps))),
        )
        if bounds == (low, high):
            return bounds
        low, high = bounds


def _find_tail_end(
    unique_values: Floats, counts: Integers, bounds: tuple[int, int], gap_factor: float
) -> int:
    """Return the index of the largest valid value of skewed data whose main cluster has the indices `bounds`.

    A heavy tail has wide gaps, so a sentinel must be repeated, or be isolated on the cube-root scale too.
    """
    low, high = bounds
    _, tail_offset = _find_main_cluster(np.cbrt(unique_values[low:]), gap_factor)
    max_index = low + tail_offset
    if len(unique_values) < _MIN_TAIL_UNIQUE_COUNT:
        max_index = (
            int(np.searchsorted(unique_values, _SPARSE_TAIL_FACTOR * unique_values[max_index], side="right"))
            - 1
        )
    while high < max_index and counts[high + 1] < _MIN_SAMPLE_COUNT:
        high += 1
        is_wide_gap = np.diff(unique_values[high:]) > gap_factor * (unique_values[high] - unique_values[low])
        high += int(np.argmax(np.r_[is_wide_gap, True]))
    return high


def _estimate_valid_range(values: Floats, gap_factor: float) -> tuple[float, float]:
    """Return the range of the main cluster and its tail, without negative sentinels in zero-inflated data."""
    unique_values, counts = np.unique(values, return_counts=True)
    if len(unique_values) < 3:
        return -_MAX_VALID_MAGNITUDE, _MAX_VALID_MAGNITUDE
    low, high = _find_main_cluster(unique_values, gap_factor)
    has_few_negatives = (
        0 < (unique_values < 0).sum() <= _MAX_NEGATIVE_SENTINEL_COUNT < len(unique_values) / 10
    )
    if has_few_negatives and has_mass_at_zero(values[values >= 0]):
        low = int(np.searchsorted(unique_values, 0))
    if unique_values[low] >= 0 and is_skewed(
        values[(values >= unique_values[low]) & (values <= unique_values[high])]
    ):
        high = _find_tail_end(unique_values, counts, (low, high), gap_factor)
    return unique_values[low], unique_values[high]


def _reject_ambiguous_outliers(values: Floats, is_outlier: Mask, low: float, high: float) -> None:
    """Raise ValueError if the outliers may be a second population, or a floor value (radar's no echo)."""
    unique_outliers, counts = np.unique(values[is_outlier], return_counts=True)
    if len(unique_outliers) > _MAX_SENTINEL_COUNT:
        raise ValueError(
            f"most values lie in [{low:.6g}, {high:.6g}], but {len(unique_outliers):,} distinct outliers "
            f"range from {unique_outliers[0]:.6g} to {unique_outliers[-1]:.6g}: check their units, or fit "
            "them with --keep-all"
        )
    for value in unique_outliers[counts > np.count_nonzero(~np.isnan(values)) / 2]:
        mask = values == value
        is_near_range = max(low - value, value - high) < _MAX_FLOOR_DISTANCE * (high - low)
        if is_near_range and (mask != mask[0]).any():
            raise ValueError(
                f"{mask.mean():.0%} of the values equal {value:.6g}, outside the range "
                f"[{low:.6g}, {high:.6g}] of the others: declare it missing with --missing={value:.6g}, or "
                "fit it with --keep-all"
            )


def _detect_sentinels(values: Floats, gap_factor: float = 1.0) -> Mask:
    """Return a mask of the `values` (time, x, y) outside the estimated valid range."""
    exceeds_max_magnitude = np.abs(values) >= _MAX_VALID_MAGNITUDE
    low, high = _estimate_valid_range(values[np.abs(values) < _MAX_VALID_MAGNITUDE], gap_factor)
    is_outlier = ((values < low) | (values > high)) & ~exceeds_max_magnitude
    # A cell that is persistently out of range but varies in time has a genuine offset, as from elevation.
    for i, j in np.argwhere(
        is_outlier.sum(axis=0) > _PERSISTENT_OFFSET_FRACTION * (~np.isnan(values)).sum(axis=0)
    ):
        series = values[is_outlier[:, i, j], i, j]
        if np.ptp(series) and len(np.unique(series)) >= _MIN_SAMPLE_COUNT:
            is_outlier[:, i, j] = False
    _reject_ambiguous_outliers(values, is_outlier, low, high)
    return is_outlier | exceeds_max_magnitude


def _detect_constant_columns(matrix: Floats) -> Mask:
    """Return a mask of the values in constant columns, unless the constant is common in other columns."""
    observed = ~np.isnan(matrix)
    counts = observed.sum(axis=0)
    minima = np.fmin.reduce(matrix, axis=0)
    is_constant = (minima == np.fmax.reduce(matrix, axis=0)) & (counts >= _MIN_SAMPLE_COUNT)
    varying_values = matrix.T[(observed & ~is_constant).T]
    if not is_constant.any() or len(varying_values) < 2:
        return np.zeros_like(observed)
    # Quantised data can be constant at random.
    repeat_probability = np.mean(varying_values[1:] == varying_values[:-1])
    is_constant &= (
        repeat_probability ** np.maximum(counts - 1, 0) * len(counts) < _MAX_EXPECTED_FALSE_POSITIVES
    )
    unique_values, frequencies = np.unique(varying_values, return_counts=True)
    return (
        observed
        & is_constant
        & ~np.isin(minima, unique_values[frequencies > _COMMON_VALUE_FRACTION * len(varying_values)])
    )


def _detect_constant_cells(values: Floats) -> Mask:
    return _detect_constant_columns(values.reshape(len(values), -1)).reshape(values.shape)


def _detect_constant_times(values: Floats) -> Mask:
    return _detect_constant_columns(values.reshape(len(values), -1).T).T.reshape(values.shape)


def _detect_spikes(values: Floats) -> Mask:
    """Return a mask of the values far outside the range of their neighbours in space and time."""
    observed_values = values[~np.isnan(values)]
    # Zero-inflated data, such as precipitation, can be positive in a single cell.
    if not len(observed_values) or has_mass_at_zero(observed_values):
        return np.zeros(values.shape, dtype=bool)
    if observed_values.min() > 0 and is_skewed(observed_values):
        values = np.log(values)
    neighbour_min = np.full(values.shape, np.nan)
    neighbour_max = neighbour_min.copy()
    neighbour_counts = np.zeros(values.shape, dtype=np.int8)
    for axis in range(values.ndim):
        leading_slices = (slice(None),) * axis
        for cell_slice, neighbour_slice in ((np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:])):
            cells, neighbours = (*leading_slices, cell_slice), values[*leading_slices, neighbour_slice]
            np.fmin(neighbour_min[cells], neighbours, out=neighbour_min[cells])
            np.fmax(neighbour_max[cells], neighbours, out=neighbour_max[cells])
            neighbour_counts[cells] += ~np.isnan(neighbours)
    excess = np.where(
        neighbour_counts >= _MIN_SAMPLE_COUNT, np.maximum(values - neighbour_max, neighbour_min - values), 0
    )
    positive_excess = excess[excess > 0]
    excess_quantile = np.quantile(positive_excess, 0.9) if len(positive_excess) > 10 else math.inf
    return (excess > _SPIKE_QUANTILE_FACTOR * excess_quantile) & (
        excess > _SPIKE_RANGE_FACTOR * (neighbour_max - neighbour_min)
    )


def _format_unique_values(values: Floats) -> str:
    unique_values = np.unique(values)
    if len(unique_values) > 4:
        return f"{unique_values[0]:.6g} to {unique_values[-1]:.6g}"
    return ", ".join(f"{value:.6g}" for value in unique_values)


def _round_near_zero_values(values: Floats) -> Floats:
    """Return zero-inflated `values` without packing and rounding errors at zero, and others unchanged."""
    tolerance = _ZERO_TOLERANCE * np.nanmax(values, initial=0)
    if np.nanmin(values, initial=0) < -100 * tolerance:
        return values
    rounded = np.where(values < tolerance, 0.0, values)
    return rounded if has_mass_at_zero(rounded[~np.isnan(rounded)]) else values


def screen_values(
    values: Floats, missing: Sequence[float], keep_all: bool, gap_factor: float | None = None
) -> ScreeningResult:
    """Replace invalid values with NaN, and report them.

    Parameters
    ----------
    values : ndarray
        The data (time, x, y), with NaN where missing.
    missing : sequence of float
        Declared missing-value codes.
    keep_all : bool
        Whether to exclude only declared codes and infinite values.
    gap_factor : float, optional
        If given, skip the rules for constants and spikes, and exclude as sentinels only values beyond a gap
        of this multiple of the valid range's width.

    Returns
    -------
    ScreeningResult
        The remaining values, the mask of excluded values, and a report line for each rule that applied.
    """
    # The keys appear in the result's `set_aside` attribute.
    rules: dict[str, Callable[[Floats], Any]] = {
        "declared missing": lambda array: np.isclose(array[..., None], missing, rtol=1e-6, atol=0).any(
            axis=-1
        ),
        "infinite": np.isinf,
    }
    if not keep_all:
        rules["far from all the others"] = lambda array: _detect_sentinels(array, gap_factor or 1.0)
    if not keep_all and gap_factor is None:
        rules["in cells that never change"] = _detect_constant_cells
        rules["at times when every cell is the same"] = _detect_constant_times
        rules["far from their neighbours"] = _detect_spikes
    excluded_mask = np.zeros(values.shape, dtype=bool)
    report = []
    for description, rule in rules.items():
        if (mask := rule(values)).any():
            report.append(f"{mask.sum():,} {description} ({_format_unique_values(values[mask])})")
            excluded_mask |= mask
            values = np.where(mask, np.nan, values)
    return ScreeningResult(values if gap_factor else _round_near_zero_values(values), excluded_mask, report)
