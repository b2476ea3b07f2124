"""The dealiased product of two complex fields with modes |k1|, |k2| ≤ K, truncated to those modes.

A spectrum is a pair of planes with rows k1 = -K..K and columns k2 = -K..K. It starts with a margin of one
pack, and each row is zero-padded to a multiple of the pack size. With a transform of more than 3K points,
these modes of a product are free of aliasing.

Only columns that contain modes are transformed along k1. The full grid field is never stored: each batch of
rows is transformed to the grid, multiplied and transformed back while it is in the L1 cache.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from smoothda._utils.jit import (
    compile_inlined,
    compile_internal,
    compile_nonallocating,
    runtime_bool,
    runtime_int,
)
from smoothda.models.navier_stokes import fft
from smoothda.models.navier_stokes.fft import (
    FFTPlan,
    StridedLayout,
    multiply_on_grid,
    transform_from_grid,
    transform_to_grid,
)
from smoothda.models.navier_stokes.simd import LANE_COUNT, allocate_aligned

#: Rows whose length is a multiple of this map to few cache sets, which causes conflict misses.
_CACHE_CONFLICT_WIDTH = 64
_CACHE_LINE_FLOATS = 8
_BATCH_VALUE_COUNT = 768  # complex values per batch, sized to fit in the L1 cache


class BandLayout(NamedTuple):
    """The memory layout and FFT plan of a band-limited spectrum."""

    max_wavenumber: int  # K
    width: int  # length of a padded row
    centre: int  # index of k = 0; the indices of k and -k are symmetric about it
    plane_length: int  # length of one plane
    batch_size: int  # number of packs of sequences that are transformed together
    plan: FFTPlan


def build_band_layout(max_wavenumber: int) -> BandLayout:
    mode_count = 2 * max_wavenumber + 1
    width = LANE_COUNT * math.ceil(mode_count / LANE_COUNT)
    if width % _CACHE_CONFLICT_WIDTH == 0:
        width += _CACHE_LINE_FLOATS
    plan = fft.build_plan(max_wavenumber)
    batch_size = max(1, _BATCH_VALUE_COUNT // (LANE_COUNT * len(plan.roots)))
    return BandLayout(
        max_wavenumber,
        width,
        LANE_COUNT + max_wavenumber * width + max_wavenumber,
        width * mode_count + 2 * LANE_COUNT,
        batch_size,
        plan,
    )


class ProductWorkspace(NamedTuple):
    strips: Any  # one batch of sequences per factor
    partial_transforms: Any  # one field per factor, with only the columns transformed
    spectra: Any  # three spectra for the caller's use
    half_spectra: Any  # half spectra for the caller's use


@compile_internal
def allocate_workspace(band: BandLayout, half_spectrum_count: int, half_length: int) -> ProductWorkspace:
    """Allocate all buffers as one array, because several large ones would be unmapped after each solve."""
    grid_size = len(band.plan.roots)
    # An odd number of padding packs keeps the two planes in different cache sets.
    strip_length = (band.batch_size * grid_size + 1) * LANE_COUNT
    partial_length = grid_size * band.width + 5 * LANE_COUNT
    end_indices = np.cumsum(
        2
        * np.array(
            [2 * strip_length, 2 * partial_length, 3 * band.plane_length, half_spectrum_count * half_length]
        )
    )
    buffer = allocate_aligned(end_indices[-1])
    return ProductWorkspace(
        buffer[: end_indices[0]].reshape(2, 2, strip_length),
        buffer[end_indices[0] : end_indices[1]].reshape(2, 2, partial_length),
        buffer[end_indices[1] : end_indices[2]].reshape(3, 2, band.plane_length),
        buffer[end_indices[2] :].reshape(half_spectrum_count, 2, half_length),
    )


@compile_inlined
def _transpose_columns(
    band: BandLayout, strips: Any, partial_transform: Any, column: int, pack_count: int, is_to_grid: bool
) -> None:
    grid_size = len(band.plan.roots)
    for i in range(pack_count):
        for row in range(0, grid_size, 4):
            strip_index = (i * grid_size + row) * LANE_COUNT
            lane = row & (LANE_COUNT - 1)
            partial_index = (row - lane) * band.width + (column + i * LANE_COUNT) * LANE_COUNT + lane
            if is_to_grid:
                fft.apply_last_pass_transposed(strips, strip_index, partial_transform, partial_index)
            else:
                fft.invert_last_pass_from_transposed(partial_transform, partial_index, strips, strip_index)


@compile_inlined
def _get_column_layout(band: BandLayout, first_column: int) -> StridedLayout:
    """Return the layout of the batch of spectrum columns that starts at `first_column`."""
    remaining_pack_count = (2 * band.max_wavenumber - first_column) // LANE_COUNT + 1
    return StridedLayout(
        min(band.batch_size, remaining_pack_count),
        band.centre - band.max_wavenumber + first_column,
        runtime_int(LANE_COUNT),
        band.width,
    )


@compile_nonallocating
def _transform_columns_to_grid(band: BandLayout, spectrum: Any, strips: Any, partial_transform: Any) -> None:
    for column in range(0, 2 * band.max_wavenumber + 1, band.batch_size * LANE_COUNT):
        layout = _get_column_layout(band, column)
        transform_to_grid(band.plan, spectrum, layout, strips)
        _transpose_columns(band, strips, partial_transform, column, layout.pack_count, runtime_bool(True))


@compile_nonallocating
def _transform_columns_from_grid(
    band: BandLayout, partial_transform: Any, strips: Any, spectrum: Any
) -> None:
    for column in range(0, 2 * band.max_wavenumber + 1, band.batch_size * LANE_COUNT):
        layout = _get_column_layout(band, column)
        _transpose_columns(band, strips, partial_transform, column, layout.pack_count, runtime_bool(False))
        transform_from_grid(band.plan, strips, spectrum, layout)


@compile_nonallocating
def multiply_spectra(
    band: BandLayout, first: Any, second: Any, is_square: bool, result: Any, workspace: ProductWorkspace
) -> None:
    """Set `result` to first × second, or first² if `is_square`, times half the number of grid points."""
    plan = band.plan
    grid_size = len(plan.roots)
    strips = workspace.strips[0]
    partial_transform = workspace.partial_transforms[0]
    _transform_columns_to_grid(band, first, strips, partial_transform)
    if not is_square:
        _transform_columns_to_grid(band, second, strips, workspace.partial_transforms[1])
    for row in range(0, grid_size, band.batch_size * LANE_COUNT):
        pack_count = min(band.batch_size, (grid_size - row) // LANE_COUNT)
        layout = StridedLayout(
            pack_count,
            row * band.width + band.max_wavenumber * LANE_COUNT,
            LANE_COUNT * band.width,
            runtime_int(LANE_COUNT),
        )
        transform_to_grid(plan, partial_transform, layout, strips)
        if not is_square:
            transform_to_grid(plan, workspace.partial_transforms[1], layout, workspace.strips[1])
        multiply_on_grid(strips, workspace.strips[1], pack_count * grid_size * LANE_COUNT, is_square)
        transform_from_grid(plan, strips, partial_transform, layout)
    _transform_columns_from_grid(band, partial_transform, strips, result)
