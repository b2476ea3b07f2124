"""Evaluation of a band-limited complex field at arbitrary points, and its adjoint.

The sum over k1 is computed once per distinct x1, so a grid of sensors costs little more than one row.
For that sum the rows k1 and -k1 are *folded* into the coefficients of cos(k1 x1) and sin(k1 x1), because
real factors need a third of the operations.
"""

from typing import Any, NamedTuple

import numpy as np

from smoothda._utils.arrays import Complexes, Floats, Integers
from smoothda._utils.jit import compile_inlined, compile_nonallocating, runtime_int
from smoothda.models.navier_stokes.product import BandLayout, ProductWorkspace
from smoothda.models.navier_stokes.simd import (
    LANE_COUNT,
    broadcast_complex,
    conjugate_pack,
    load_pack,
    multiply_by_i,
    store_pack,
)


class PointPhases(NamedTuple):
    """Precomputed phase factors of the evaluation points, which are grouped by x1."""

    point_indices: Integers  # point indices, sorted by x1
    group_offsets: Integers  # offset in `point_indices` of each distinct x1
    x1_phases: Complexes  # exp(i k1 x1) for each distinct x1, and k1 from 0 to K
    x2_phases: Floats  # planes of exp(i k2 x2), one padded row per point


def precompute_point_phases(band: BandLayout, points: Floats) -> PointPhases:
    point_indices = np.argsort(points[:, 0], kind="stable")
    distinct_x1, group_starts = np.unique(points[point_indices, 0], return_index=True)
    k = np.arange(band.width) - band.max_wavenumber
    in_band = k <= band.max_wavenumber
    x1_phases = np.exp(1j * np.outer(distinct_x1, np.arange(band.max_wavenumber + 1)))
    x1_phases[:, 0] /= 2  # because the row k1 = 0 is folded onto itself
    x2_phases = np.where(in_band, np.exp(1j * np.outer(points[:, 1], k)), 0).ravel()
    return PointPhases(
        point_indices,
        np.append(group_starts, len(points)),
        x1_phases,
        np.array([x2_phases.real, x2_phases.imag]),
    )


@compile_inlined
def _get_row_indices(band: BandLayout, column: int, k: int) -> tuple[int, int]:
    """Return the spectrum indices of the packs for k1 = k and k1 = -k."""
    centre_index = band.centre - band.max_wavenumber + column
    return centre_index + k * band.width, centre_index - k * band.width


@compile_inlined
def _get_folded_index(band: BandLayout, column: int, k: int) -> int:
    """Return the folded-spectrum index of the cos(k x1) pack. The sin(k x1) pack follows it."""
    return 2 * ((band.max_wavenumber + 1) * column + k * LANE_COUNT)


@compile_nonallocating
def evaluate_at_points(
    band: BandLayout, points: PointPhases, spectrum: Any, values: Any, workspace: ProductWorkspace
) -> None:
    """Write the real and imaginary parts at each point to `values` (points, 2)."""
    folded_spectrum = workspace.partial_transforms[0]
    row = workspace.strips[0]
    for column in range(0, band.width, LANE_COUNT):
        for k in range(band.max_wavenumber + 1):
            positive_index, negative_index = _get_row_indices(band, column, k)
            folded_index = _get_folded_index(band, column, k)
            store_pack(
                folded_spectrum,
                folded_index,
                load_pack(spectrum, positive_index) + load_pack(spectrum, negative_index),
            )
            store_pack(
                folded_spectrum,
                folded_index + LANE_COUNT,
                multiply_by_i(load_pack(spectrum, positive_index) - load_pack(spectrum, negative_index)),
            )
    for group_index in range(len(points.x1_phases)):
        for column in range(0, band.width, LANE_COUNT):
            cosine_sum = sine_sum = broadcast_complex(0j)
            for k, phase in enumerate(points.x1_phases[group_index]):
                folded_index = _get_folded_index(band, column, k)
                cosine_sum += phase.real * load_pack(folded_spectrum, folded_index)
                sine_sum += phase.imag * load_pack(folded_spectrum, folded_index + LANE_COUNT)
            store_pack(row, column, cosine_sum + sine_sum)
        for sorted_index in range(points.group_offsets[group_index], points.group_offsets[group_index + 1]):
            point_index = points.point_indices[sorted_index]
            total = broadcast_complex(0j)
            for column in range(0, band.width, LANE_COUNT):
                total += load_pack(row, column) * load_pack(
                    points.x2_phases, point_index * band.width + column
                )
            store_pack(row, band.width, total)
            for part in range(2):
                values[point_index, part] = 0.0
                for lane in range(LANE_COUNT):
                    values[point_index, part] += row[part, band.width + lane]


@compile_inlined
def _accumulate_pack(planes: Any, index: int, pack: Any) -> None:
    store_pack(planes, index, load_pack(planes, index) + pack)


@compile_nonallocating
def evaluate_adjoint(
    band: BandLayout, points: PointPhases, values: Any, spectrum: Any, workspace: ProductWorkspace
) -> None:
    """Write the adjoint of `evaluate_at_points`, applied to `values` (points, 2), to `spectrum`."""
    folded_spectrum = workspace.partial_transforms[0]
    for i in range(0, _get_folded_index(band, band.width, runtime_int(0)), LANE_COUNT):
        store_pack(folded_spectrum, i, broadcast_complex(0j))
    for group_index in range(len(points.x1_phases)):
        for column in range(0, band.width, LANE_COUNT):
            total = broadcast_complex(0j)
            for sorted_index in range(
                points.group_offsets[group_index], points.group_offsets[group_index + 1]
            ):
                point_index = points.point_indices[sorted_index]
                conjugate_phase = conjugate_pack(
                    load_pack(points.x2_phases, point_index * band.width + column)
                )
                total += (
                    broadcast_complex(complex(values[point_index, 0], values[point_index, 1]))
                    * conjugate_phase
                )
            for k, phase in enumerate(points.x1_phases[group_index]):
                folded_index = _get_folded_index(band, column, k)
                _accumulate_pack(folded_spectrum, folded_index, phase.real * total)
                _accumulate_pack(folded_spectrum, folded_index + LANE_COUNT, phase.imag * total)
    for i in range(0, band.plane_length, LANE_COUNT):
        store_pack(spectrum, i, broadcast_complex(0j))
    for column in range(0, band.width, LANE_COUNT):
        for k in range(band.max_wavenumber + 1):
            positive_index, negative_index = _get_row_indices(band, column, k)
            folded_index = _get_folded_index(band, column, k)
            sine = multiply_by_i(load_pack(folded_spectrum, folded_index + LANE_COUNT))
            _accumulate_pack(spectrum, positive_index, load_pack(folded_spectrum, folded_index) - sine)
            _accumulate_pack(spectrum, negative_index, load_pack(folded_spectrum, folded_index) + sine)
