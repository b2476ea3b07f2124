"""Compiled sums over blocks: the Vecchia log-likelihood, its gradient and the Fisher information.

Each block contributes the density of its observations conditional on its neighbours. With the neighbours
ordered first and Σ = LLᵀ, that needs only the last rows A of L⁻¹: the log density is Σ log A_ii - |Ar|²/2 for
the residuals r. The gradient is taken with respect to the entries of the covariance table, so its cost is
independent of the number of parameters.
"""

import math
from typing import NamedTuple

import numpy as np

from smoothda._utils.arrays import Floats, Integers
from smoothda._utils.jit import (
    compile_cached,
    compile_internal,
    compile_nonallocating,
    copy_vector,
    runtime_int,
)
from smoothda.gridded.vecchia.covariance_table import CovarianceTable
from smoothda.gridded.vecchia.neighbours import (
    CandidateQuery,
    TargetBox,
    compute_flat_offset,
    find_candidates,
    select_neighbours,
    wrap_offset,
)
from smoothda.gridded.vecchia.sites import MAX_BLOCK_SIZE, BlockPartition, ObservationSites

MAX_SEARCH_LEVEL = 3


class ConditionedBlocks(NamedTuple):
    """Blocks, each with its conditioning set."""

    observations: np.ndarray  # (block, position): indices of the neighbours, then of the block's members
    neighbour_counts: Integers  # (block,)
    total_counts: Integers  # (block,): neighbours plus members
    max_lags: Integers  # (block, 2): maximum lag between any two of these observations, per axis


@compile_nonallocating
def _find_offset_range(
    sites: ObservationSites, observations: Integers, axis: int, origin: int, period: int
) -> tuple[int, int]:
    """Return the minimum and maximum offset of `observations` from `origin` along `axis`."""
    low = high = wrap_offset(sites.grid_indices[observations[0], axis] - origin, period)
    for observation in observations:
        offset = wrap_offset(sites.grid_indices[observation, axis] - origin, period)
        low = min(low, offset)
        high = max(high, offset)
    return low, high


@compile_cached
def select_conditioning_sets(
    sites: ObservationSites,
    table: CovarianceTable,
    partition: BlockPartition,
    block_indices: Integers,
    search_times: Integers,
    drift: Floats,
    extra_variance: Floats,
    max_neighbour_count: int,
) -> ConditionedBlocks:
    """Select up to `max_neighbour_count` neighbours for each block in `block_indices`.

    Row t of `search_times` holds t and the earlier times to search for a block at time t.
    """
    observations = np.zeros((len(block_indices), max_neighbour_count + MAX_BLOCK_SIZE), np.int32)
    neighbour_counts = np.empty(len(block_indices), np.int64)
    total_counts = np.empty_like(neighbour_counts)
    max_lags = np.zeros((len(block_indices), 2), np.int64)
    for b, block_index in enumerate(block_indices):
        members = partition.members[partition.starts[block_index] : partition.starts[block_index + 1]]
        low1, high1 = _find_offset_range(sites, members, runtime_int(1), runtime_int(0), runtime_int(0))
        low2, high2 = _find_offset_range(sites, members, runtime_int(2), runtime_int(0), runtime_int(0))
        box = TargetBox(sites.grid_indices[members[0], 0], low1, high1, low2, high2)
        candidates = find_candidates(
            sites,
            table,
            box,
            CandidateQuery(
                search_times[box.time], drift, MAX_SEARCH_LEVEL, partition.block_of_observation, block_index
            ),
            members[:0],
        )
        candidates_and_members = np.concatenate((candidates, members))
        flat_offsets = np.array(
            [compute_flat_offset(sites, table, index, box.low1, box.low2) for index in candidates_and_members]
        )
        times = sites.grid_indices[candidates_and_members, 0]
        pivots = select_neighbours(
            table,
            times,
            flat_offsets,
            extra_variance[candidates],
            np.arange(len(members)),
            np.int64(0),
            max_neighbour_count,
        ).pivots
        selected = np.concatenate((candidates[pivots], members))
        neighbour_counts[b] = len(pivots)
        total_counts[b] = len(selected)
        copy_vector(observations[b], selected)
        for axis in range(2):
            # Offsets are relative to the last member, as in `_factorise_covariance`.
            low, high = _find_offset_range(
                sites, selected, 1 + axis, sites.grid_indices[members[-1], 1 + axis], sites.periods[axis]
            )
            max_lags[b, axis] = high - low
    return ConditionedBlocks(observations, neighbour_counts, total_counts, max_lags)


@compile_internal
def _factorise_covariance(
    sites: ObservationSites, table: CovarianceTable, observations: np.ndarray, extra_variance: Floats
) -> tuple[np.ndarray, Floats]:
    """Return the table index of each pair of `observations`, and the Cholesky factor of their covariance."""
    size = len(observations)
    origin = sites.grid_indices[observations[-1]]
    times = np.empty(size, np.int64)
    flat_offsets = np.empty(size, np.int64)
    for i, observation in enumerate(observations):
        times[i] = sites.grid_indices[observation, 0]
        flat_offsets[i] = compute_flat_offset(sites, table, observation, origin[1], origin[2])
    table_indices = np.empty((size, size), np.uint32)
    covariance = np.empty((size, size))
    for i in range(size):
        for j in range(i + 1):
            table_indices[i, j] = table.origins[times[i] - times[j]] + flat_offsets[i] - flat_offsets[j]
            covariance[i, j] = covariance[j, i] = table.values[table_indices[i, j]]
        covariance[i, i] += extra_variance[observations[i]]
    return table_indices, np.ascontiguousarray(np.linalg.cholesky(covariance))


@compile_internal
def _whiten_columns(factor: Floats, observations: np.ndarray, columns: Floats) -> Floats:
    """Return (L⁻¹ `columns[observations]`)ᵀ, where L is `factor`."""
    whitened = np.empty((columns.shape[1], len(observations)))
    for c, row in enumerate(whitened):
        for i, observation in enumerate(observations):
            residual = columns[observation, c]
            for j in range(i):
                residual -= factor[i, j] * row[j]
            row[i] = residual / factor[i, i]
    return whitened


@compile_nonallocating
def _solve_transposed(factor: Floats, rows: Floats) -> None:
    """Replace each row x of `rows` by L⁻ᵀx, where L is `factor`."""
    for i in range(len(factor) - 1, -1, -1):
        factor_row = factor[i]
        inverse_diagonal = 1 / factor_row[i]
        for row in rows:
            solution = row[i] * inverse_diagonal
            row[i] = solution
            if solution:
                for j in range(i):
                    row[j] -= solution * factor_row[j]


@compile_cached
def compute_likelihood_sums(
    sites: ObservationSites,
    table: CovarianceTable,
    blocks: ConditionedBlocks,
    extra_variance: Floats,
    columns: Floats,
) -> tuple[float, Floats]:
    """Return log det Σ and the Gram matrix CᵀΣ⁻¹C of `columns`, under the Vecchia approximation."""
    log_determinant = 0.0
    gram_matrix = np.zeros((columns.shape[1], columns.shape[1]))
    for b in range(len(blocks.total_counts)):
        observations = blocks.observations[b, : blocks.total_counts[b]]
        _, factor = _factorise_covariance(sites, table, observations, extra_variance)
        whitened = _whiten_columns(factor, observations, columns)
        for i in range(blocks.neighbour_counts[b], blocks.total_counts[b]):
            log_determinant += 2 * math.log(factor[i, i])
            for c in range(len(whitened)):
                for d in range(len(whitened)):
                    gram_matrix[c, d] += whitened[c, i] * whitened[d, i]
    return log_determinant, gram_matrix


@compile_cached
def compute_table_gradient(
    sites: ObservationSites,
    table: CovarianceTable,
    blocks: ConditionedBlocks,
    extra_variance: Floats,
    residuals: Floats,
) -> Floats:
    """Return the gradient of -½ (log det Σ + tr RᵀΣ⁻¹R) in `table.values`, where R is `residuals`."""
    gradient = np.zeros(len(table.values))
    column_count = residuals.shape[1]
    for b in range(len(blocks.total_counts)):
        size = blocks.total_counts[b]
        neighbour_count = blocks.neighbour_counts[b]
        observations = blocks.observations[b, :size]
        table_indices, factor = _factorise_covariance(sites, table, observations, extra_variance)
        whitened = _whiten_columns(factor, observations, residuals)
        # Let Σ⁻¹r be u for the neighbours alone and u + v for all the observations. The gradient in Σ is then
        # ½(vvᵀ + uvᵀ + vuᵀ - AᵀA).
        left_factor = np.zeros((2 * column_count + size - neighbour_count, size))
        u = left_factor[:column_count]
        v = left_factor[column_count : 2 * column_count]
        for c in range(column_count):
            copy_vector(u[c], whitened[c, :neighbour_count])
            copy_vector(v[c, neighbour_count:], whitened[c, neighbour_count:])
        for i in range(size - neighbour_count):
            left_factor[2 * column_count + i, neighbour_count + i] = 1.0
        _solve_transposed(factor, left_factor)
        right_factor = -left_factor
        for c in range(column_count):
            for i in range(size):
                right_factor[c, i] = v[c, i]
                right_factor[column_count + c, i] = u[c, i] + v[c, i]
        pair_gradient = left_factor.T @ right_factor
        for i in range(size):
            for j in range(i):
                gradient[table_indices[i, j]] += pair_gradient[i, j]
            gradient[table_indices[i, i]] += pair_gradient[i, i] / 2
    return gradient


@compile_cached
def compute_fisher_information(
    sites: ObservationSites,
    table: CovarianceTable,
    blocks: ConditionedBlocks,
    extra_variance: Floats,
    table_derivatives: Floats,
    block_weights: Floats,
) -> Floats:
    """Return the sum of the blocks' Fisher information matrices, weighted by `block_weights`.

    `table_derivatives` (lag, parameter) is the Jacobian of `table.values`.
    """
    parameter_count = table_derivatives.shape[1]
    information = np.zeros((parameter_count, parameter_count))
    for b in range(len(blocks.total_counts)):
        size = blocks.total_counts[b]
        neighbour_count = blocks.neighbour_counts[b]
        table_indices, factor = _factorise_covariance(
            sites, table, blocks.observations[b, :size], extra_variance
        )
        inverse_factor = np.eye(size)
        _solve_transposed(factor, inverse_factor)
        derivatives = np.empty((size, size, parameter_count))
        for i in range(size):
            for j in range(i + 1):
                for p in range(parameter_count):
                    derivatives[i, j, p] = derivatives[j, i, p] = table_derivatives[table_indices[i, j], p]
        # The information is the sum of squares of A dΣ L⁻ᵀ, with weight ½ on the members' columns.
        member_rows = inverse_factor[neighbour_count:]
        left_product = (member_rows @ derivatives.reshape(size, size * parameter_count)).reshape(
            size - neighbour_count, size, parameter_count
        )
        member_rows *= math.sqrt(0.5)
        for row in range(size - neighbour_count):
            whitened_derivatives = inverse_factor @ left_product[row]
            information += block_weights[b] * (whitened_derivatives.T @ whitened_derivatives)
    return information
