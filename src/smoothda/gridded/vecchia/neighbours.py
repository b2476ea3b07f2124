"""Neighbour selection for a group of targets: a multiscale candidate search, then a greedy selection.

Each pivot is the candidate that most reduces the targets' variance, given the earlier pivots. The selection
therefore follows the drift, skips redundant clustered observations and extends across gaps. It is a pivoted
Cholesky factorisation.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from smoothda._utils.arrays import Floats, Integers
from smoothda._utils.jit import compile_internal, compile_nonallocating, copy_vector
from smoothda.gridded.vecchia.covariance_table import CovarianceTable
from smoothda.gridded.vecchia.sites import ObservationSites

MAX_CANDIDATE_COUNT = 700
#: No further time is searched once there are this many candidates.
_SUFFICIENT_CANDIDATE_COUNT = 400
#: The finest level that is searched covers the targets with at most this many squares per axis.
_MAX_SQUARES_PER_AXIS = 8
_MIN_RELATIVE_VARIANCE = 1e-9  # conditional variance of a pivot over the marginal variance


class TargetBox(NamedTuple):
    """The time index of the targets, and their inclusive index bounds along each axis."""

    time: int
    low1: int
    high1: int
    low2: int
    high2: int


class CandidateQuery(NamedTuple):
    """The times, scales and observations to which a candidate search is restricted."""

    times: Integers  # in descending priority; negative entries are padding
    drift: Floats  # in cells per step
    max_level: int  # of the pyramid
    ranks: Integers  # of each observation in the conditioning order, or empty if all are eligible
    rank_limit: int  # exclusive upper bound on the rank of a candidate


@compile_nonallocating
def wrap_offset(offset: int, period: int) -> int:
    """Return the shortest offset equivalent to `offset` modulo `period`, or `offset` if `period` is 0."""
    return (offset + period // 2) % period - period // 2 if period else offset


@compile_nonallocating
def compute_flat_offset(
    sites: ObservationSites, table: CovarianceTable, observation: int, origin1: int, origin2: int
) -> int:
    """Return the flattened offset of `observation` from the origin. Their differences index `table`."""
    offset1 = wrap_offset(sites.grid_indices[observation, 1] - origin1, sites.periods[0])
    return offset1 * table.row_stride + wrap_offset(
        sites.grid_indices[observation, 2] - origin2, sites.periods[1]
    )


@compile_nonallocating
def _find_square_range(
    low: int, high: int, level: int, margin: int, axis_size: int, period: int
) -> tuple[int, int]:
    """Return the first and last square of `level` that cover the cells `low` to `high`, plus `margin`."""
    square_count = ((axis_size - 1) >> level) + 1
    first = (low >> level) - margin
    last = (high >> level) + margin
    if period:
        return first, min(last, first + square_count - 1)
    # Clamp to the boundary, as the drift may have shifted the range off the grid.
    return min(max(first, 0), square_count - 1), max(min(last, square_count - 1), 0)


@compile_nonallocating
def _try_extend_bounds(
    sites: ObservationSites, table: CovarianceTable, observation: int, box: TargetBox, bounds: Integers
) -> bool:
    """Extend `bounds` to `observation` if `table` covers all the resulting lags, and return whether so."""
    offset1 = wrap_offset(sites.grid_indices[observation, 1] - box.low1, sites.periods[0])
    offset2 = wrap_offset(sites.grid_indices[observation, 2] - box.low2, sites.periods[1])
    low1, high1 = min(bounds[0], offset1), max(bounds[1], offset1)
    low2, high2 = min(bounds[2], offset2), max(bounds[3], offset2)
    if high1 - low1 > table.max_lags[0] or high2 - low2 > table.max_lags[1]:
        return False
    bounds[0], bounds[1], bounds[2], bounds[3] = low1, high1, low2, high2
    return True


@compile_internal
def find_candidates(
    sites: ObservationSites,
    table: CovarianceTable,
    box: TargetBox,
    query: CandidateQuery,
    initial_candidates: Integers,
) -> Integers:
    """Return `initial_candidates`, then observations around `box` whose density decreases with distance."""
    candidates = np.empty(MAX_CANDIDATE_COUNT, np.int64)
    candidate_count = len(initial_candidates)
    copy_vector(candidates, initial_candidates)
    bounds = np.array([0, box.high1 - box.low1, 0, box.high2 - box.low2])
    extent = max(bounds[1], bounds[3])
    finest_level = 0
    while extent >> finest_level >= _MAX_SQUARES_PER_AXIS:
        finest_level += 1

    for time_rank, time in enumerate(query.times):
        if time < 0 or candidate_count >= _SUFFICIENT_CANDIDATE_COUNT:
            continue
        shift1 = math.floor(query.drift[0] * (time - box.time) + 0.5)
        shift2 = math.floor(query.drift[1] * (time - box.time) + 0.5)
        margin = 2 if time_rank < 2 else 1
        first_index_of_time = candidate_count
        # Distant times are informative only at coarser scales.
        for level in range(min(finest_level + (time_rank > 3), query.max_level), query.max_level + 1):
            square_count1 = ((sites.shape[1] - 1) >> level) + 1
            square_count2 = ((sites.shape[2] - 1) >> level) + 1
            layer_start = sites.level_starts[level] + time * square_count1 * square_count2
            # A time-invariant pattern is not advected, so also search the unshifted box.
            for is_unshifted in range(1 + (max(abs(shift1), abs(shift2)) >> level > margin)):
                d1 = 0 if is_unshifted else shift1
                d2 = 0 if is_unshifted else shift2
                low1, high1 = _find_square_range(
                    box.low1 + d1,
                    box.high1 + d1,
                    level,
                    margin - is_unshifted,
                    sites.shape[1],
                    sites.periods[0],
                )
                low2, high2 = _find_square_range(
                    box.low2 + d2,
                    box.high2 + d2,
                    level,
                    margin - is_unshifted,
                    sites.shape[2],
                    sites.periods[1],
                )
                for i in range(low1, high1 + 1):
                    for j in range(low2, high2 + 1):
                        observation = sites.pyramid[
                            layer_start + i % square_count1 * square_count2 + j % square_count2
                        ]
                        if observation < 0 or candidate_count == MAX_CANDIDATE_COUNT:
                            continue
                        if len(query.ranks) and query.ranks[observation] >= query.rank_limit:
                            continue
                        duplicate_count = 0
                        for candidate in candidates[first_index_of_time:candidate_count]:
                            duplicate_count += candidate == observation
                        for candidate in initial_candidates:
                            duplicate_count += candidate == observation
                        if not duplicate_count and _try_extend_bounds(sites, table, observation, box, bounds):
                            candidates[candidate_count] = observation
                            candidate_count += 1
    return candidates[:candidate_count]


class NeighbourSelection(NamedTuple):
    """A partial pivoted Cholesky factorisation."""

    pivots: Integers  # indices into the candidates
    factor_rows: Floats  # (pivot, candidates then targets): the transposed Cholesky factor


@compile_nonallocating
def _fill_covariance_row(
    table: CovarianceTable, times: Integers, flat_offsets: Integers, row_index: int, row: Floats
) -> None:
    for column in range(len(row)):
        row[column] = table.values[
            np.uint64(
                table.origins[times[column] - times[row_index]]
                + flat_offsets[column]
                - flat_offsets[row_index]
            )
        ]


@compile_internal
def select_neighbours(
    table: CovarianceTable,
    times: Integers,
    flat_offsets: Integers,
    extra_variance: Floats,
    probe_targets: Integers,
    forced_count: Any,
    max_greedy_count: Any,
) -> NeighbourSelection:
    """Select the first `forced_count` candidates, then up to `max_greedy_count` others greedily.

    `times` and `flat_offsets` list the candidates and then the targets. `extra_variance` is each candidate's
    error variance in addition to τ². The greedy criterion is the variance reduction of the `probe_targets`.
    """
    candidate_count = len(extra_variance)
    pivots = np.empty(min(forced_count + max_greedy_count, candidate_count), np.int64)
    factor_rows = np.empty((len(pivots), len(flat_offsets)))
    marginal_variance = table.values[table.origins[0]]
    variances = marginal_variance + extra_variance
    # Covariance of each probe target with each candidate, conditional on the pivots so far.
    cross_covariance = np.empty((len(probe_targets), candidate_count))
    squared_norms = np.zeros(candidate_count)
    for p, probe in enumerate(probe_targets):
        _fill_covariance_row(table, times, flat_offsets, candidate_count + probe, cross_covariance[p])
        for candidate in range(candidate_count):
            squared_norms[candidate] += cross_covariance[p, candidate] ** 2

    for k in range(len(pivots)):
        pivot = k
        if k >= forced_count:
            max_reduction = 0.0
            for candidate in range(candidate_count):
                if (
                    variances[candidate] > _MIN_RELATIVE_VARIANCE * marginal_variance
                    and squared_norms[candidate] > max_reduction * variances[candidate]
                ):
                    pivot = candidate
                    max_reduction = squared_norms[candidate] / variances[candidate]
            if max_reduction == 0:
                return NeighbourSelection(pivots[:k], factor_rows[:k])
        pivots[k] = pivot
        row: Any = factor_rows[k]
        _fill_covariance_row(table, times, flat_offsets, pivot, row)
        row[pivot] += extra_variance[pivot]
        if k:
            row -= factor_rows[:k, pivot].copy() @ factor_rows[:k]
        row *= 1 / math.sqrt(max(row[pivot], _MIN_RELATIVE_VARIANCE * marginal_variance))
        for candidate in range(candidate_count):
            variances[candidate] -= row[candidate] ** 2
            squared_norms[candidate] = 0.0
        variances[pivot] = 0.0
        for p, probe in enumerate(probe_targets):
            probe_loading = row[candidate_count + probe]
            probe_covariance = cross_covariance[p]
            for candidate in range(candidate_count):
                probe_covariance[candidate] -= probe_loading * row[candidate]
                squared_norms[candidate] += probe_covariance[candidate] ** 2
    return NeighbourSelection(pivots, factor_rows)
