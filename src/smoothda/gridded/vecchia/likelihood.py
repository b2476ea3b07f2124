"""The Vecchia approximation to the likelihood, with the regression coefficients integrated out."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from smoothda._utils.arrays import Floats, Integers
from smoothda.gridded.vecchia import blockwise
from smoothda.gridded.vecchia.blockwise import ConditionedBlocks
from smoothda.gridded.vecchia.covariance_table import (
    CovarianceTable,
    CovarianceTabulator,
    compute_drift_in_cells,
)
from smoothda.gridded.vecchia.layout import GridLayout
from smoothda.gridded.vecchia.sites import BlockPartition, ObservationSites

_EARLIER_TIME_COUNT = 3
#: Neighbours per block. Small data sets need more for accuracy, and the extra cost is then low.
_NEIGHBOUR_COUNT = 40
_SMALL_DATA_NEIGHBOUR_COUNT = 96
_MAX_SMALL_DATA_SIZE = 6000  # observations
_SEARCH_RADIUS = 72  # cells, in addition to the drift
_BLOCKS_PER_CHUNK = 400  # nominal size of a thread's task
_MAX_CHUNK_COUNT = 8
_FINITE_DIFFERENCE_STEP = 1e-5
_RIDGE_PENALTY = 1e-10
_BLOCKS_PER_PSEUDO_OBSERVATION = 200


class RegressionData(NamedTuple):
    """Observations and the design matrix of their mean."""

    sites: ObservationSites
    columns: Floats  # (observation, 1 + coefficient): the observed values, then the design matrix
    extra_variance: Floats  # (observation,): error variance in addition to τ², which represents censoring


class LikelihoodValue(NamedTuple):
    """The log-likelihood at one θ, with the conditional distribution of the regression coefficients."""

    log_likelihood: float
    coefficients: Floats
    coefficient_covariance: Floats


class _RegionBlocks(NamedTuple):
    tabulator: CovarianceTabulator
    blocks: ConditionedBlocks
    block_indices: Integers


def _select_blocks(blocks: ConditionedBlocks, rows: Integers | slice) -> ConditionedBlocks:
    return ConditionedBlocks(*(array[rows] for array in blocks))


def _split_into_chunks(block_count: int) -> list[slice]:
    """Return slices that are independent of the thread count, so that sums over them are too."""
    chunk_size = math.ceil(block_count / min(max(2, block_count // _BLOCKS_PER_CHUNK), _MAX_CHUNK_COUNT))
    return [slice(start, start + chunk_size) for start in range(0, block_count, chunk_size)]


def select_evenly_spaced(indices: Integers, max_count: int) -> Integers:
    """Return up to `max_count` of `indices`, sorted. The golden-ratio sequence used avoids aliasing."""
    sort_keys = np.arange(len(indices)) * (math.sqrt(5) - 1) / 2 % 1
    return np.sort(indices[np.argsort(sort_keys)[:max_count]])


def _list_search_times(sites: ObservationSites) -> Integers:
    """Return a row per time: that time and the preceding observed times, latest first, padded with -1."""
    observed_times = np.unique(sites.grid_indices[:, 0])
    padded = np.r_[np.full(_EARLIER_TIME_COUNT, -1), observed_times]
    search_times = np.full((sites.shape[0], 1 + _EARLIER_TIME_COUNT), -1)
    search_times[observed_times] = np.lib.stride_tricks.sliding_window_view(padded, 1 + _EARLIER_TIME_COUNT)[
        :, ::-1
    ]
    return search_times


def _compute_intercept_penalty(columns: Floats) -> Floats:
    """Return the Gram matrix of a pseudo-observation of the intercept, with the data's mean and variance.

    Skewed data leave a small residual of the same sign in every block. Unlike the exact likelihood, the
    Vecchia likelihood can absorb it with a very large variance and an intercept far outside the range of the
    data. That bias grows with the block count, so the number of pseudo-observations does too.
    """
    row = np.zeros(columns.shape[1])
    row[:2] = columns[:, 0].mean(), 1
    return np.outer(row, row) / columns[:, 0].var()


class VecchiaLikelihood:
    """The likelihood of the blocks `block_indices`, whose neighbours are selected once, at `theta`."""

    def __init__(
        self,
        layout: GridLayout,
        data: RegressionData,
        partition: BlockPartition,
        block_indices: Integers,
        theta: Floats,
    ) -> None:
        self.layout = layout
        self.data = data
        self._partition = partition
        pseudo_observation_count = max(1, len(block_indices) / _BLOCKS_PER_PSEUDO_OBSERVATION)
        self._intercept_penalty = pseudo_observation_count * _compute_intercept_penalty(data.columns)
        self._search_times = _list_search_times(data.sites)
        time_differences = self._search_times[:, :, None] - self._search_times[:, None]
        self._time_lags = np.unique(
            np.abs(
                time_differences[(self._search_times[:, :, None] >= 0) & (self._search_times[:, None] >= 0)]
            )
        )
        _, i, j = data.sites.grid_indices[partition.members[partition.starts[block_indices]]].T
        block_regions = layout.regions[i, j]
        self._regions = [
            self._condition_region(int(region), block_indices[block_regions == region], theta)
            for region in np.unique(block_regions)
        ]

    def _condition_region(self, region: int, block_indices: Integers, theta: Floats) -> _RegionBlocks:
        layout = self.layout
        sites, _, extra_variance = self.data
        jacobian = layout.jacobians[region]
        make_tabulator = partial(CovarianceTabulator, jacobian, layout.periods, self._time_lags, theta=theta)
        table = make_tabulator(layout.compute_max_lags(region, theta, _SEARCH_RADIUS, _EARLIER_TIME_COUNT))(
            theta
        )
        drift = compute_drift_in_cells(theta, jacobian)
        neighbour_count = (
            _NEIGHBOUR_COUNT if len(extra_variance) > _MAX_SMALL_DATA_SIZE else _SMALL_DATA_NEIGHBOUR_COUNT
        )

        def condition_chunk(chunk: slice) -> ConditionedBlocks:
            return blockwise.select_conditioning_sets(
                sites,
                table,
                self._partition,
                block_indices[chunk],
                self._search_times,
                drift,
                extra_variance,
                neighbour_count,
            )

        chunk_results = layout.map_in_threads(condition_chunk, _split_into_chunks(len(block_indices)))
        blocks = ConditionedBlocks(*map(np.concatenate, zip(*chunk_results, strict=True)))
        max_lag1, max_lag2 = blocks.max_lags.max(axis=0).tolist()
        return _RegionBlocks(make_tabulator((max_lag1, max_lag2)), blocks, block_indices)

    def evaluate(self, theta: Floats) -> LikelihoodValue:
        """Return the log-likelihood at `theta`, up to a constant, and the coefficients given `theta`."""
        sites, columns, extra_variance = self.data
        log_determinant = 0.0
        gram_matrix = np.zeros((columns.shape[1], columns.shape[1]))
        for region in self._regions:
            compute_sums = partial(
                blockwise.compute_likelihood_sums,
                sites,
                region.tabulator(theta),
                extra_variance=extra_variance,
                columns=columns,
            )
            chunks = [
                _select_blocks(region.blocks, chunk)
                for chunk in _split_into_chunks(len(region.block_indices))
            ]
            for chunk_log_determinant, chunk_gram_matrix in self.layout.map_in_threads(compute_sums, chunks):
                log_determinant += chunk_log_determinant
                gram_matrix += chunk_gram_matrix
        precision = gram_matrix[1:, 1:] + _RIDGE_PENALTY * np.eye(len(gram_matrix) - 1)
        covariance = np.linalg.inv(precision).astype(float)
        penalised_gram = gram_matrix + self._intercept_penalty
        coefficients = np.linalg.solve(
            precision + self._intercept_penalty[1:, 1:], penalised_gram[1:, 0]
        ).astype(float)
        misfit = penalised_gram[0, 0] - coefficients @ penalised_gram[1:, 0]
        log_determinant += np.linalg.slogdet(precision)[1]
        return LikelihoodValue(-(log_determinant + misfit) / 2, coefficients, covariance)

    def _differentiate_table(self, region: _RegionBlocks, theta: Floats) -> tuple[CovarianceTable, Floats]:
        """Return the table at `theta` and its derivatives (lag, parameter), by forward differences."""
        table, *perturbed_tables = self.layout.map_in_threads(
            region.tabulator, [theta, *(theta + _FINITE_DIFFERENCE_STEP * np.eye(len(theta)))]
        )
        differences = [perturbed.values - table.values for perturbed in perturbed_tables]
        return table, np.column_stack(differences) / _FINITE_DIFFERENCE_STEP

    def _sample_blocks(self, region: _RegionBlocks, fraction: float) -> tuple[ConditionedBlocks, Floats]:
        """Return a stratified sample of the blocks, and the number of blocks that each represents.

        The coarse blocks form a separate stratum, as they are few but most informative about the range.
        """
        is_coarse = self._partition.is_coarse[region.block_indices]
        count_per_stratum = math.ceil(fraction * len(region.block_indices) / 2)
        strata = [np.flatnonzero(is_coarse), np.flatnonzero(~is_coarse)]
        samples = [select_evenly_spaced(stratum, count_per_stratum) for stratum in strata]
        weights = [
            np.full(len(sample), len(stratum) / max(len(sample), 1))
            for stratum, sample in zip(strata, samples, strict=True)
        ]
        return _select_blocks(region.blocks, np.concatenate(samples)), np.concatenate(weights)

    def compute_derivatives(
        self, theta: Floats, likelihood_value: LikelihoodValue, sampled_block_count: int
    ) -> tuple[Floats, Floats]:
        """Return the gradient, and the Fisher information estimated from `sampled_block_count` blocks.

        `likelihood_value` must be the result of `evaluate(theta)`.
        """
        sites, columns, extra_variance = self.data
        # Column 0 gives the residual. The others give the gradient of the coefficients' log determinant.
        column_transform = np.zeros((columns.shape[1], columns.shape[1]))
        column_transform[:, 0] = np.r_[1, -likelihood_value.coefficients]
        column_transform[1:, 1:] = np.linalg.cholesky(likelihood_value.coefficient_covariance)
        residuals = columns @ column_transform
        sampled_fraction = sampled_block_count / sum(len(region.block_indices) for region in self._regions)

        gradient = np.zeros(len(theta))
        information = np.zeros((len(theta), len(theta)))
        for region in self._regions:
            table, table_derivatives = self._differentiate_table(region, theta)
            compute_gradient = partial(
                blockwise.compute_table_gradient,
                sites,
                table,
                extra_variance=extra_variance,
                residuals=residuals,
            )
            chunks = [
                _select_blocks(region.blocks, chunk)
                for chunk in _split_into_chunks(len(region.block_indices))
            ]
            gradient += sum(self.layout.map_in_threads(compute_gradient, chunks)) @ table_derivatives
            sampled_blocks, weights = self._sample_blocks(region, sampled_fraction)
            tasks = [
                partial(
                    blockwise.compute_fisher_information,
                    sites,
                    table,
                    _select_blocks(sampled_blocks, chunk),
                    extra_variance,
                    table_derivatives,
                    weights[chunk],
                )
                for chunk in _split_into_chunks(len(weights))
            ]
            information += sum(self.layout.map_in_threads(lambda task: task(), tasks))
        return gradient, information
