"""Observation sites: their ordering, their partition into blocks, and a multiresolution spatial index.

Observations are ordered by time, and within a time from coarse to fine. A block is a compact group of
observations that share one conditioning set.
"""

from typing import NamedTuple

import numpy as np

from smoothda._utils.arrays import Integers, Mask

#: Level l of the pyramid stores one observation for each non-empty square of 2^l × 2^l cells.
PYRAMID_LEVEL_COUNT = 5
MAX_BLOCK_SIZE = 16  # observations
_COARSE_LEVEL = 2
_MAX_BLOCK_LEVEL = 5  # a block spans at most 2^5 cells per axis


class ObservationSites(NamedTuple):
    """The locations of the observations, and the pyramid that looks them up at any scale."""

    grid_indices: Integers  # (observation, 3): time, x and y
    pyramid: np.ndarray  # concatenated levels, each a flattened (time, x, y) array of observations, or -1
    level_starts: Integers  # of each level in `pyramid`
    shape: tuple[int, int, int]
    periods: tuple[int, int]  # in cells, or 0 for a non-periodic axis


def _coarsen_level(level: np.ndarray) -> np.ndarray:
    """Return the next level. Each square keeps its first non-empty quadrant, so the levels are nested."""
    padded = np.pad(level, [(0, 0), (0, level.shape[1] % 2), (0, level.shape[2] % 2)], constant_values=-1)
    coarse_level = padded[:, ::2, ::2]
    for i, j in ((1, 0), (0, 1), (1, 1)):
        coarse_level = np.where(coarse_level >= 0, coarse_level, padded[:, i::2, j::2])
    return coarse_level


def build_sites(observed: Mask, periods: tuple[int, int]) -> ObservationSites:
    """Return the sites of the mask `observed` (time, x, y), numbered in C order."""
    grid_indices = np.argwhere(observed)
    levels = [np.full(observed.shape, -1, dtype=np.int32)]
    levels[0][observed] = np.arange(len(grid_indices))
    while len(levels) < PYRAMID_LEVEL_COUNT:
        levels.append(_coarsen_level(levels[-1]))
    level_starts = np.cumsum([0, *(level.size for level in levels)])
    pyramid = np.concatenate([level.ravel() for level in levels])
    time_count, n1, n2 = observed.shape
    return ObservationSites(
        np.ascontiguousarray(grid_indices), pyramid, level_starts, (time_count, n1, n2), periods
    )


class BlockPartition(NamedTuple):
    """A partition of the observations into blocks, in conditioning order."""

    members: Integers  # observation indices, grouped by block
    starts: Integers  # of each block in `members`, followed by the end of the last block
    block_of_observation: Integers
    is_coarse: Mask  # (block,)


def _compute_morton_codes(i: Integers, j: Integers, bit_count: int) -> Integers:
    """Return the interleaved bits of `i` and `j`. A common prefix identifies a square or half a square."""
    codes = np.zeros_like(i)
    for bit in range(bit_count):
        codes |= (i >> bit & 1) << (2 * bit + 1) | (j >> bit & 1) << (2 * bit)
    return codes


def partition_sites(sites: ObservationSites) -> BlockPartition:
    """Return compact blocks of at most `MAX_BLOCK_SIZE` observations, each within one time."""
    time, i, j = sites.grid_indices.T
    coarse_level = sites.pyramid[sites.level_starts[_COARSE_LEVEL] : sites.level_starts[_COARSE_LEVEL + 1]]
    is_fine = np.ones(len(time), dtype=np.int64)
    is_fine[coarse_level[coarse_level >= 0]] = 0
    bit_count = max(max(sites.shape[1:]).bit_length(), _MAX_BLOCK_LEVEL)
    sort_keys = (2 * time + is_fine) << 2 * bit_count | _compute_morton_codes(i, j, bit_count)
    members = np.argsort(sort_keys)
    sort_keys = sort_keys[members]

    # Bisect each block until it has at most MAX_BLOCK_SIZE members.
    is_block_start = np.r_[True, np.diff(sort_keys >> 2 * _MAX_BLOCK_LEVEL) > 0]
    for shift in range(2 * _MAX_BLOCK_LEVEL - 1, -1, -1):
        block_indices = np.cumsum(is_block_start) - 1
        is_oversized = np.bincount(block_indices)[block_indices] > MAX_BLOCK_SIZE
        is_block_start[1:] |= is_oversized[1:] & (np.diff(sort_keys >> shift) > 0)
    starts = np.r_[np.flatnonzero(is_block_start), len(sort_keys)]
    block_of_observation = np.empty_like(members)
    block_of_observation[members] = np.cumsum(is_block_start) - 1
    return BlockPartition(members, starts, block_of_observation, is_fine[members[starts[:-1]]] == 0)
