"""Local kriging: the field's mean and variance in each tile, given its observations and selected neighbours.

Adjacent tiles have different neighbours, which causes discontinuities at their edges. Two staggered tilings
are blended to remove them.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from smoothda._utils.arrays import Floats, Integers, Mask
from smoothda._utils.jit import compile_cached, compile_internal
from smoothda.gridded.vecchia.covariance_table import (
    CovarianceTable,
    CovarianceTabulator,
    compute_drift_in_cells,
)
from smoothda.gridded.vecchia.layout import GridLayout
from smoothda.gridded.vecchia.likelihood import RegressionData
from smoothda.gridded.vecchia.neighbours import (
    CandidateQuery,
    TargetBox,
    compute_flat_offset,
    find_candidates,
    select_neighbours,
)
from smoothda.gridded.vecchia.sites import PYRAMID_LEVEL_COUNT, ObservationSites
from smoothda.gridded.vecchia.spectrum import LOG_NOISE_VARIANCE, THETA_SIZE_WITH_PATTERN

_TILE_SIZE = 8  # cells per axis
#: With a time-invariant pattern each cell needs its own time series, so fewer cells can share neighbours.
_TILE_SIZE_WITH_PATTERN = 4
_NEIGHBOUR_COUNT = 56
_PROBES_PER_AXIS = 4
_OTHER_TIME_COUNT = 8
_SEARCH_RADIUS = 110  # cells, in addition to the drift
_MAX_TIME_LAGS_PER_TABLE = 24


class KrigingResult(NamedTuple):
    """Predictions for one time. Cells that were not requested hold NaN."""

    columns: Floats  # (x, y, column): the prediction of each of `RegressionData.columns`
    variance: Floats  # (x, y): of the field, excluding the observation error


@compile_internal
def _find_observations_in_box(sites: ObservationSites, box: TargetBox, times: Integers) -> Integers:
    observations = np.empty(len(times) * _TILE_SIZE**2, np.int64)
    observation_count = 0
    for time in times:
        for i in range(box.low1, box.high1 + 1):
            for j in range(box.low2, box.high2 + 1):
                observations[observation_count] = sites.pyramid[
                    (time * sites.shape[1] + i) * sites.shape[2] + j
                ]
                observation_count += observations[observation_count] >= 0
    return observations[:observation_count]


@compile_internal
def _krige_tile(
    sites: ObservationSites,
    table: CovarianceTable,
    box: TargetBox,
    query: CandidateQuery,
    data: tuple[Floats, Floats],
    noise_variance: float,
    has_pattern: bool,
) -> tuple[Floats, Floats]:
    """Return the mean (column, cell) and the variance (cell,) for the cells of `box`, in C order."""
    columns, extra_variance = data
    n1 = box.high1 - box.low1 + 1
    n2 = box.high2 - box.low2 + 1
    tile_time_count = len(query.times) if has_pattern else int(query.times[0] == box.time)
    tile_observations = _find_observations_in_box(sites, box, query.times[:tile_time_count])
    forced_count = np.sum(sites.grid_indices[tile_observations, 0] == box.time)
    candidates = find_candidates(sites, table, box, query, tile_observations)

    candidate_count = len(candidates)
    times = np.full(candidate_count + n1 * n2, box.time)
    flat_offsets = np.empty(candidate_count + n1 * n2, np.int64)
    for c, observation in enumerate(candidates):
        times[c] = sites.grid_indices[observation, 0]
        flat_offsets[c] = compute_flat_offset(sites, table, observation, box.low1, box.low2)
    for cell in range(n1 * n2):
        flat_offsets[candidate_count + cell] = cell // n2 * table.row_stride + cell % n2
    interval_count = _PROBES_PER_AXIS - 1
    probe_targets = np.array(
        [
            a * (n1 - 1) // interval_count * n2 + b * (n2 - 1) // interval_count
            for a in range(interval_count + 1)
            for b in range(interval_count + 1)
        ]
    )

    # The table's zero-lag entry is the variance of the field alone, so τ² is added to the extra variance.
    pivots, factor_rows = select_neighbours(
        table,
        times,
        flat_offsets,
        extra_variance[candidates] + noise_variance,
        probe_targets,
        forced_count,
        np.int64(_NEIGHBOUR_COUNT),
    )
    mean = np.zeros((columns.shape[1], n1 * n2))
    variance = np.full(n1 * n2, table.values[table.origins[0]])
    whitened = np.empty((columns.shape[1], len(pivots)))
    for k, pivot in enumerate(pivots):
        target_loadings = factor_rows[k, candidate_count:]
        for column in range(len(whitened)):
            residual = columns[candidates[pivot], column]
            for j in range(k):
                residual -= factor_rows[j, pivot] * whitened[column, j]
            whitened[column, k] = residual / factor_rows[k, pivot]
            for cell in range(n1 * n2):
                mean[column, cell] += whitened[column, k] * target_loadings[cell]
        for cell in range(n1 * n2):
            variance[cell] -= target_loadings[cell] ** 2
    return mean, variance


@compile_cached
def _accumulate_tiles(
    sites: ObservationSites,
    table: CovarianceTable,
    time: int,
    tile_corners: Integers,
    tile_size: int,
    query: CandidateQuery,
    data: tuple[Floats, Floats],
    noise_variance: float,
    sums: Floats,
) -> None:
    """Add each cell's blending weight, weighted variance and weighted means to `sums` (x, y, 2 + column)."""
    for corner1, corner2 in tile_corners:
        high1 = min(corner1 + tile_size, sites.shape[1]) - 1
        high2 = min(corner2 + tile_size, sites.shape[2]) - 1
        box = TargetBox(time, max(corner1, 0), high1, max(corner2, 0), high2)
        mean, variance = _krige_tile(
            sites, table, box, query, data, noise_variance, tile_size == _TILE_SIZE_WITH_PATTERN
        )
        cell = 0
        for i in range(box.low1, box.high1 + 1):
            for j in range(box.low2, box.high2 + 1):
                weight = (
                    math.sin(math.pi * (i - corner1 + 0.5) / tile_size)
                    * math.sin(math.pi * (j - corner2 + 0.5) / tile_size)
                ) ** 2
                sums[i, j, 0] += weight
                sums[i, j, 1] += weight * variance[cell]
                for column in range(len(mean)):
                    sums[i, j, 2 + column] += weight * mean[column, cell]
                cell += 1


class TiledKriging:
    """A local kriging predictor at fixed `theta`.

    With `past_only`, each time is forecast from earlier observations only. `blend_tiles` adds the second
    tiling, which gives smoother output at twice the cost.
    """

    def __init__(
        self,
        layout: GridLayout,
        data: RegressionData,
        theta: Floats,
        past_only: bool = False,
        blend_tiles: bool = True,
    ) -> None:
        self._layout = layout
        self._data = data
        self._theta = theta
        self._past_only = past_only
        self._tile_size = _TILE_SIZE_WITH_PATTERN if len(theta) == THETA_SIZE_WITH_PATTERN else _TILE_SIZE
        self._tiling_offsets = (0, self._tile_size // 2) if blend_tiles else (0,)
        self._observed_times = np.unique(data.sites.grid_indices[:, 0])

    def _find_nearest_times(self, time: int) -> Integers:
        times = self._observed_times[self._observed_times < time] if self._past_only else self._observed_times
        return times[np.argsort(np.abs(times - time), kind="stable")[: 1 + _OTHER_TIME_COUNT]]

    def _split_into_batches(self, times: list[int]) -> Iterator[tuple[list[int], list[int]]]:
        """Yield runs of `times` that share a covariance table, each with the time lags that it needs."""
        batch: list[int] = []
        batch_lags: set[int] = set()
        for time in times:
            nearest_times = np.r_[time, self._find_nearest_times(time)]
            required_lags = set(np.abs(nearest_times[:, None] - nearest_times).ravel().tolist())
            if batch and len(batch_lags | required_lags) > max(_MAX_TIME_LAGS_PER_TABLE, len(batch_lags)):
                yield batch, sorted(batch_lags)
                batch, batch_lags = [], set()
            batch.append(time)
            batch_lags |= required_lags
        yield batch, sorted(batch_lags)

    def _build_noise_free_table(self, time_lags: list[int], region: int) -> CovarianceTable:
        layout = self._layout
        max_lags = layout.compute_max_lags(region, self._theta, _SEARCH_RADIUS, time_lags[-1])
        tabulator = CovarianceTabulator(
            layout.jacobians[region], layout.periods, time_lags, max_lags, self._theta
        )
        table = tabulator(self._theta)
        table.values[table.origins[0]] -= math.exp(self._theta[LOG_NOISE_VARIANCE])
        return table

    def _find_tiles(self, requested: Mask) -> tuple[Integers, Integers]:
        """Return the corner and the region of each tile that contains a `requested` cell."""
        tile_size = self._tile_size
        corners_by_tiling = []
        for offset in self._tiling_offsets:
            padded = np.pad(requested, [(offset, -(size + offset) % tile_size) for size in requested.shape])
            is_needed = padded.reshape(len(padded) // tile_size, tile_size, -1, tile_size).any(axis=(1, 3))
            corners_by_tiling.append(tile_size * np.argwhere(is_needed) - offset)
        corners = np.concatenate(corners_by_tiling)
        i, j = np.minimum(corners + tile_size // 2, np.subtract(requested.shape, 1)).T
        return corners, self._layout.regions[i, j]

    def _krige_time_step(self, tables: list[CovarianceTable], requested: Mask, time: int) -> KrigingResult:
        sites, columns, extra_variance = self._data
        corners, regions = self._find_tiles(requested[time])
        sums = np.zeros((*sites.shape[1:], 2 + columns.shape[1]))
        noise_variance = math.exp(self._theta[LOG_NOISE_VARIANCE])
        for region in np.unique(regions):
            drift = compute_drift_in_cells(self._theta, self._layout.jacobians[region])
            query = CandidateQuery(
                self._find_nearest_times(time), drift, PYRAMID_LEVEL_COUNT - 1, np.empty(0, np.int64), 0
            )
            region_corners = corners[regions == region]
            _accumulate_tiles(
                sites,
                tables[region],
                time,
                region_corners,
                self._tile_size,
                query,
                (columns, extra_variance),
                noise_variance,
                sums,
            )
        means = sums / np.where(requested[time], sums[..., 0], np.nan)[..., None]
        return KrigingResult(means[..., 2:], np.maximum(means[..., 1], 0))

    def predict(self, requested: Mask) -> Iterator[tuple[int, KrigingResult]]:
        """Yield each time that has `requested` (time, x, y) cells, with its result.

        `requested` may extend beyond the last observed time.
        """
        layout = self._layout
        for batch, time_lags in self._split_into_batches(np.flatnonzero(requested.any(axis=(1, 2))).tolist()):
            tables = layout.map_in_threads(
                partial(self._build_noise_free_table, time_lags), range(len(layout.jacobians))
            )
            for start in range(0, len(batch), 2 * layout.thread_count):
                times = batch[start : start + 2 * layout.thread_count]
                yield from zip(
                    times,
                    layout.map_in_threads(partial(self._krige_time_step, tables, requested), times),
                    strict=True,
                )
